package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/etag"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// Create saves a new object. A source is returned with its API key, of which only a hash is stored.
func (c *Catalog) Create(ctx context.Context, obj catalog.Object) (catalog.Object, error) {
	return c.save(ctx, func(reader) (_, _ catalog.Object, _ error) { return obj, nil, nil })
}

// Update applies the JSON fields as [catalog.Patch] does. A rename also updates all references to the object.
func (c *Catalog) Update(ctx context.Context, key catalog.Key, fields []byte) (catalog.Object, error) {
	return c.save(ctx, func(r reader) (obj, old catalog.Object, err error) {
		if old, err = r.getForUpdate(key); err != nil {
			return nil, nil, err
		}
		// Patch the masked object, so that planSave can tell the credentials in fields from those that are kept.
		if obj, err = catalog.Patch(c.maskCredentials(old), fields); err != nil {
			return nil, nil, errkind.Invalid(err)
		}
		return obj, old, nil
	})
}

// Put creates obj, or replaces the object that has its name.
func (c *Catalog) Put(ctx context.Context, obj catalog.Object) (catalog.Object, error) {
	return c.save(ctx, func(r reader) (_, old catalog.Object, err error) {
		if old, err = r.findByName(obj.Kind(), obj.Head().Name); err != nil {
			return nil, nil, err
		}
		if old != nil && !r.canAccess(old) {
			return nil, nil, r.newNameConflictError(old)
		}
		return obj, old, etag.Check(ctx, catalog.Describe(obj), computeETag(old))
	})
}

// SetRuleChannelEnabled enables or disables one of a rule's channels.
func (c *Catalog) SetRuleChannelEnabled(ctx context.Context, ruleID, channelID int64, enabled bool) (catalog.Object, error) {
	return c.save(ctx, func(r reader) (_, old catalog.Object, err error) {
		if old, err = r.getForUpdate(catalog.Key{Kind: catalog.Rules, ID: ruleID}); err != nil {
			return nil, nil, err
		}
		channel, err := r.getByKey(catalog.Key{Kind: catalog.Channels, ID: channelID}, r.principal.CanReference)
		if err != nil {
			return nil, nil, err
		}
		rule := *old.(*catalog.Rule)
		rule.Channels = slices.Clone(rule.Channels)
		index := slices.IndexFunc(rule.Channels, func(entry catalog.RuleChannel) bool { return entry.Name == channel.Head().Name })
		if index < 0 {
			return nil, nil, errkind.NotFoundf("%s does not have %s", catalog.Describe(old), catalog.Describe(channel))
		}
		rule.Channels[index].Enabled = enabled
		return &rule, old, nil
	})
}

// save stores the object that build returns. old is its previous state, or nil for a new object.
func (c *Catalog) save(ctx context.Context, build func(reader) (obj, old catalog.Object, err error)) (catalog.Object, error) {
	var obj, old catalog.Object
	err := c.commit(ctx, func(r reader) (change changeSet, err error) {
		if obj, old, err = build(r); err != nil {
			return changeSet{}, err
		}
		return c.planSave(r, obj, old)
	})
	if err != nil {
		return nil, err
	}
	return c.prepareResponse(ctx, obj)
}

