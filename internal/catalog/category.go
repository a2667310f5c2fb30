package catalog

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxCategoryLength keeps unsubscribe links short, which contain the category.
const maxCategoryLength = 64

// ValidateCategory checks the name of a category that recipients can opt out of. It accepts an empty one.
func ValidateCategory(category string) error {
	switch {
	case utf8.RuneCountInString(category) > maxCategoryLength:
		return fmt.Errorf("is longer than %d characters", maxCategoryLength)
	case strings.TrimSpace(category) != category || !utf8.ValidString(category) || strings.ContainsFunc(category, unicode.IsControl):
		return fmt.Errorf("%q has leading or trailing whitespace, or a non-printable character", category)
	case strings.Contains(category, "{{"):
		return fmt.Errorf("%q is a template, but a category is a constant name", category)
	}
	return nil
}
