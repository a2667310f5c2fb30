package service

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/etag"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/report"
)

// applyObjects atomically updates the catalog to match the JSON document in data. Objects are identified
// by name. A source without api_key keeps its key, or gets a generated one if it is new.
func (c *Catalog) applyObjects(ctx context.Context, data []byte, contacts []*contact.Contact, options report.ApplyOptions) (report.Diff, error) {
	document, err := catalog.DecodeDocument(data)
	if err != nil {
		return report.Diff{}, errkind.Invalid(err)
	}
	a := applyPlanner{catalog: c, options: options, contacts: contact.NewMemory(contacts...), diff: report.Diff{DryRun: options.DryRun, Changes: []report.Change{}}}
	plan := func(r reader) (changeSet, error) {
		err := a.planDocument(r, document)
		return a.changes, err
	}
	if options.DryRun {
		_, err = plan(c.newReader(ctx, c.db.Catalog()))
	} else {
		err = c.commit(ctx, plan)
	}
	return a.diff, err
}

// applyPlanner computes the change set and the diff for one document.
type applyPlanner struct {
	catalog  *Catalog
	options  report.ApplyOptions
	contacts contact.Memory // of the document, which may not be stored yet
	changes  changeSet
	diff     report.Diff
}

// objectName identifies an object in a document.
type objectName struct {
	kind catalog.Kind
	name string
}

func getObjectName(obj catalog.Object) objectName { return objectName{obj.Kind(), obj.Head().Name} }

func (a *applyPlanner) planDocument(r reader, document catalog.Document) error {
	// Silences can be numerous and are never pruned, so load them only if the document has any.
	kinds := slices.DeleteFunc(slices.Clone(catalog.Kinds), func(kind catalog.Kind) bool {
		return kind == catalog.Silences && len(document[kind]) == 0
	})
	stored, err := r.decryptAll(r.db.ListAll(r.ctx, kinds...))
	if err != nil {
		return err
	}
	if err := etag.Check(r.ctx, "the catalog", r.computeCatalogETag(stored)); err != nil {
		return err
	}
	before, after := map[objectName]catalog.Object{}, map[objectName]catalog.Object{}
	for _, objects := range document {
		for _, obj := range objects {
			after[getObjectName(obj)] = obj
		}
	}
	var pruned, retained []catalog.Object
	keyOwners := map[string]catalog.Object{}
	for _, old := range stored {
		before[getObjectName(old)] = old
		switch {
		case after[getObjectName(old)] != nil:
		case a.options.Prune && old.Kind() != catalog.Silences && r.canAccess(old):
			pruned = append(pruned, old)
		default:
			after[getObjectName(old)], retained = old, append(retained, old)
			if source, ok := old.(*catalog.Source); ok {
				keyOwners[source.KeyHash] = old
			}
		}
	}

	for _, kind := range catalog.Kinds {
		for i, obj := range document[kind] {
			keepAdHocOverrides(obj, before[getObjectName(obj)])
			if err := r.assignTeam(obj, before[getObjectName(obj)]); err != nil {
				return &errkind.Error{Kind: errkind.Of(err), Err: fielderror.Wrap(catalog.ObjectPath(kind, i), errors.Unwrap(err))}
			}
		}
	}
	if err := r.checkRetainedReferences(retained, before, after); err != nil {
		return err
	}

	find := func(kind catalog.Kind, name string) catalog.Object { return after[objectName{kind, name}] }
	var channels []catalog.Object
	for name, obj := range after {
		if name.kind == catalog.Channels {
			channels = append(channels, obj)
		}
	}
	for _, kind := range catalog.Kinds {
		for i, obj := range document[kind] {
			err := cmp.Or(r.explainCrossTeamReference(obj, find), catalog.RejectIncludeCycle(obj, find))
			if err == nil {
				err = cmp.Or(a.planObject(r.principal, obj, before[getObjectName(obj)], restrictToTeam(obj, find), channels),
					snapshot.ValidateAlertSource(obj, find, maps.Values(after)))
			}
			if err != nil {
				return errkind.Invalid(fielderror.Wrap(catalog.ObjectPath(kind, i), err))
			}
			if source, ok := obj.(*catalog.Source); ok {
				if owner := keyOwners[source.KeyHash]; owner != nil && canCompareCredentials(r.principal) {
					return errkind.Conflict(fielderror.Wrap(catalog.ObjectPath(kind, i), r.newDuplicateKeyError(owner)))
				}
				keyOwners[source.KeyHash] = obj
			}
		}
	}
	if err := a.checkScheduleContacts(r, document[catalog.Schedules], retained); err != nil {
		return err
	}
	for _, old := range pruned {
		a.changes.removed = append(a.changes.removed, catalog.KeyOf(old))
		a.diff.Changes = append(a.diff.Changes, report.Change{Action: report.Delete, Kind: old.Kind(), Name: old.Head().Name})
	}
	return rejectDuplicateRules(document[catalog.Rules], before, after)
}

