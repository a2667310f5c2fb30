package catalog

import (
	"fmt"
	"strings"

	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// FindFunc returns the object with the given kind and name, or nil.
type FindFunc func(kind Kind, name string) Object

// RejectIncludeCycle returns a [*fielderror.Error] if obj is a template that includes itself, directly or through the
// templates that find returns.
func RejectIncludeCycle(obj Object, find FindFunc) error {
	t, ok := obj.(*Template)
	if !ok {
		return nil
	}
	chain := t.FindIncludeChain(t.Name, find)
	if chain == nil {
		return nil
	}
	names := []string{fmt.Sprintf("%q", t.Name)}
	for _, include := range chain {
		names = append(names, fmt.Sprintf("%q", include.Name))
	}
	return fielderror.Wrap(chain[0].Field, fmt.Errorf("templates cannot include each other in a cycle: %s", strings.Join(names, " includes ")))
}

// FindIncludeChain returns the includes that lead from t to the template named target, or nil if there are none.
func (t *Template) FindIncludeChain(target string, find FindFunc) []template.Include {
	return t.searchIncludes(target, find, map[string]bool{})
}

func (t *Template) searchIncludes(target string, find FindFunc, visited map[string]bool) []template.Include {
	for _, include := range template.ListIncludes(t.Spec()) {
		if include.Name == target {
			return []template.Include{include}
		}
		if visited[include.Name] {
			continue
		}
		visited[include.Name] = true
		if included, ok := find(Templates, include.Name).(*Template); ok {
			if rest := included.searchIncludes(target, find, visited); rest != nil {
				return append([]template.Include{include}, rest...)
			}
		}
	}
	return nil
}
