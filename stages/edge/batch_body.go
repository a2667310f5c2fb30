package edge

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"mime"
	"regexp"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/httpserver"
)

const (
	maxBatchItems          = 10_000
	maxIdempotencyKeyBytes = 1024

	ndjsonMediaType = "application/x-ndjson"
	jsonWhitespace  = " \t\r\n"
)

var (
	errTooManyItems = fmt.Errorf("the batch is over the limit of %d items: send it in several requests", maxBatchItems)
	errEmptyBatch   = errors.New("the body is empty: send a JSON array, or one item per line")

	// arrayStart distinguishes an array from a line of text such as "[ERROR] disk full".
	arrayStart = regexp.MustCompile(`^\s*\[\s*[{"]`)
	// indentedArrayLine finds a pretty-printed array after other text, such as a comment.
	indentedArrayLine = regexp.MustCompile(`\n\[[ \t\r]*\n[ \t]+[{"]`)
	// indentedObjectStart matches a pretty-printed object, whose lines are not items.
	indentedObjectStart = regexp.MustCompile(`^\s*\{[ \t\r]*\n[ \t]+"`)
)

// batchItem is one body of a batch, in UTF-8.
type batchItem struct {
	body           []byte
	contentType    string
	idempotencyKey string
	err            error // why it cannot be stored; a body that does not parse is stored, and fails in the parse stage
}

// parseBatch decodes the body of a batch request to source, and splits it into items.
func parseBatch(body []byte, contentType string, source *snapshot.Source) ([]batchItem, *httpserver.HTTPError) {
	mediaType, parameters, _ := mime.ParseMediaType(contentType) // a malformed header counts as absent
	charset, err := message.DetectCharset(body, parameters["charset"])
	if err != nil {
		return nil, newBadRequestError(err)
	}
	// Decode before splitting: in UTF-16 or GBK, a byte of a character can equal a newline or a backslash.
	text := (&message.Event{Payload: body, Charset: charset}).Text()
	acceptsText := source.ParseMode == catalog.ParseText || source.ParseMode == catalog.ParseRegex ||
		source.SenderPreset != nil && source.SenderPreset.PlainText

	bodies, err := splitBatch(text, mediaType == ndjsonMediaType, acceptsText)
	if errors.Is(err, errTooManyItems) {
		return nil, &httpserver.HTTPError{Status: fasthttp.StatusRequestEntityTooLarge, Code: "body too large", Message: err.Error()}
	} else if err != nil {
		return nil, newBadRequestError(err)
	}
	items := make([]batchItem, len(bodies))
	for i, itemBody := range bodies {
		items[i] = parseItem(itemBody, acceptsText)
		if charset != "" && items[i].err == nil { // the parse stage sees only the decoded text
			items[i].err = message.CheckDecoded(itemBody, charset)
		}
	}
	return items, nil
}

// splitBatch returns the elements of an array, the objects of a sequence, or else the lines of text.
// It detects the format from text, because most clients send one Content-Type for all three.
func splitBatch(text []byte, declaredNDJSON, acceptsText bool) ([][]byte, error) {
	trimmed := bytes.Trim(text, jsonWhitespace)
	firstLine, _, isMultiline := bytes.Cut(trimmed, []byte("\n"))
	var bodies [][]byte
	var err error
	var canSplitLines bool
	switch {
	case len(trimmed) == 0:
		return nil, errEmptyBatch
	case trimmed[0] == '{':
		bodies, err = splitObjects(text)
		canSplitLines = !indentedObjectStart.Match(trimmed)
	case trimmed[0] == '[' && (isMultiline || !declaredNDJSON):
		bodies, err = splitArray(text)
		canSplitLines = fields.CheckJSON(firstLine) == nil || acceptsText && !arrayStart.Match(trimmed) ||
			declaredNDJSON && len(bytes.TrimSpace(firstLine)) > len("[")
	case !acceptsText && indentedArrayLine.Match(trimmed):
		return nil, errors.New("the batch is not valid JSON: unexpected text before the array")
	default:
		return splitLines(text)
	}
	if err != nil && canSplitLines && !errors.Is(err, errTooManyItems) {
		return splitLines(text)
	}
	return bodies, err
}

