package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"unicode/utf8"
)

// Decode parses an object from user-supplied JSON. A field that is omitted, null or an empty string gets its default,
// except name: see [AssignDefaultName]. Server-assigned fields, such as id and updated_at, are ignored.
// An unknown field or a value of the wrong type is a [*fielderror.Error].
func Decode(kind Kind, data []byte) (Object, error) {
	fields, err := ParseObject(data)
	if err != nil {
		return nil, err
	}
	return decoder{}.decodeObject(kind, fields)
}

// Patch returns a copy of old with the fields in data replaced.
// A channel's config is merged by key. Null removes a config key, and resets a field to its default.
func Patch(old Object, data []byte) (Object, error) {
	changes, err := ParseObject(data)
	if err != nil {
		return nil, err
	}
	fields := EditableFields(old)
	config, hasConfig := fields["config"].(map[string]any)
	if configChanges, ok := changes["config"].(map[string]any); ok && hasConfig {
		maps.Copy(config, configChanges)
		delete(changes, "config")
	}
	for idField, nameField := range nameFieldsByIDField {
		if changes[idField] != nil {
			delete(fields, nameField)
		}
	}
	maps.Copy(fields, changes)
	return decoder{}.decodeObject(old.Kind(), fields)
}

// nameFieldsByIDField maps the fields of a rule that refer to objects by ID to the fields that they replace.
var nameFieldsByIDField = map[string]string{"source_id": "source_name", "template_id": "template_name", "channel_ids": "channels"}

// DecodeInto parses any other request body into the struct that target points to, with the validation of [Decode].
func DecodeInto(data []byte, target any) error {
	fields, err := ParseObject(data)
	if err != nil {
		return err
	}
	if err := (decoder{}).decodeFields(fields, reflect.New(reflect.TypeOf(target).Elem()).Interface()); err != nil {
		return err
	}
	// Decode data itself, because the map lost the key order that an embedded event body must keep.
	return Unmarshal(bytes.TrimPrefix(data, byteOrderMark), target)
}

// EditableFields returns a deep copy of the user-editable fields of obj, as JSON values.
func EditableFields(obj Object) map[string]any {
	data, _ := json.Marshal(obj) // cannot fail: objects contain only JSON types
	var fields map[string]any
	_ = Unmarshal(data, &fields)
	dropServerFields(fields)
	channels, _ := fields["channels"].([]any)
	for _, channel := range channels {
		if entry, ok := channel.(map[string]any); ok {
			dropServerFields(entry)
		}
	}
	return fields
}

func dropServerFields(fields map[string]any) {
	for _, name := range []string{"id", "created_at", "updated_at", "created_by", "updated_by", "etag"} {
		delete(fields, name)
	}
}

var byteOrderMark = []byte("\uFEFF")

// ParseObject parses a user-supplied JSON object. Numbers keep their digits.
func ParseObject(data []byte) (map[string]any, error) {
	data, err := checkObjectSyntax(data)
	if err != nil {
		return nil, err
	}
	var fields map[string]any
	err = Unmarshal(data, &fields)
	return fields, err
}

// checkObjectSyntax returns data without a byte order mark, if it is a JSON object.
func checkObjectSyntax(data []byte) ([]byte, error) {
	data = bytes.TrimPrefix(data, byteOrderMark)
	if !utf8.Valid(data) {
		return nil, errors.New("the body is not UTF-8")
	}
	trimmed := bytes.TrimSpace(data)
	if len(trimmed) == 0 {
		return nil, errors.New("the body is empty: it must be a JSON object")
	}
	// Unlike json.Decoder, json.Unmarshal also rejects trailing data.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(struct{}))); ok {
		return nil, fmt.Errorf("the body is not JSON: %w, at byte %d", syntax, syntax.Offset)
	}
	if trimmed[0] != '{' {
		return nil, errors.New("the body must be a JSON object")
	}
	return data, nil
}

// MarshalJSON writes digits as a number, and a template as a string.
func (l Limit) MarshalJSON() ([]byte, error) {
	if len(bytes.Trim([]byte(l), "0123456789")) == 0 && json.Valid([]byte(l)) {
		return []byte(l), nil
	}
	return json.Marshal(string(l))
}

// UnmarshalJSON reads a number or a string.
func (l *Limit) UnmarshalJSON(data []byte) error {
	var number json.Number
	if json.Unmarshal(data, (*string)(l)) != nil && json.Unmarshal(data, &number) != nil {
		return errors.New("must be a number, or a template that gives one")
	}
	*l = cmp.Or(Limit(number), *l)
	return nil
}
