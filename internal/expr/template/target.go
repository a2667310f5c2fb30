package template

import (
	"net/url"
	"strings"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

const formatTarget message.Format = "target" // of the path and query of a request

// RenderRequestTarget returns the path and query of a URL for an event. Every value is percent-encoded, so that it stays
// within one path segment or query parameter.
func (l *Line) RenderRequestTarget(set *fields.Set) (string, error) {
	r := newRenderer(set)
	defer r.release()
	return r.renderLine(l, formatTarget)
}

func escapeTargetValue(text string, isEncoded bool) string {
	if !isEncoded {
		text = url.QueryEscape(text)
	}
	return strings.ReplaceAll(text, "+", "%20") // in a path, + is not a space
}
