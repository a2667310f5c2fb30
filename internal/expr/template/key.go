package template

import (
	"slices"
	"strings"
	"text/template/parse"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// RenderKey returns the trimmed text of a template that groups events. It differs from [Line.Render] in two cases,
// in which unrelated events would share a key. A template without actions that names a field of the event yields
// that field. A template whose fields are all missing or empty yields "", not its separators.
func (l *Line) RenderKey(set *fields.Set) (string, error) {
	if l.main == nil {
		key := strings.TrimSpace(l.source)
		if value := set.Lookup(strings.TrimPrefix(key, ".")); value != nil {
			key = strings.TrimSpace(fields.ToText(value))
		}
		return key, nil
	}
	r := newRenderer(set)
	defer r.release()
	key, err := r.renderLine(l, message.Plain)
	if r.blankActionCount > 0 && r.valueActionCount == 0 {
		return "", err
	}
	return strings.TrimSpace(key), err
}

// PrintsField reports whether l, which may be nil, always prints the field at path unchanged.
func (l *Line) PrintsField(path string) bool {
	if l == nil || l.main == nil {
		return false
	}
	tree := parse.New("")
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(l.source, "", "", map[string]*parse.Tree{}); err != nil {
		return false
	}
	return slices.ContainsFunc(tree.Root.Nodes, func(node parse.Node) bool { return node.String() == "{{."+path+"}}" })
}

// keyUsage counts what a rendering took from the event.
type keyUsage struct {
	missingFieldCount, presentFieldCount int
	blankActionCount, valueActionCount   int
}

// countField counts the result of a field lookup.
func (u *keyUsage) countField(value any) {
	if value == nil || value == "" {
		u.missingFieldCount++
	} else {
		u.presentFieldCount++
	}
}

// countOutput counts the value that an action prints. before is the usage at the start of the action.
// A formatting action adds separators of its own, so it is blank if all its fields are.
func (u *keyUsage) countOutput(value any, isFormatting bool, before keyUsage) {
	lacksAllFields := u.missingFieldCount > before.missingFieldCount && u.presentFieldCount == before.presentFieldCount
	if value = unwrapValue(value); value == nil || value == "" || isFormatting && lacksAllFields {
		u.blankActionCount++
	} else {
		u.valueActionCount++
	}
}

// countTest counts the value that an if or with action tests. An else branch handles a missing field explicitly.
func (u *keyUsage) countTest(value any, isTrue, hasElse bool) {
	switch {
	case isTrue:
		u.valueActionCount++
	case value == nil && !hasElse:
		u.blankActionCount++
	}
}

// isFormatting reports whether pipe starts with print, printf or println.
func isFormatting(pipe *parse.PipeNode) bool {
	helper, ok := pipe.Cmds[0].Args[0].(*parse.IdentifierNode)
	return ok && strings.HasPrefix(helper.Ident, "print")
}