func splitLines(text []byte) ([][]byte, error) {
	var bodies [][]byte
	for line := range bytes.Lines(text) {
		line = bytes.TrimPrefix(line, []byte("\uFEFF")) // concatenated files each have one
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if len(bodies) == maxBatchItems {
			return nil, errTooManyItems
		}
		bodies = append(bodies, bytes.TrimRight(line, "\r\n"))
	}
	return bodies, nil
}

// splitArray requires that text begins with "[", after any whitespace.
func splitArray(text []byte) ([][]byte, error) {
	r := newValueReader(text)
	_, _ = r.decoder.ReadToken() // "["
	for r.decoder.PeekKind() != ']' {
		if err := r.readValue(); err != nil {
			return nil, err
		}
	}
	_, _ = r.decoder.ReadToken() // "]"
	return r.values, r.checkEnd("unexpected text after the array")
}

// splitObjects reads objects with any whitespace between them: NDJSON, jq's output, or a file whose newlines curl -d removed.
func splitObjects(text []byte) ([][]byte, error) {
	r := newValueReader(text)
	for r.decoder.PeekKind() == '{' {
		if err := r.readValue(); err != nil {
			return nil, err
		}
	}
	return r.values, r.checkEnd("expected an object")
}

// valueReader collects JSON values as subslices of text.
type valueReader struct {
	text    []byte
	decoder *jsontext.Decoder
	values  [][]byte
}

func newValueReader(text []byte) *valueReader {
	// Invalid UTF-8 must fail only its own item, and a body that is posted alone may repeat a name.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return &valueReader{text: text, decoder: decoder}
}

func (r *valueReader) readValue() error {
	value, err := r.decoder.ReadValue()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return r.newSyntaxError(int(syntax.ByteOffset), syntax.Err)
	} else if err != nil {
		return r.newSyntaxError(len(r.text), io.ErrUnexpectedEOF)
	}
	if len(r.values) == maxBatchItems {
		return errTooManyItems
	}
	end := int(r.decoder.InputOffset())
	r.values = append(r.values, r.text[end-len(value):end])
	return nil
}

// checkEnd returns a syntax error with the given cause unless only whitespace remains.
func (r *valueReader) checkEnd(cause string) error {
	rest := bytes.TrimLeft(r.text[r.decoder.InputOffset():], jsonWhitespace)
	if len(rest) == 0 {
		return nil
	}
	return r.newSyntaxError(len(r.text)-len(rest), errors.New(cause))
}

func (r *valueReader) newSyntaxError(offset int, cause error) error {
	return fmt.Errorf("the batch is %w", fields.NewSyntaxError(r.text[:offset], cause))
}

// parseItem reads the idempotency key of an object, and unquotes a string if the source accepts text.
func parseItem(body []byte, acceptsText bool) batchItem {
	item := batchItem{body: body, contentType: "application/json"}
	isJSON := fields.CheckJSON(body) == nil
	switch kind := jsontext.Value(body).Kind(); {
	case isJSON && kind == '{':
		item.idempotencyKey, item.err = parseIdempotencyKey(body)
	case isJSON && kind == '"' && acceptsText:
		item.body, item.contentType = []byte(gjson.ParseBytes(body).Str), "text/plain"
	case !isJSON && acceptsText:
		item.contentType = "text/plain"
	}
	return item
}

func parseIdempotencyKey(object []byte) (string, error) {
	var key string
	switch value := gjson.GetBytes(object, "idempotency_key"); value.Type {
	case gjson.Null: // or absent
	case gjson.String:
		key = value.Str
	case gjson.Number:
		key = value.Raw // a float64 would round a 64-bit ID
	default:
		return "", errors.New("idempotency_key must be a string or a number")
	}
	if len(key) > maxIdempotencyKeyBytes {
		return "", fmt.Errorf("idempotency_key has %d bytes; the limit is %d", len(key), maxIdempotencyKeyBytes)
	}
	return key, nil
}

func newBadRequestError(cause error) *httpserver.HTTPError {
	return &httpserver.HTTPError{Status: fasthttp.StatusBadRequest, Code: "bad request", Message: cause.Error()}
}
