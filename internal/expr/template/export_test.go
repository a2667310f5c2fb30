package template

import (
	"maps"
	"slices"
)

// HelperNames returns the name of every helper.
func HelperNames() []string { return slices.Sorted(maps.Keys(helpers)) }
