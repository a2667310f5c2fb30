package catalog

import (
	"cmp"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/platform/units"
)

// decoder configures encoding/json/v2 for the input that the API and catalog files accept.
type decoder struct {
	// coerceScalars is for catalog files, where 8080 may be meant as a string and "${PORT}" as a number.
	coerceScalars bool
}

func (d decoder) decodeObject(kind Kind, fields map[string]any) (Object, error) {
	obj := New(kind)
	dropServerFields(fields)
	if err := d.decodeFields(fields, obj); err != nil {
		return nil, err
	}
	return obj, nil
}

// decodeFields unmarshals fields over the defaults in target.
func (d decoder) decodeFields(fields map[string]any, target any) error {
	data, _ := jsonv1.Marshal(fields) // cannot fail: fields was decoded from JSON
	err := json.Unmarshal(data, target, json.RejectUnknownMembers(true), json.WithUnmarshalers(json.UnmarshalFromFunc(d.unmarshalValue)))
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return toFieldError(semantic, fields)
	}
	return err
}

// unmarshalValue is called for every value. It returns [errors.ErrUnsupported] to select the default behavior.
func (d decoder) unmarshalValue(dec *jsontext.Decoder, target any) error {
	if dec.PeekKind() == 'n' {
		if parent, _ := dec.StackIndex(dec.StackDepth()); parent == '[' {
			return errors.New("must not be null")
		}
		return dec.SkipValue() // keeps the default, which the library would set to zero
	}
	switch target := target.(type) {
	case json.Unmarshaler:
		if _, isTime := target.(*time.Time); !isTime {
			return errors.ErrUnsupported
		}
	case *RuleChannel:
		target.Enabled = true
		if dec.PeekKind() == '0' && !d.coerceScalars {
			return json.UnmarshalDecode(dec, &target.ID)
		}
		if dec.PeekKind() != '{' {
			return json.UnmarshalDecode(dec, &target.Name)
		}
		return errors.ErrUnsupported
	case *map[string]string:
		return unmarshalNonNullEntries(dec, target)
	case *map[string]any:
		return unmarshalNonNullEntries(dec, target)
	default:
		switch reflect.TypeOf(target).Elem().Kind() {
		case reflect.Struct, reflect.Slice, reflect.Map, reflect.Pointer:
			return errors.ErrUnsupported
		}
	}
	data, err := dec.ReadValue()
	if err != nil {
		return err
	}
	var value any
	_ = Unmarshal(data, &value) // cannot fail: ReadValue validated data
	return d.setValue(target, value)
}

func unmarshalNonNullEntries[V any](dec *jsontext.Decoder, target *map[string]V) error {
	var entries map[string]*V
	err := json.UnmarshalDecode(dec, &entries)
	*target = make(map[string]V, len(entries))
	for key, value := range entries {
		if value != nil {
			(*target)[key] = *value
		}
	}
	return err
}

// setValue stores value in target, which points to a scalar or an interface. An empty string keeps the default.
func (d decoder) setValue(target, value any) error {
	text, actual := fmt.Sprint(value), describeType(value)
	isScalar := actual != typeList && actual != typeObject
	accepts := func(expected string) bool { return actual == expected || d.coerceScalars && isScalar }
	switch target := target.(type) {
	case *any:
		*target = value
		return nil
	case *units.Duration:
		if !isScalar {
			return newTypeError("a duration", value)
		}
		return target.UnmarshalText([]byte(text))
	case *time.Time:
		parsed, ok := units.ParseTime(text, nil)
		if !ok && text != "" {
			return errors.New("must be a time with its offset, such as 2026-03-01T09:30:00+08:00")
		}
		*target = parsed
		return nil
	}
	switch field := reflect.ValueOf(target).Elem(); field.Kind() {
	case reflect.String:
		if !accepts(typeString) {
			return newTypeError(typeString, value)
		}
		field.SetString(cmp.Or(text, field.String()))
	case reflect.Bool:
		parsed, err := ParseBool(text)
		if err != nil || !accepts(typeBool) && actual != typeNumber { // 0 and 1, as in status
			return newTypeError(typeBool, value)
		}
		field.SetBool(parsed)
	default:
		parsed, err := strconv.ParseInt(text, 10, field.Type().Bits())
		if !accepts(typeNumber) || err != nil {
			return errors.New("must be a whole number")
		}
		field.SetInt(parsed)
	}
	return nil
}

// ParseBool is [strconv.ParseBool] with the YAML spellings yes, no, on and off.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "yes", "on":
		return true, nil
	case "no", "off":
		return false, nil
	}
	return strconv.ParseBool(text)
}
