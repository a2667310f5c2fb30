package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// This file keeps one invariant, whichever key makes the change: an object that has a team
// refers only to objects of the same team, and to shared objects, which have no team.

// canReference reports whether referrer may refer to target, which may be nil.
func canReference(referrer, target catalog.Object) bool {
	return target != nil && access.Principal{Team: referrer.Head().Team}.CanReference(target.Head().Team)
}

// isShareable reports whether objects of the kind can be referred to.
func isShareable(kind catalog.Kind) bool {
	byField, byText := kind.ListReferrers()
	return len(byField)+len(byText) > 0
}

// isShared reports whether every team may refer to obj.
func isShared(obj catalog.Object) bool { return obj.Head().Team == "" && isShareable(obj.Kind()) }

func (r reader) canAccess(obj catalog.Object) bool { return r.principal.CanAccess(obj.Head().Team) }

// filterAccessible removes the objects that the principal may not see.
func (r reader) filterAccessible(objects []catalog.Object) []catalog.Object {
	return slices.DeleteFunc(objects, func(obj catalog.Object) bool { return !r.canAccess(obj) })
}

// describe is [catalog.Describe], without the name of an object that the principal may not see.
func (r reader) describe(obj catalog.Object) string {
	if r.canAccess(obj) {
		return catalog.Describe(obj)
	}
	return fmt.Sprintf("one of the %s outside team %q", obj.Kind().Plural(), r.principal.Team)
}

// assignTeam gives obj the principal's team if it has none, and rejects what a key with a team may not save.
// old is the stored object that obj replaces, or nil.
func (r reader) assignTeam(obj, old catalog.Object) error {
	head, team := obj.Head(), r.principal.Team
	if team == "" {
		return nil
	}
	head.Team = cmp.Or(head.Team, team)
	switch stream := getSourceStream(obj); {
	case head.Team != team:
		return errkind.Forbidden(fielderror.Wrap("team", fmt.Errorf("must be %q, the team of key %q", team, r.principal.Name)))
	case old != nil && !r.canAccess(old):
		return r.newNameConflictError(old)
	case stream != nil && !reflect.DeepEqual(stream, getSourceStream(old)):
		return errkind.Forbidden(fielderror.Wrap("stream", errStreamRequiresGlobalKey))
	}
	return nil
}

var errStreamRequiresGlobalKey = errors.New("requires a key without a team, because a stream can contain the messages of any team")

func (r reader) newNameConflictError(existing catalog.Object) error {
	err := fmt.Errorf("%s already exists", catalog.Describe(existing))
	switch {
	case r.canAccess(existing):
	case isShared(existing):
		err = fmt.Errorf("%w and is shared by all teams: refer to it without defining it, or choose another name", err)
	default:
		err = fmt.Errorf("%w outside team %q, and names are unique across teams: choose another name", err, r.principal.Team)
	}
	return errkind.Conflict(fielderror.Wrap("name", err))
}

// explainCrossTeamReference tells a key without a team why obj cannot refer to an object that exists.
// A key with a team gets the error for a missing object instead.
func (r reader) explainCrossTeamReference(obj catalog.Object, find catalog.FindFunc) error {
	if r.principal.Team != "" || obj.Head().Team == "" || obj.Kind() == catalog.Silences {
		return nil
	}
	for _, ref := range catalog.ListReferences(obj) {
		if target := find(ref.Kind, *ref.Name); target != nil && !canReference(obj, target) {
			return fielderror.Wrap(ref.Field, newCrossTeamError(obj, target))
		}
	}
	return nil
}

func newCrossTeamError(referrer, target catalog.Object) error {
	return fmt.Errorf("%s of team %q cannot refer to %s of team %q: give both the same team, or share the %s by removing its team",
		catalog.Describe(referrer), referrer.Head().Team, catalog.Describe(target), target.Head().Team, target.Kind().Singular())
}

// checkTeamChange rejects moving old to the team of obj while an object of another team refers to it.
// Silences do not count, because they affect only the rules of their own team.
func (r reader) checkTeamChange(obj, old catalog.Object) error {
	if old == nil || obj.Head().Team == "" || obj.Head().Team == old.Head().Team {
		return nil
	}
	referrers, referrersErr := r.findReferrers(old, catalog.Silences)
	textReferrers, textErr := r.findTextReferrers(old)
	for _, referrer := range slices.Concat(referrers, textReferrers) {
		if !canReference(referrer, obj) {
			return errkind.Conflict(fielderror.Wrap("team", newCrossTeamError(referrer, obj)))
		}
	}
	return cmp.Or(referrersErr, textErr)
}

// checkRetainedReferences rejects a document that prunes an object, or moves it to another team, while one of retained refers to it.
func (r reader) checkRetainedReferences(retained []catalog.Object, before, after map[objectName]catalog.Object) error {
	for _, referrer := range retained {
		if referrer.Kind() == catalog.Silences {
			continue
		}
		for _, ref := range catalog.ListReferences(referrer) {
			name := objectName{ref.Kind, *ref.Name}
			switch old, target := before[name], after[name]; {
			case old != nil && target == nil:
				return errkind.Conflict(r.newInUseError(old, []catalog.Object{referrer}))
			case target != nil && !canReference(referrer, target):
				return errkind.Conflict(newCrossTeamError(referrer, target))
			}
		}
	}
	return nil
}

// restrictToTeam returns a function that finds only the objects that referrer may refer to.
func restrictToTeam(referrer catalog.Object, find catalog.FindFunc) catalog.FindFunc {
	return func(kind catalog.Kind, name string) catalog.Object {
		if found := find(kind, name); canReference(referrer, found) {
			return found
		}
		return nil
	}
}

// filterReferenceable returns those of objects that referrer may refer to.
func filterReferenceable(referrer catalog.Object, objects []catalog.Object) []catalog.Object {
	if referrer.Head().Team == "" {
		return objects
	}
	return slices.DeleteFunc(slices.Clone(objects), func(target catalog.Object) bool { return !canReference(referrer, target) })
}

// listTeamPage is ListPage for the principal's team.
func (r reader) listTeamPage(kind catalog.Kind, offset, limit int) (objects []catalog.Object, total int, err error) {
	candidates, err := r.decryptAll(r.db.ListContainingName(r.ctx, r.principal.Team, kind))
	if err != nil {
		return nil, 0, err
	}
	objects = r.filterAccessible(candidates)
	total = len(objects)
	return objects[min(offset, total):min(offset+limit, total)], total, nil
}

// ListSharedNames returns, by kind, the names of the objects that every team may refer to.
func (c *Catalog) ListSharedNames(ctx context.Context) (map[catalog.Kind][]string, error) {
	r, names := c.newReader(ctx, c.db.Catalog()), map[catalog.Kind][]string{}
	for _, kind := range catalog.Kinds {
		if !isShareable(kind) {
			continue
		}
		objects, err := r.decryptAll(r.db.ListAll(ctx, kind))
		if err != nil {
			return nil, err
		}
		names[kind] = []string{}
		for _, obj := range objects {
			if isShared(obj) {
				names[kind] = append(names[kind], obj.Head().Name)
			}
		}
	}
	return names, nil
}
