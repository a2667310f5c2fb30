package catalog

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/message"
)

// Reference is a field of one object that contains the name of another.
type Reference struct {
	Kind  Kind
	Field string
	Name  *string // points into the object, so that a rename can update it, unless the name is within a template's text
}

// ListReferences returns the references from obj to stored objects, which excludes the built-in source and preset templates.
func ListReferences(obj Object) []Reference {
	var refs referenceList
	if referrer, ok := obj.(interface{ addReferences(*referenceList) }); ok {
		referrer.addReferences(&refs)
	}
	return refs
}

type referenceList []Reference

func (l *referenceList) add(kind Kind, name *string, field string, args ...any) {
	isBuiltin := kind == Sources && *name == message.BuiltinSource || kind == Templates && strings.HasPrefix(*name, PresetPrefix)
	if *name != "" && !isBuiltin {
		*l = append(*l, Reference{kind, fmt.Sprintf(field, args...), name})
	}
}

// addChannels adds the references of the list of channels at path.
func (l *referenceList) addChannels(channels []RuleChannel, path string) {
	for i := range channels {
		l.add(Channels, &channels[i].Name, "%s[%d]", path, i)
		l.add(Templates, &channels[i].TemplateName, "%s[%d].template_name", path, i)
		for _, name := range listScheduleNames(channels[i].To) {
			l.add(Schedules, &name, "%s[%d].to", path, i)
		}
	}
}

// RecipientSeparators are the characters that separate the recipients in a channel's "to".
const RecipientSeparators = ",，;；\n"

var (
	// branchAction matches the actions that select text and print none.
	branchAction = regexp.MustCompile(`(?s)\{\{-?\s*(if|else|end|with|range)\b.*?\}\}`)
	anyAction    = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
)

// listScheduleNames returns NAME of each schedule:NAME in the template to. It omits the names that the template computes.
func listScheduleNames(to string) (names []string) {
	const prefix, placeholder = "schedule:", "\x00"
	if !strings.Contains(to, prefix) {
		return nil
	}
	to = anyAction.ReplaceAllString(branchAction.ReplaceAllString(to, "\x01"), placeholder)
	for recipient := range strings.FieldsFuncSeq(to, func(r rune) bool { return strings.ContainsRune(RecipientSeparators, r) }) {
		// A name that is split by a branch, as in schedule:db-{{if .x}}a{{end}}, is computed too.
		branches := strings.FieldsFunc(recipient, func(r rune) bool { return r == '\x01' })
		var found []string
		for _, branch := range branches {
			name, hasPrefix := strings.CutPrefix(strings.TrimSpace(branch), prefix)
			if !hasPrefix && name != "" && !strings.Contains(name, ":") {
				found = nil
				break
			}
			if hasPrefix && !strings.Contains(name, placeholder) {
				found = append(found, strings.TrimSpace(name))
			}
		}
		names = append(names, found...)
	}
	return names
}

func (t *Template) addReferences(refs *referenceList) {
	for _, include := range template.ListIncludes(t.Spec()) {
		refs.add(Templates, &include.Name, "%s", include.Field)
	}
}

func (c *Channel) addReferences(refs *referenceList) { refs.add(Channels, &c.Fallback, "fallback") }

func (r *Rule) addReferences(refs *referenceList) {
	refs.add(Sources, &r.SourceName, "source_name")
	refs.add(Templates, &r.TemplateName, "template_name")
	refs.addChannels(r.Channels, "channels")
	if r.Digest != nil {
		refs.add(Templates, &r.Digest.TemplateName, "digest.template_name")
	}
	if r.Incident != nil {
		refs.add(EscalationPolicies, &r.Incident.EscalationPolicy, "incident.escalation_policy")
	}
}

func (s *Silence) addReferences(refs *referenceList) {
	refs.add(Sources, &s.SourceName, "source_name")
	for i := range s.Channels {
		refs.add(Channels, &s.Channels[i], "channels[%d]", i)
	}
}

func (p *EscalationPolicy) addReferences(refs *referenceList) {
	for i, step := range p.Steps {
		refs.addChannels(step.Channels, fmt.Sprintf("steps[%d].channels", i))
	}
}

func (h *Heartbeat) addReferences(refs *referenceList) {
	refs.add(Sources, &h.SourceName, "source_name")
}
