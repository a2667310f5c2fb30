package template

import (
	"encoding/base64"
	"html"
	"maps"
	"net/url"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// sprigHelperNames lists the sprig functions used unchanged. The others access the environment or the network, are
// nondeterministic, split UTF-8 sequences, or convert numbers to float64.
var sprigHelperNames = []string{
	"upper", "lower", "title", "trim", "trimAll", "trimPrefix", "trimSuffix", "hasPrefix", "hasSuffix",
	"snakecase", "camelcase", "kebabcase", "base", "dir", "ext", "sha1sum", "sha256sum",
}

// helpers are the functions that templates can call. bindHelper interprets their signatures.
var helpers = func() map[string]any {
	all := map[string]any{}
	sprigHelpers := sprig.GenericFuncMap()
	for _, name := range sprigHelperNames {
		all[name] = sprigHelpers[name]
	}
	for _, group := range []map[string]any{
		logicHelpers, textHelpers, encodingHelpers, collectionHelpers, numberHelpers, timeHelpers, alertmanagerHelpers, bridgeHelpers,
	} {
		maps.Copy(all, group)
	}
	return all
}()

var logicHelpers = map[string]any{
	"and": func(taggedValue, ...taggedValue) {}, // signatures only: see compileShortCircuit
	"or":  func(taggedValue, ...taggedValue) {},
	"not": func(value bool) bool { return !value },

	"eq": (*renderer).equalsAny,
	"ne": func(r *renderer, a, b any) bool { return !r.equalsAny(a, b) },
	"lt": func(r *renderer, a, b any) bool { order, ok := r.compareValues(a, b); return ok && order < 0 },
	"le": func(r *renderer, a, b any) bool { order, ok := r.compareValues(a, b); return ok && order <= 0 },
	"gt": func(r *renderer, a, b any) bool { order, ok := r.compareValues(a, b); return ok && order > 0 },
	"ge": func(r *renderer, a, b any) bool { order, ok := r.compareValues(a, b); return ok && order >= 0 },

	"empty":    func(value bool) bool { return !value },
	"default":  func(fallback, value taggedValue) any { return coalesce(value, fallback) },
	"coalesce": coalesce,
	"ternary": func(then, otherwise taggedValue, test bool) any {
		if test {
			return then
		}
		return otherwise
	},
	"kindIs": func(kind string, value any) bool { return getKind(value) == kind },
	"kindOf": getKind,
	"fail":   func(reason string) any { abortf("%s", abbreviateText(500, reason)); return nil },
}

var encodingHelpers = map[string]any{
	"raw":          func(text string) verbatim { return verbatim(text) },
	"toString":     func(text string) string { return text },
	"toJson":       (*renderer).toJSON,
	"toRawJson":    (*renderer).toJSON,
	"toPrettyJson": (*renderer).toPrettyJSON,
	"fromJson":     (*renderer).fromJSON,
	"quote":        func(r *renderer, text string) jsonText { return r.toJSON(text) },
	"urlquery":     func(text string) urlText { return urlText(url.QueryEscape(text)) },
	"url":          func(text string) string { return sanitizeLink(text, "") },
	"html":         (*renderer).escapeHTML,
	"js":           (*renderer).escapeJS,
	"b64enc":       func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) },
	"b64dec":       decodeBase64,
}

// escapeJS, like escapeHTML, does nothing in the format whose output is already escaped.
func (r *renderer) escapeJS(text string) string {
	if r.out.format == message.JSON {
		return text
	}
	return template.JSEscapeString(text)
}

func (r *renderer) escapeHTML(value taggedValue) string {
	if _, isMarkdown := value.(markdownText); isMarkdown || r.out.format == message.HTML || r.out.format == message.Markdown {
		return r.toText(value)
	}
	return html.EscapeString(r.toText(value))
}

// equalsAny reports whether a equals b or any element of more.
func (r *renderer) equalsAny(a, b any, more ...any) bool {
	r.chargeSteps((fields.EstimateSize(a) + fields.EstimateSize(b)) / bytesPerStep)
	if fields.Equal(a, b) {
		return true
	}
	for _, other := range more {
		if r.equalsAny(a, other) {
			return true
		}
	}
	return false
}

// compareValues orders numbers and times as conditions do, and other strings bytewise. ok is false for any other pair.
func (r *renderer) compareValues(a, b any) (order int, ok bool) {
	r.chargeSteps(callSteps + (fields.EstimateSize(a)+fields.EstimateSize(b))/bytesPerStep)
	if order, ok := fields.Compare(a, b, r.sourceZone); ok {
		return order, true
	}
	x, xIsText := a.(string)
	y, yIsText := b.(string)
	return strings.Compare(x, y), xIsText && yIsText
}

func coalesce(values ...taggedValue) any {
	for i, value := range values {
		if !isBlank(value) || i == len(values)-1 {
			return value
		}
	}
	return nil
}

func getKind(value any) string {
	switch value.(type) {
	case nil:
		return "invalid"
	case bool:
		return "bool"
	case fields.Number:
		return "number"
	case *fields.List:
		return "slice"
	case *fields.Object:
		return "map"
	default:
		return "string"
	}
}
