package file

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// ParseForTest is [Parse] for environments without credentials, such as CI. An unset variable
// is treated as a masked credential in the fields that can hold one, and is an error elsewhere.
func ParseForTest(name string, data []byte, lookup func(string) (string, bool)) (*File, error) {
	f, err := Parse(name, data, func(variable string) (string, bool) {
		if value, ok := lookup(variable); ok {
			return value, true
		}
		return unsetPrefix + variable, true
	})
	if err != nil {
		return nil, err
	}
	for _, kind := range catalog.Kinds {
		for i, obj := range f.objects[kind] {
			for field, value := range catalog.EditableFields(obj) {
				_, variable, found := strings.Cut(fmt.Sprint(value), unsetPrefix)
				if found && !slices.Contains([]string{"config", "api_key", "secret"}, field) {
					err := fmt.Errorf("the environment variable %s is not set", variableName.FindString(variable))
					return nil, f.LocateError(fielderror.Wrap(catalog.ObjectPath(kind, i)+"."+field, err))
				}
			}
		}
	}
	return f, nil
}

// unsetPrefix followed by a variable's name is the placeholder value of an unset variable.
const unsetPrefix = catalog.Mask + "$"

var variableName = regexp.MustCompile(`^\w+`)

// stubCredentials returns a version of obj that compiles although its credentials are masked. For a channel
// it adds a stub type to env, which has the real type's name and recipient mode but no required settings.
func stubCredentials(obj catalog.Object, env *snapshot.Env) catalog.Object {
	switch obj := obj.(type) {
	case *catalog.Source:
		if strings.Contains(obj.Secret, catalog.Mask) {
			stubbed := *obj
			stubbed.Secret = ""
			return &stubbed
		}
	case *catalog.Channel:
		config, _ := json.Marshal(obj.Config) // it was decoded from JSON
		if actual := env.Types.Lookup(obj.Type); actual != nil && strings.Contains(string(config), catalog.Mask) {
			stubbed, stubType := *obj, *actual
			stubType.Fields = []channels.Field{{Name: "to", Kind: channels.List}}
			stubType.Address = func(to string) (string, error) { return to, nil }
			stubType.New = func(c channels.Config) (*channels.Notifier, error) {
				notifier := &channels.Notifier{Recipients: c.List("to")}
				if actual.RecipientMode == channels.Addressed && notifier.Recipients == nil && !slices.ContainsFunc(actual.Fields, isToField) {
					notifier.Recipients = []string{catalog.Mask} // the default recipient is part of the credential
				}
				return notifier, nil
			}
			stubbed.Config = map[string]any{"to": obj.Config["to"]}
			if env.StubTypes == nil {
				env.StubTypes = map[string]*channels.Type{}
			}
			env.StubTypes[obj.Name] = &stubType
			return &stubbed
		}
	}
	return obj
}

func isToField(f channels.Field) bool { return f.Name == "to" }
