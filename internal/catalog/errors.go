package catalog

import (
	jsonv1 "encoding/json"
	"encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/tidings/tidings/internal/platform/fielderror"
)

// JSON types, as error messages name them.
const (
	typeString = "a string"
	typeNumber = "a number"
	typeBool   = "true or false"
	typeList   = "a list"
	typeObject = "an object"
)

// toFieldError converts an error from unmarshaling value to a [*fielderror.Error].
// The library's own message names Go types and quotes the value, which may be a misplaced credential.
func toFieldError(semantic *json.SemanticError, value any) error {
	path := ""
	for token := range semantic.JSONPointer.Tokens() {
		// A JSON pointer does not distinguish a list index from a numeric key.
		switch parent := value.(type) {
		case []any:
			index, _ := strconv.Atoi(token)
			path, value = path+"["+token+"]", parent[index]
		case map[string]any:
			path, value = fielderror.JoinPath(path, token), parent[token]
		}
	}
	err := semantic.Err
	switch {
	case errors.Is(err, json.ErrUnknownName):
		err = fmt.Errorf("unknown field; the fields are %s", strings.Join(listFieldNames(semantic.GoType), ", "))
	case err == nil && semantic.GoType.Kind() == reflect.Slice:
		err = newTypeError(typeList, value)
	case err == nil:
		err = newTypeError(typeObject, value)
	}
	return fielderror.Wrap(path, err)
}

func listFieldNames(structType reflect.Type) (names []string) {
	for _, field := range reflect.VisibleFields(structType) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
		}
	}
	return names
}

func newTypeError(expected string, value any) error {
	return fmt.Errorf("must be %s, not %s", expected, describeType(value))
}

func describeType(value any) string {
	switch value.(type) {
	case string:
		return typeString
	case jsonv1.Number:
		return typeNumber
	case bool:
		return typeBool
	case []any:
		return typeList
	}
	return typeObject
}
