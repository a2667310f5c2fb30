package catalog

import (
	"errors"
	"maps"

	"github.com/tidings/tidings/internal/platform/fielderror"
)

// Mask replaces a credential in responses. Sending it back in an update keeps the stored credential.
const Mask = "********"

var errNoStoredCredential = errors.New("is the credential mask, but no credential is stored for this field: provide the actual value")

// MaskCredentials returns obj with its credentials replaced by [Mask]. In a channel's config it masks the keys
// for which isSecret returns true. In a map value, such as headers, it keeps the names,
// and asks isSecret about each entry under a dotted key.
func MaskCredentials(obj Object, isSecret func(channelType, key string, value any) bool) Object {
	switch obj := obj.(type) {
	case *Source:
		masked := *obj
		if masked.Secret != "" {
			masked.Secret = Mask
		}
		return &masked
	case *Channel:
		masked := *obj
		masked.Config = maps.Clone(obj.Config)
		for key, value := range masked.Config {
			if isSecret(obj.Type, key, value) {
				masked.Config[key] = maskValue(key, value, func(path string, value any) bool { return isSecret(obj.Type, path, value) })
			}
		}
		return &masked
	}
	return obj
}

func maskValue(path string, value any, isSecret func(path string, value any) bool) any {
	if entries, ok := value.(map[string]any); ok {
		masked := make(map[string]any, len(entries))
		for name, entry := range entries {
			masked[name] = maskValue(path+"."+name, entry, isSecret)
		}
		return masked
	}
	if value == "" || value == nil || !isSecret(path, value) {
		return value
	}
	return Mask
}

// UnmaskCredentials replaces each [Mask] in obj with the corresponding credential of old, which is nil for a new object.
func UnmaskCredentials(obj, old Object) error {
	if old == nil {
		old = New(obj.Kind())
	}
	switch obj := obj.(type) {
	case *Source:
		if obj.APIKey == Mask {
			obj.APIKey = ""
		}
		if obj.Secret == Mask {
			if obj.Secret = old.(*Source).Secret; obj.Secret == "" {
				return fielderror.Wrap("secret", errNoStoredCredential)
			}
		}
	case *Channel:
		return unmaskEntries("config", obj.Config, old.(*Channel).Config)
	}
	return nil
}

func unmaskEntries(path string, entries, old map[string]any) error {
	for name, value := range entries {
		if inner, ok := value.(map[string]any); ok {
			oldNested, _ := old[name].(map[string]any)
			if err := unmaskEntries(fielderror.JoinPath(path, name), inner, oldNested); err != nil {
				return err
			}
		} else if value == Mask {
			if entries[name] = old[name]; old[name] == nil {
				return fielderror.Wrap(fielderror.JoinPath(path, name), errNoStoredCredential)
			}
		}
	}
	return nil
}
