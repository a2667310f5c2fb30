package template

import (
	"fmt"
	"regexp"
)

// Include is a {{template}} action that names another message template, and not a {{define}} block.
type Include struct {
	Field string // of the including template, such as content
	Name  string
}

// Library returns the message template with the given name, or nil.
type Library func(name string) *Message

// ListIncludes returns the includes of spec, or nil if spec is invalid.
func ListIncludes(spec Spec) []Include {
	m, err := CompileMessage(spec, nil)
	if err != nil {
		return nil
	}
	return m.includes
}

// Includes returns the includes of m. The caller must not modify them.
func (m *Message) Includes() []Include { return m.includes }

// WithLibrary returns a copy of m that resolves its includes, and theirs, in library each time it renders.
func (m *Message) WithLibrary(library Library) *Message {
	bound := *m
	bound.library = library
	return &bound
}

// includeScope is the source text that is being executed, and the chain of those that included it.
type includeScope struct {
	name     string // empty for the outermost
	line     *Line
	includer *includeScope
}

// includeTemplate writes the content of the named message template to the current output,
// so the format of the outermost template determines the escaping.
func (r *renderer) includeTemplate(name string, dot any) {
	var included *Message
	if r.library != nil {
		included = r.library(name)
	}
	if included == nil {
		abortf("%s", NewUnknownIncludeError(name))
	}
	r.chargeSteps(callSteps)
	if line := included.selectLines(r.locale).content; line.main == nil {
		r.chargeSteps(len(line.source) / bytesPerStep)
		r.out.writeMarkup(line.source)
	} else {
		r.callInScope(&includeScope{name: name, line: line, includer: r.scope}, line.main, dot)
	}
}

// callDefinition calls the outermost {{define}} block with the given name, so that a template overrides a layout's blocks.
// The current scope always has one.
func (r *renderer) callDefinition(name string, dot any) {
	owner := r.scope
	for scope := owner.includer; scope != nil; scope = scope.includer {
		if scope.line.definitions[name] != nil {
			owner = scope
		}
	}
	r.callInScope(owner, owner.line.definitions[name], dot)
}

func (r *renderer) callInScope(scope *includeScope, callee *compiledTemplate, dot any) {
	caller, position := r.scope, r.position
	if scope != caller {
		r.scope, r.position = scope, 0
	}
	r.callTemplate(callee, dot)
	r.scope, r.position = caller, position
}

var alertmanagerBuiltIn = regexp.MustCompile(`^__|^\w*\.?default\.|^ding\.link\.`)

// NewUnknownIncludeError returns the error for an include of a template that does not exist.
func NewUnknownIncludeError(name string) error {
	if alertmanagerBuiltIn.MatchString(name) {
		return fmt.Errorf(`there is no template named %q: paste its define block here, or write {{template "preset:alertmanager" .}} instead`, name)
	}
	return fmt.Errorf("there is no template named %q", name)
}
