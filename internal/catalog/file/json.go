package file

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/tidings/tidings/internal/platform/units"
	"github.com/tidings/tidings/internal/platform/yamlfile"
)

// maxJSONSize is the server's limit. Without it, YAML aliases could expand a small file without bound.
const maxJSONSize = 64 * units.MiB

var jsonLiteral = regexp.MustCompile(`^(true|false|-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?)$`)

// Unquoted returns the JSON value of unquoted text. It is a number or a boolean only if text is that JSON literal,
// so nothing is lost: 1.10 keeps its zero, and 007, 22:00 and no are strings.
func Unquoted(text string) any {
	if jsonLiteral.MatchString(text) {
		return json.RawMessage(text)
	}
	return text
}

// jsonWriter converts YAML nodes to JSON. It preserves key order, which matters in a test's body.
type jsonWriter struct {
	bytes.Buffer
	encoder *json.Encoder
}

func toJSON(node *yamlfile.Node) ([]byte, error) {
	w := new(jsonWriter)
	w.encoder = json.NewEncoder(w)
	w.encoder.SetEscapeHTML(false)
	err := w.writeNode(node, false)
	return w.Bytes(), err
}

// writeNode writes one value. untyped is true inside a condition's value, a test's body or a contact's attributes,
// where no field type will later convert True to a boolean.
func (w *jsonWriter) writeNode(node *yamlfile.Node, untyped bool) error {
	if w.Len() > int(maxJSONSize) {
		return yamlfile.Errorf(node.Line, "with its aliases, the catalog is larger than %v", maxJSONSize)
	}
	switch node = node.Unpack(); node.Kind {
	case yamlfile.Null:
		w.writeScalar(nil)
	case yamlfile.Scalar:
		switch lower := strings.ToLower(node.Text); {
		case !node.Plain:
			w.writeScalar(node.Text)
		case untyped && (lower == "true" || lower == "false"):
			w.writeScalar(Unquoted(lower))
		default:
			w.writeScalar(Unquoted(node.Text))
		}
	case yamlfile.List:
		return w.writeSequence('[', len(node.Items), ']', func(i int) error { return w.writeNode(node.Items[i], untyped) })
	case yamlfile.Map:
		return w.writeSequence('{', len(node.Fields), '}', func(i int) error {
			field := node.Fields[i]
			w.writeScalar(field.Key)
			w.WriteByte(':')
			return w.writeNode(field.Value, untyped || field.Key == "value" || field.Key == "body" || field.Key == "attributes")
		})
	}
	return nil
}

func (w *jsonWriter) writeSequence(open byte, count int, end byte, write func(i int) error) error {
	w.WriteByte(open)
	for i := range count {
		if i > 0 {
			w.WriteByte(',')
		}
		if err := write(i); err != nil {
			return err
		}
	}
	return w.WriteByte(end)
}

func (w *jsonWriter) writeScalar(value any) {
	_ = w.encoder.Encode(value) // encoding a scalar to a buffer cannot fail
	w.Truncate(w.Len() - len("\n"))
}