// rejectDuplicateRules returns a conflict if one of rules has a generated name and becomes equal to another rule.
// Duplicates that are already stored are accepted, so that a file that was applied before still applies.
func rejectDuplicateRules(rules []catalog.Object, before, after map[objectName]catalog.Object) error {
	byFingerprint := map[string][]*catalog.Rule{}
	for _, obj := range after {
		if rule, ok := obj.(*catalog.Rule); ok {
			fingerprint := rule.Fingerprint()
			byFingerprint[fingerprint] = append(byFingerprint[fingerprint], rule)
		}
	}
	for i, obj := range slices.Backward(rules) { // the later of two rules is the duplicate
		rule := obj.(*catalog.Rule)
		if !rule.HasDefaultName() || isUnchanged(rule, before[getObjectName(rule)]) {
			continue
		}
		for _, other := range byFingerprint[rule.Fingerprint()] {
			if other != rule {
				return errkind.Conflict(fielderror.Wrap(catalog.ObjectPath(catalog.Rules, i), newDuplicateRuleError(other)))
			}
		}
	}
	return nil
}

func (a *applyPlanner) planObject(principal access.Principal, obj, old catalog.Object, find catalog.FindFunc, channels []catalog.Object) error {
	exists := func(kind catalog.Kind, name string) bool { return find(kind, name) != nil }
	if rule, ok := obj.(*catalog.Rule); ok {
		if err := rule.ResolveChannelTypes(exists, filterReferenceable(rule, channels)); err != nil {
			return err
		}
	}
	generated, err := a.catalog.inheritFieldsAs(principal, obj, old)
	if err != nil {
		return err
	}
	// Validate unchanged objects too, since an object that they reference may be pruned.
	if err := a.catalog.validateObject(obj, old, exists); err != nil {
		return err
	}
	if !canCompareCredentials(principal) {
		obj, old = a.catalog.concealCredentials(obj), a.catalog.concealCredentials(old)
	}
	if isUnchanged(obj, old) {
		a.diff.Unchanged++
		return nil
	}
	change := report.Change{Action: report.Create, Kind: obj.Kind(), Name: obj.Head().Name}
	if old != nil {
		change.Action, change.Fields = report.Update, a.catalog.diffFields(old, obj)
	}
	if generated && !a.options.DryRun {
		change.APIKey = obj.(*catalog.Source).APIKey
	}
	a.changes.put, a.diff.Changes = append(a.changes.put, obj), append(a.diff.Changes, change)
	return nil
}

// canCompareCredentials is false for a key that can only make dry runs, whose result must not confirm a guessed credential.
func canCompareCredentials(principal access.Principal) bool {
	return principal.Role.Includes(access.Editor)
}

// concealCredentials returns a copy of obj, which may be nil, in which all credentials are equal.
func (c *Catalog) concealCredentials(obj catalog.Object) catalog.Object {
	masked := c.maskCredentials(obj)
	if source, ok := masked.(*catalog.Source); ok {
		source.KeyHash = ""
	}
	return masked
}

// diffFields compares the unmasked field values, and reports the masked ones.
func (c *Catalog) diffFields(old, obj catalog.Object) []report.FieldChange {
	oldFields, newFields := flattenFields(old), flattenFields(obj)
	oldMasked, newMasked := flattenFields(c.maskCredentials(old)), flattenFields(c.maskCredentials(obj))
	oldMasked["api_key"], newMasked["api_key"] = catalog.Mask, catalog.Mask

	fields := slices.AppendSeq(slices.Collect(maps.Keys(oldFields)), maps.Keys(newFields))
	slices.Sort(fields)
	var changes []report.FieldChange
	for _, field := range slices.Compact(fields) {
		if !reflect.DeepEqual(oldFields[field], newFields[field]) {
			changes = append(changes, report.FieldChange{Field: field, Old: oldMasked[field], New: newMasked[field]})
		}
	}
	return changes
}