func (c *Catalog) planSave(r reader, obj, old catalog.Object) (changeSet, error) {
	if err := r.assignTeam(obj, old); err != nil {
		return changeSet{}, err
	}
	var lookupErr error
	findObject := func(kind catalog.Kind, name string) catalog.Object {
		found, err := r.findByName(kind, name)
		lookupErr = errors.Join(lookupErr, err)
		return found
	}
	isNameTaken := func(name string) bool { return isOtherObject(findObject(obj.Kind(), name), old) }
	findReferenceable := restrictToTeam(obj, findObject)
	exists := func(kind catalog.Kind, name string) bool { return isOtherObject(findReferenceable(kind, name), old) }
	sourceReferrers := func(yield func(catalog.Object) bool) {
		referrers, err := r.findSourceReferrers(obj)
		lookupErr = errors.Join(lookupErr, err)
		slices.Values(referrers)(yield)
	}
	rule, isRule := obj.(*catalog.Rule)
	if isRule {
		if err := cmp.Or(r.resolveIDs(rule), r.resolveChannelTypes(rule, exists)); err != nil {
			return changeSet{}, err
		}
	}
	catalog.AssignDefaultName(obj, isNameTaken)
	_, validationErr := c.inheritFieldsAs(r.principal, obj, old)
	if validationErr == nil {
		if isUnchanged(obj, old) {
			return changeSet{}, nil
		}
		validationErr = cmp.Or(r.explainCrossTeamReference(obj, findObject), catalog.RejectIncludeCycle(obj, findObject), c.validateObject(obj, old, exists),
			snapshot.ValidateAlertSource(obj, findObject, sourceReferrers))
	}
	nameTaken := validationErr == nil && isNameTaken(obj.Head().Name)
	switch {
	case lookupErr != nil:
		return changeSet{}, lookupErr
	case validationErr != nil:
		return changeSet{}, errkind.Invalid(validationErr)
	case nameTaken:
		return changeSet{}, r.newNameConflictError(findObject(obj.Kind(), obj.Head().Name))
	}
	if err := r.checkTeamChange(obj, old); err != nil {
		return changeSet{}, err
	}
	if err := r.checkContacts(obj, listContactReferences(obj), false); err != nil {
		return changeSet{}, err
	}
	if isRule && old == nil {
		if err := r.rejectDuplicateRule(rule); err != nil {
			return changeSet{}, err
		}
	}
	if source, ok := obj.(*catalog.Source); ok {
		owner, err := r.decryptFirst(r.db.FindByKeyHash(r.ctx, source.KeyHash))
		if err != nil {
			return changeSet{}, err
		}
		if isOtherObject(owner, old) {
			return changeSet{}, errkind.Conflict(r.newDuplicateKeyError(owner))
		}
	}
	referrers, err := r.renameReferences(old, obj.Head().Name)
	return changeSet{put: append(referrers, obj)}, err
}

// isOtherObject reports whether found is non-nil and has a different key than self.
func isOtherObject(found, self catalog.Object) bool {
	return found != nil && (self == nil || catalog.KeyOf(found) != catalog.KeyOf(self))
}

func (r reader) newDuplicateKeyError(owner catalog.Object) error {
	return fielderror.Wrap("api_key", fmt.Errorf("%s has the same API key", r.describe(owner)))
}

// renameReferences returns the objects that reference old, with those references changed to name.
func (r reader) renameReferences(old catalog.Object, name string) ([]catalog.Object, error) {
	if old == nil || old.Head().Name == name {
		return nil, nil
	}
	textReferrers, err := r.findTextReferrers(old)
	if err != nil {
		return nil, err
	}
	if len(textReferrers) > 0 { // their text belongs to the user, so it is not rewritten
		return nil, errkind.Conflict(fielderror.Wrap("name", fmt.Errorf("cannot change while %w", r.newInUseError(old, textReferrers))))
	}
	referrers, err := r.findReferrers(old)
	for _, referrer := range referrers {
		for _, ref := range listReferencesTo(referrer, old) {
			*ref.Name = name
		}
	}
	return referrers, err
}

// Delete removes an object, unless an object other than a silence references it.
func (c *Catalog) Delete(ctx context.Context, key catalog.Key) error {
	return c.commit(ctx, func(r reader) (changeSet, error) { return r.planDelete(key) })
}

func (r reader) planDelete(key catalog.Key) (changeSet, error) {
	obj, err := r.getForUpdate(key)
	if err != nil {
		return changeSet{}, err
	}
	textReferrers, err := r.findTextReferrers(obj)
	if err != nil {
		return changeSet{}, err
	}
	referrers, err := r.findReferrers(obj, catalog.Silences)
	referrers = slices.Concat(textReferrers, referrers)
	if len(referrers) > 0 {
		err = errkind.Conflict(r.newInUseError(obj, referrers))
	}
	return changeSet{removed: []catalog.Key{key}}, err
}

// EndSilence deletes the silence with the given name, if it exists.
func (c *Catalog) EndSilence(ctx context.Context, name string) error {
	return c.commit(ctx, func(r reader) (changeSet, error) {
		silence, err := r.findByName(catalog.Silences, name)
		if silence == nil || !r.canAccess(silence) {
			return changeSet{}, err
		}
		return r.planDelete(catalog.KeyOf(silence))
	})
}
