package parse

import (
	"bytes"
	"fmt"
	"mime"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// body is an event's payload, decoded according to its Content-Type. Its read methods set the event's fields.
type body struct {
	*message.Event
	mediaType string
	boundary  string
	text      []byte
}

func decodeBody(event *message.Event) (body, error) {
	b := body{Event: event, mediaType: event.ContentType}
	var declared string
	if b.mediaType != "application/json" { // fast path
		var parameters map[string]string
		b.mediaType, parameters, _ = mime.ParseMediaType(event.ContentType) // a malformed header counts as absent
		b.boundary, declared = parameters["boundary"], parameters["charset"]
	}
	charset, err := message.DetectCharset(event.Payload, declared)
	event.Charset = charset
	b.text = event.Text()
	return b, err
}

func (b body) checkText() error { return message.CheckDecoded(b.text, b.Charset) }

func (b body) isBlank() bool { return len(bytes.TrimSpace(b.text)) == 0 }

func (b body) setExtracted(members []fields.Member) {
	b.Extracted = fields.AppendJSON(make([]byte, 0, len(b.text)+64), fields.NewObject(members))
}

// readFields parses valid JSON regardless of the Content-Type, and otherwise a form.
func (b body) readFields(source *snapshot.Source) error {
	jsonErr := fields.CheckJSON(b.text)
	if jsonErr != nil && b.mediaType == "multipart/form-data" {
		return b.readForm(source, parseMultipartForm) // uploaded files may be binary
	}
	if err := b.checkText(); err != nil {
		return err
	}
	switch {
	case jsonErr == nil:
		b.FieldsAt.End = len(b.text)
		if acceptsEnvelopes(source) && !isPart(b.Event) {
			b.unwrapEnvelope()
		}
		return nil
	case source.SenderPreset != nil && source.SenderPreset.PlainText:
		return nil
	case b.mediaType == "application/x-www-form-urlencoded" && formStart.Match(b.text):
		return b.readForm(source, parseURLEncodedForm)
	}
	if isNDJSON, err := b.readJSONLines(); isNDJSON {
		return err
	}
	return fmt.Errorf("the body is %w", jsonErr)
}

// acceptsEnvelopes reports whether {"event":"…","data":{…}} is an envelope for source, and not ordinary fields.
func acceptsEnvelopes(source *snapshot.Source) bool {
	return source.SenderPreset == nil && source.EventPath == "" && source.EventHeader == ""
}

// unwrapEnvelope uses the data member of {"event":"…","data":{…}} as the event's fields.
func (b body) unwrapEnvelope() {
	text := msgp.UnsafeString(b.text)
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return
	}
	var nameAt, dataAt message.Span
	for key, span := range fields.ScanMembers(text) {
		switch key {
		case "event":
			nameAt = span
		case "data":
			dataAt = span
		}
	}
	name, isNamed := fields.Parse(text[nameAt.Start:nameAt.End]).(string)
	if !isNamed {
		return
	}
	if b.Name == "" {
		b.Name = strings.Clone(name) // a substring would retain the whole body
	}
	if strings.HasPrefix(text[dataAt.Start:dataAt.End], "{") {
		b.FieldsAt = dataAt
	}
}
