package template

import (
	"slices"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// formatList is the format of a list of recipients. In it, raw does not turn a value into the template's own text.
const formatList message.Format = "list"

// RenderList is [Line.Render] for a list of recipients. It also returns the spans that are not the template's own text.
func (l *Line) RenderList(set *fields.Set) (string, []message.Span, error) {
	if l.main == nil {
		return l.source, nil, nil
	}
	r := newRenderer(set)
	defer r.release()
	list, err := r.renderLine(l, formatList)
	return list, slices.Clone(r.out.spans), err
}
