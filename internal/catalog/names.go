package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// MaxNameLength is the maximum length of a name, in characters.
const MaxNameLength = 190

// PresetPrefix is the name prefix of the presets' templates.
const PresetPrefix = "preset:"

// Describe returns the kind and name of obj for use in messages, such as: channel "ops".
func Describe(obj Object) string { return fmt.Sprintf("%s %q", obj.Kind().Singular(), obj.Head().Name) }

// AssignDefaultName gives an unnamed rule or silence a name for which isTaken returns false.
// The candidates are deterministic, so a catalog file produces the same names each time it is read.
func AssignDefaultName(obj Object, isTaken func(name string) bool) {
	header := obj.Head()
	if header.Name != "" {
		return
	}
	var base string
	switch obj := obj.(type) {
	case *Rule:
		base = obj.formatDefaultName()
	case *Silence:
		data, _ := json.Marshal(EditableFields(obj)) // cannot fail: the fields were decoded from JSON
		base = "silence-" + strings.ToLower(message.Hash(string(data))[:8])
	default:
		return
	}
	header.Name = base
	for n := 2; isTaken(header.Name); n++ {
		header.Name = fmt.Sprintf("%s (%d)", base, n)
	}
}

// ValidateName rejects an object whose name is empty, or whose name or team is too long, padded with whitespace or not printable.
func ValidateName(obj Object) error {
	head := obj.Head()
	if err := validateNameText(head.Name); err != nil || head.Team == "" {
		return fielderror.Wrap("name", err)
	}
	return fielderror.Wrap("team", validateNameText(head.Team))
}

func validateNameText(name string) (err error) {
	switch {
	case name == "":
		err = errors.New("is required")
	case utf8.RuneCountInString(name) > MaxNameLength:
		err = fmt.Errorf("is longer than %d characters", MaxNameLength)
	case name != strings.TrimSpace(name):
		err = errors.New("begins or ends with a space")
	case strings.ContainsFunc(name, unicode.IsControl) || !utf8.ValidString(name):
		err = errors.New("contains a non-printable character")
	}
	return err
}
