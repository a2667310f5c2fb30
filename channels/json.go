package channels

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/tidings/tidings/internal/expr/fields"
)

// EncodeJSON encodes a request body without HTML escaping, which would use six bytes of a provider's size limit for each
// <, > and &. It panics if v cannot be encoded.
func EncodeJSON(v any) []byte {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(body.Bytes(), []byte("\n"))
}

// AppendJSONFields appends the payload for webhooks and NATS subscribers to dst, as JSON object members without the
// enclosing braces, so that the caller can append more.
func AppendJSONFields(dst []byte, m *Message) []byte {
	dst = appendString(append(dst, `"id":`...), m.ID)
	dst = appendString(append(dst, `,"event_id":`...), m.Event.ID)
	dst = appendString(append(dst, `,"source":`...), m.Event.Source)
	dst = appendString(append(dst, `,"event":`...), m.Event.Name)
	dst = appendString(append(dst, `,"title":`...), m.Title)
	dst = appendString(append(dst, `,"content":`...), m.Text)
	if m.Link != "" {
		dst = appendString(append(dst, `,"link":`...), m.Link)
	}
	if incident := m.Event.Incident; incident != nil {
		dst = appendString(append(dst, `,"incident":{"id":`...), incident.ID)
		dst = appendString(append(dst, `,"status":`...), string(incident.Status))
		dst = append(appendString(append(dst, `,"url":`...), incident.URL), '}')
	}
	dst = append(dst, `,"data":`...)
	if data := m.Event.Fields(); len(data) > 0 {
		return append(dst, data...)
	}
	return append(dst, "{}"...)
}

func appendString(dst []byte, text string) []byte {
	return append(fields.AppendEscaped(append(dst, '"'), strings.ToValidUTF8(text, "\uFFFD")), '"')
}
