package service

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// resolveIDs replaces the IDs in rule with the names of their objects.
func (r reader) resolveIDs(rule *catalog.Rule) error {
	if len(rule.ChannelIDs) > 0 && len(rule.Channels) > 0 {
		return errkind.Invalid(fielderror.Wrap("channel_ids", errors.New("cannot be combined with channels")))
	}
	for _, id := range rule.ChannelIDs {
		rule.Channels = append(rule.Channels, catalog.RuleChannel{ID: id, Enabled: true})
	}
	err := cmp.Or(
		r.resolveID(catalog.Sources, rule.SourceID, &rule.SourceName, "source_id"),
		r.resolveID(catalog.Templates, rule.TemplateID, &rule.TemplateName, "template_id"),
	)
	rule.SourceID, rule.TemplateID, rule.ChannelIDs = 0, 0, nil
	for i := range rule.Channels {
		entry := &rule.Channels[i]
		// The id of a response is ignored beside a name, so that a client can edit the name and send the rule back.
		if entry.Name == "" {
			entry.ChannelID = cmp.Or(entry.ChannelID, entry.ID)
		}
		err = cmp.Or(err, r.resolveID(catalog.Channels, entry.ChannelID, &entry.Name, fmt.Sprintf("channels[%d]", i)))
		entry.ID, entry.ChannelID = 0, 0
	}
	return err
}

// resolveID sets name to that of the object with id, unless id is 0. field is the path for errors.
func (r reader) resolveID(kind catalog.Kind, id int64, name *string, field string) error {
	if id == 0 {
		return nil
	}
	obj, err := r.getByKey(catalog.Key{Kind: kind, ID: id}, r.principal.CanReference)
	switch {
	case errkind.Of(err) == errkind.KindNotFound:
		return errkind.Invalid(fielderror.Wrap(field, err))
	case err != nil:
		return err
	case *name != "" && *name != obj.Head().Name:
		err := fmt.Errorf("%s %d is named %q, not %q: give either the id or the name", kind.Singular(), id, obj.Head().Name, *name)
		return errkind.Invalid(fielderror.Wrap(field, err))
	}
	*name = obj.Head().Name
	return nil
}

// resolveChannelTypes is [catalog.Rule.ResolveChannelTypes] for the stored channels. It lists them only if it must.
func (r reader) resolveChannelTypes(rule *catalog.Rule, exists func(catalog.Kind, string) bool) error {
	if !slices.ContainsFunc(rule.Channels, func(entry catalog.RuleChannel) bool { return !exists(catalog.Channels, entry.Name) }) {
		return nil
	}
	channels, err := r.decryptAll(r.db.ListAll(r.ctx, catalog.Channels))
	if err != nil {
		return err
	}
	if err := rule.ResolveChannelTypes(exists, filterReferenceable(rule, channels)); err != nil {
		return errkind.Invalid(err)
	}
	return nil
}

// rejectDuplicateRule returns a conflict if the new rule has a generated name and equals a stored rule.
func (r reader) rejectDuplicateRule(rule *catalog.Rule) error {
	if !rule.HasDefaultName() {
		return nil
	}
	candidates, err := r.decryptAll(r.db.ListContainingName(r.ctx, rule.SourceName, catalog.Rules))
	if err != nil {
		return err
	}
	fingerprint := rule.Fingerprint()
	for _, candidate := range candidates {
		if other := candidate.(*catalog.Rule); other.Event == rule.Event && other.Fingerprint() == fingerprint {
			return errkind.Conflict(newDuplicateRuleError(other))
		}
	}
	return nil
}

func newDuplicateRuleError(other *catalog.Rule) error {
	return fmt.Errorf("%s has the same definition, so each message would be sent twice: delete one, or give this rule its own name", catalog.Describe(other))
}

// addChannelIDs sets the ID of each channel of the rules among objects, for a response.
func (r reader) addChannelIDs(objects ...catalog.Object) error {
	idsByName := map[string]int64{}
	for _, obj := range objects {
		rule, ok := obj.(*catalog.Rule)
		if !ok {
			continue
		}
		for i, entry := range rule.Channels {
			if idsByName[entry.Name] == 0 {
				records, err := r.db.FindByName(r.ctx, catalog.Channels, entry.Name)
				if err != nil {
					return err
				}
				if len(records) > 0 { // otherwise it was renamed after the rule was read
					idsByName[entry.Name] = records[0].ID
				}
			}
			rule.Channels[i].ID = idsByName[entry.Name]
		}
	}
	return nil
}
