package parse

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/catalog/preset"
	"github.com/tidings/tidings/internal/expr/fields"
)

func (b body) isBinaryCloudEvent() bool {
	return b.Headers["ce-type"] != "" && !strings.HasPrefix(b.mediaType, "application/cloudevents")
}

// readBinaryCloudEvent gives the event the fields that it would have in structured mode, so that
// one rule matches both modes. As with every preset, the body's own fields are also at the top level.
func (b body) readBinaryCloudEvent() error {
	if err := b.checkText(); err != nil {
		return err
	}
	var members []fields.Member
	for _, header := range slices.Sorted(maps.Keys(b.Headers)) {
		if name, isAttribute := strings.CutPrefix(header, "ce-"); isAttribute {
			value, err := url.PathUnescape(b.Headers[header])
			if err != nil { // many senders do not percent-encode
				value = b.Headers[header]
			}
			members = append(members, fields.Member{Key: name, Value: strings.ToValidUTF8(value, "\uFFFD")})
		}
	}
	var data any = string(b.text)
	if fields.CheckJSON(b.text) == nil {
		data = fields.Parse(string(b.text))
	}
	b.setExtracted(mergeMembers(append(members, fields.Member{Key: "data", Value: data}), data))
	return nil
}

// getCloudEventID returns the delivery ID of a structured-mode event.
func getCloudEventID(set *fields.Set) string {
	return preset.CloudEventID(fields.ToText(set.Lookup("source")), fields.ToText(set.Lookup("id")))
}
