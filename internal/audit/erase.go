package audit

import (
	"regexp"
	"strings"
)

// ErasedText replaces personal data in an entry.
const ErasedText = "(erased)"

// EraseObject removes everything that e says about its object, which is a contact. Who did what, and when, remains.
func (e *Entry) EraseObject() {
	e.Name, e.Before, e.After, e.Changes, e.IsRevertible = ErasedText, nil, nil, nil, false
}

// EraseMentions replaces each match of pattern in the actor and the values of e with [ErasedText], keeping the pattern's
// two groups around it. It reports whether there was a match. The entry can then no longer be reverted.
func (e *Entry) EraseMentions(pattern *regexp.Regexp) (found bool) {
	var erase func(value any) any
	erase = func(value any) any {
		switch value := value.(type) {
		case string:
			found = found || pattern.MatchString(value)
			return pattern.ReplaceAllString(value, "${1}"+ErasedText+"${2}")
		case []any:
			for i := range value {
				value[i] = erase(value[i])
			}
		case map[string]any:
			for key := range value {
				value[key] = erase(value[key])
			}
		}
		return value
	}
	e.Actor = erase(e.Actor).(string)
	erase([]any{e.Before, e.After, e.Details})
	for i, change := range e.Changes {
		e.Changes[i].Old, e.Changes[i].New = erase(change.Old), erase(change.New)
	}
	e.IsRevertible = e.IsRevertible && !found
	return found
}

// NewAddressPattern matches address, in any letter case, as a whole value or as an element of a list of recipients.
func NewAddressPattern(address string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)(^|[\s,，;；<}])` + quotePattern(address) + `($|[\s,，;；>{])`)
}

// NewContactPattern matches contact:NAME in a list of recipients and, if isWholeValueMatched, a value that is just the name.
func NewContactPattern(name string, isWholeValueMatched bool) *regexp.Regexp {
	prefix := `contact:`
	if isWholeValueMatched {
		prefix += `|^`
	}
	return regexp.MustCompile(`(` + prefix + `)` + quotePattern(name) + `(\s*(?:$|[\n,，;；{]))`)
}

func quotePattern(text string) string { return regexp.QuoteMeta(strings.ToValidUTF8(text, "\uFFFD")) }
