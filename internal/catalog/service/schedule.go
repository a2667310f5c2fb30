package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/platform/units"
)

// adHocRetention is how long an ad hoc override is kept after its end, so that calendars still show it.
const adHocRetention = 31 * units.Day

// AddOverride appends an override to a schedule, and drops the ad hoc overrides that ended long ago.
func (c *Catalog) AddOverride(ctx context.Context, scheduleID int64, override catalog.Override) error {
	_, err := c.save(ctx, func(r reader) (_, old catalog.Object, err error) {
		if old, err = r.getForUpdate(catalog.Key{Kind: catalog.Schedules, ID: scheduleID}); err != nil {
			return nil, nil, err
		}
		if err := r.checkContacts(old, []catalog.Reference{{Field: "contact", Name: &override.Contact}}, false); err != nil {
			return nil, nil, err
		}
		schedule := *old.(*catalog.Schedule)
		schedule.Overrides = append(slices.DeleteFunc(slices.Clone(schedule.Overrides), func(other catalog.Override) bool {
			return other.AdHoc && other.HasEnded(time.Now().Add(-adHocRetention))
		}), override)
		return &schedule, old, nil
	})
	return err
}

// keepAdHocOverrides appends the ad hoc overrides of old to obj, if both are schedules.
// Otherwise applying a catalog file would undo a swap, and page the wrong person.
func keepAdHocOverrides(obj, old catalog.Object) {
	previous, isSchedule := old.(*catalog.Schedule)
	if !isSchedule {
		return
	}
	schedule := obj.(*catalog.Schedule)
	listed := slices.Clone(schedule.Overrides) // an exported catalog has them too
	for _, override := range previous.Overrides {
		if override.AdHoc && !slices.Contains(listed, override) {
			schedule.Overrides = append(schedule.Overrides, override)
		}
	}
}

// listContactReferences returns the contacts that obj needs, if it is a schedule.
func listContactReferences(obj catalog.Object) []catalog.Reference {
	if schedule, isSchedule := obj.(*catalog.Schedule); isSchedule {
		return schedule.ListContacts(time.Now())
	}
	return nil
}

// checkScheduleContacts returns an error if applying the document would leave a schedule without one of its contacts.
// retained are the stored objects that the document does not replace or prune.
func (a *applyPlanner) checkScheduleContacts(r reader, schedules, retained []catalog.Object) error {
	for _, obj := range slices.Concat(schedules, retained) {
		if err := a.checkContactTeams(r, obj); err != nil {
			return errkind.Conflict(err)
		}
	}
	check := func(obj catalog.Object) error {
		refs := slices.DeleteFunc(listContactReferences(obj), func(ref catalog.Reference) bool { return a.contacts[*ref.Name] != nil })
		return r.checkContacts(obj, refs, a.options.PruneContacts)
	}
	for i, obj := range schedules {
		if err := check(obj); errkind.Of(err) == errkind.KindInvalid {
			return errkind.Invalid(fielderror.Wrap(catalog.ObjectPath(catalog.Schedules, i), errors.Unwrap(err)))
		} else if err != nil {
			return err
		}
	}
	for _, obj := range retained {
		if !a.options.PruneContacts || !r.canAccess(obj) {
			continue
		}
		if err := check(obj); errkind.Of(err) == errkind.KindInvalid {
			return errkind.Conflict(fmt.Errorf("%s would lose a contact: %s", catalog.Describe(obj), err.Error()))
		} else if err != nil {
			return err
		}
	}
	return nil
}

// checkContactTeams returns an error if obj is a schedule, and the document gives one of its contacts another team.
func (a *applyPlanner) checkContactTeams(r reader, obj catalog.Object) error {
	if r.principal.Team != "" {
		return nil // such a key cannot define or move a contact of another team
	}
	for _, ref := range listContactReferences(obj) {
		if c := a.contacts[*ref.Name]; c != nil && !c.IsVisibleTo(obj.Head().Team) {
			return fmt.Errorf("%s of team %q cannot refer to contact %q of team %q in %s: give both the same team, or share the contact by removing its team",
				catalog.Describe(obj), obj.Head().Team, c.Name, c.Team, ref.Field)
		}
	}
	return nil
}

// checkContacts returns an error unless each of refs names a stored contact that the team of schedule may use.
// With isPruning, the contacts that the caller may delete count as missing.
func (r reader) checkContacts(schedule catalog.Object, refs []catalog.Reference, isPruning bool) error {
	if len(refs) == 0 {
		return nil
	}
	names := make([]string, len(refs))
	for i, ref := range refs {
		names[i] = *ref.Name
	}
	contacts, err := r.db.Contacts().FindByNames(r.ctx, names...)
	if err != nil {
		return err
	}
	isUsable := map[string]bool{}
	for _, c := range contacts {
		isUsable[c.Name] = c.IsVisibleTo(schedule.Head().Team) && (!isPruning || !r.principal.CanAccess(c.Team))
	}
	for _, ref := range refs {
		if !isUsable[*ref.Name] {
			err := fmt.Errorf("there is no contact named %q", *ref.Name)
			if team := schedule.Head().Team; team != "" {
				err = fmt.Errorf("%w that team %q may use", err, team)
			}
			return errkind.Invalid(fielderror.Wrap(ref.Field, err))
		}
	}
	return nil
}
