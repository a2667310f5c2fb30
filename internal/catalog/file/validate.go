package file

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// ValidateObjects validates the file's objects as a server with env and an empty catalog would, and returns
// them with IDs. For each channel with masked credentials, it adds a stub channel type to env.
// It also sets f.AssumedShared.
func (f *File) ValidateObjects(env *snapshot.Env) (objects []catalog.Object, err error) {
	type objectKey struct {
		kind catalog.Kind
		name string
	}
	defined := map[objectKey]catalog.Object{}
	find := func(kind catalog.Kind, name string) catalog.Object { return defined[objectKey{kind, name}] }
	exists := func(kind catalog.Kind, name string) bool { return find(kind, name) != nil }
	for kind, list := range f.objects {
		for _, obj := range list {
			defined[objectKey{kind, obj.Head().Name}] = obj
		}
	}
	f.AssumedShared = nil
	isTeamFile := f.isTeamFile()
	for _, kind := range catalog.Kinds {
		for i, obj := range f.objects[kind] {
			obj = stubCredentials(obj, env)
			var err error
			if rule, ok := obj.(*catalog.Rule); ok {
				err = rule.ResolveChannelTypes(exists, f.objects[catalog.Channels])
			}
			err = cmp.Or(err, snapshot.Validate(*env, obj), catalog.RejectIncludeCycle(obj, find), snapshot.ValidateAlertSource(obj, find, maps.Values(defined)))
			missing := slices.DeleteFunc(catalog.ListReferences(obj), func(ref catalog.Reference) bool { return exists(ref.Kind, *ref.Name) })
			for _, ref := range append(missing, f.listMissingContacts(obj)...) {
				err = cmp.Or(err, f.checkMissingReference(ref, isTeamFile))
			}
			if err != nil {
				return nil, f.LocateError(fielderror.Wrap(catalog.ObjectPath(kind, i), err))
			}
			obj.Head().ID = int64(i + 1)
			objects = append(objects, obj)
		}
	}
	return objects, nil
}

// listMissingContacts returns the references of obj, if it is a schedule, to contacts that the file lacks.
// A file without any contacts is not checked, because they may be imported separately.
func (f *File) listMissingContacts(obj catalog.Object) (missing []catalog.Reference) {
	schedule, isSchedule := obj.(*catalog.Schedule)
	if !isSchedule || len(f.Contacts) == 0 {
		return nil
	}
	for _, ref := range schedule.ListContacts(time.Now()) {
		if !slices.ContainsFunc(f.Contacts, func(c *contact.Contact) bool { return c.Name == *ref.Name }) {
			ref.Kind = catalog.Contacts
			missing = append(missing, ref)
		}
	}
	return missing
}

// isTeamFile reports whether all objects and contacts of the file have the same team, as in the export of a key with a team.
func (f *File) isTeamFile() bool {
	teams := map[string]bool{}
	for _, list := range f.objects {
		for _, obj := range list {
			teams[obj.Head().Team] = true
		}
	}
	for _, c := range f.Contacts {
		teams[c.Team] = true
	}
	return len(teams) == 1 && !teams[""]
}

// checkMissingReference returns the error for ref, whose target the file lacks. A team cannot define a shared object, so
// in its file the target is added to f.AssumedShared instead, unless there are tests, whose results depend on the definition.
func (f *File) checkMissingReference(ref catalog.Reference, isTeamFile bool) error {
	err := fmt.Errorf("the file has no %s named %q", ref.Kind.Singular(), *ref.Name)
	switch {
	case !isTeamFile:
		return fielderror.Wrap(ref.Field, err)
	case len(f.Tests) > 0:
		return fielderror.Wrap(ref.Field, fmt.Errorf("%w: if it is shared, define it for the tests in another file, and pass both with -f", err))
	}
	description := fmt.Sprintf("%s %q", ref.Kind.Singular(), *ref.Name)
	if !slices.Contains(f.AssumedShared, description) {
		f.AssumedShared = append(f.AssumedShared, description)
	}
	return nil
}
