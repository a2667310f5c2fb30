package channels

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// Config is a channel's settings. In the Config passed to [Type.New], each value has the Go type of its [FieldKind], and
// the getters return the zero value for an omitted setting.
type Config map[string]any

// String returns a String, Text or URL setting.
func (c Config) String(name string) string { return c.getValue[string](name) }

// Int returns an Int setting.
func (c Config) Int(name string) int { return c.getValue[int](name) }

// Bool returns a Bool setting.
func (c Config) Bool(name string) bool { return c.getValue[bool](name) }

// List returns a List setting.
func (c Config) List(name string) []string { return c.getValue[[]string](name) }

// Map returns a Map setting.
func (c Config) Map(name string) map[string]string { return c.getValue[map[string]string](name) }

func (c Config) getValue[T any](name string) T {
	value, _ := c[name].(T)
	return value
}

// FieldErrorf returns a validation error for the named setting. The message must not contain a secret.
func FieldErrorf(name, format string, args ...any) error {
	return &fielderror.Error{Field: "config." + name, Err: fmt.Errorf(format, args...)}
}

// resolveConfig validates config and fills omitted settings from the server's defaults, then from Field.Default.
func (t *Type) resolveConfig(config map[string]any, defaults Config) (Config, error) {
	configured, err := t.normalizeConfig(config)
	if err != nil {
		return nil, err
	}
	if defaults, err = t.normalizeConfig(defaults); err != nil {
		return nil, err
	}
	resolved := maps.Clone(configured)
	for _, f := range t.Fields {
		switch {
		case configured[f.Name] != nil:
		case defaults[f.Name] != nil && (t.Inherits == nil || t.Inherits(f.Name, configured, defaults)):
			resolved[f.Name] = defaults[f.Name]
		case f.Default != "":
			if resolved[f.Name], err = f.parseValue(f.Default); err != nil {
				return nil, FieldErrorf(f.Name, "%w", err)
			}
		case f.Required:
			return nil, FieldErrorf(f.Name, "is required")
		}
	}
	return resolved, nil
}

// normalizeConfig converts each value to the Go type of its field and removes blank values.
func (t *Type) normalizeConfig(config map[string]any) (Config, error) {
	names := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		names[i] = f.Name
	}
	config, err := flattenObjects(config, names)
	if err != nil {
		return nil, err
	}
	normalized := make(Config, len(config))
	for _, name := range slices.Sorted(maps.Keys(config)) {
		index := slices.Index(names, name)
		if index < 0 {
			return nil, FieldErrorf(name, "is not a setting of %s; valid settings: %s", t.Name, cmp.Or(strings.Join(names, ", "), "none"))
		}
		value, err := t.Fields[index].parseValue(config[name])
		if err != nil {
			return nil, FieldErrorf(name, "%w", err)
		}
		if value != nil {
			normalized[name] = value
		}
	}
	return normalized, nil
}

// flattenObjects replaces each object in config whose members are among fieldNames with those members, under dotted names.
func flattenObjects(config map[string]any, fieldNames []string) (map[string]any, error) {
	flat := make(map[string]any, len(config))
	for name, value := range config {
		// A second spelling would let a setting have two values, and checks could then read the one that is not used.
		if object, member, isDotted := strings.Cut(name, "."); isDotted && slices.Contains(fieldNames, name) {
			return nil, FieldErrorf(name, "must be written as the member %s of the map %s", member, object)
		}
		if !slices.ContainsFunc(fieldNames, func(field string) bool { return strings.HasPrefix(field, name+".") }) {
			flat[name] = value
			continue
		}
		members, isObject := value.(map[string]any)
		if !isObject && value != nil {
			return nil, FieldErrorf(name, "must be a map of names to values")
		}
		for member, memberValue := range members {
			flat[name+"."+member] = memberValue
		}
	}
	return flat, nil
}

// parseValue returns nil for a blank value. Its errors quote only a value with Options, as others may be secrets.
func (f Field) parseValue(value any) (any, error) {
	text, isScalar := formatScalar(value)
	switch {
	case isScalar && text == "":
		return nil, nil
	case f.Kind == List:
		return parseList(value, f.Name == "to")
	case f.Kind == Map:
		return parseMap(value)
	case !isScalar:
		return nil, errors.New("must be a single value, not a list or a map")
	case f.Kind == Int:
		if n, err := strconv.Atoi(text); err == nil {
			return n, nil
		}
		return nil, errors.New("must be an integer")
	case f.Kind == Bool:
		if b, err := catalog.ParseBool(text); err == nil {
			return b, nil
		}
		return nil, errors.New("must be true or false")
	case f.Validate != nil:
		return text, f.Validate(text)
	case f.Kind == URL:
		_, err := ParseURL(text)
		return text, err
	case len(f.Options) > 0:
		if index := slices.IndexFunc(f.Options, func(o string) bool { return strings.EqualFold(o, text) }); index >= 0 {
			return f.Options[index], nil
		}
		return nil, fmt.Errorf("must be one of %s; %.20q is not supported", strings.Join(f.Options, ", "), text)
	}
	return text, nil
}

// formatScalar formats a scalar as a string, so that a phone number or a chat ID needs no quotes in YAML or JSON.
func formatScalar(value any) (string, bool) {
	switch v := value.(type) {
	case nil:
		return "", true
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), true
	case string, json.Number, bool, int, int64, uint64:
		return strings.TrimSpace(fmt.Sprint(v)), true
	}
	return "", false
}

// parseList splits each element at commas, or as a list of recipients.
func parseList(value any, isRecipientList bool) (any, error) {
	var elements []any
	switch v := value.(type) {
	case []any:
		elements = v
	case []string:
		elements = []any{strings.Join(v, ",")}
	default:
		elements = []any{v}
	}
	var texts, list []string
	for _, element := range elements {
		text, ok := formatScalar(element)
		if !ok {
			return nil, errors.New("must be a list of single values")
		}
		texts = append(texts, text)
	}
	joined := strings.Join(texts, ", ") // a form may have split a quoted name
	items := strings.Split(joined, ",")
	if isRecipientList {
		items = message.SplitAddresses(joined)
	}
	for _, item := range items {
		if item = strings.TrimSpace(item); item != "" && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	if list == nil {
		return nil, nil
	}
	return list, nil
}

func parseMap(value any) (any, error) {
	switch v := value.(type) {
	case map[string]string:
		return v, nil
	case map[string]any:
		texts := make(map[string]string, len(v))
		for key, element := range v {
			text, ok := formatScalar(element)
			if !ok {
				return nil, fmt.Errorf("%q must have a single value", key)
			}
			texts[key] = text
		}
		return texts, nil
	}
	return nil, errors.New("must be a map of names to values")
}
