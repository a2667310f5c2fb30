package channels

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/internal/message"
)

// NativeObject is the request body of a message with the format "native".
type NativeObject map[string]jsontext.Value

// IsNative reports whether the text of m is the provider's own request body.
func (m *Message) IsNative() bool { return m.Format == message.Native }

// HasNativeMember reports whether m is native, and its body has one of the named members. It is for providers that accept
// any body, and would show an empty notification for one that was written for another provider.
func (m *Message) HasNativeMember(names ...string) bool {
	return m.IsNative() && slices.ContainsFunc(names, func(name string) bool { return gjson.Get(m.Text, name).Exists() })
}

// DecodeNative returns the body of a native message, in which no event value can mention anyone. Values are also escaped
// for the markup that selectEscaper, which may be nil, reports for their string.
func (m *Message) DecodeNative(selectEscaper EscaperSelector) NativeObject {
	text := escapeNativeValues(m.Text, m.Spans, NativeString{Body: gjson.Parse(m.Text)}, selectEscaper)

	// Rendering has checked that the text is an object. Anything else gives an empty body, which the provider rejects.
	var object NativeObject
	if err := json.Unmarshal([]byte(text), &object, lenientJSON); err != nil || object == nil {
		return NativeObject{}
	}
	return object
}

var lenientJSON = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))

// Set adds or replaces a member. It also removes the members whose name differs only in case, because providers that
// are written in Go would read them instead.
func (o NativeObject) Set(name string, value any) {
	o.Delete(name)
	o[name] = EncodeJSON(value)
}

// SetDefault adds a member, unless the template has set it.
func (o NativeObject) SetDefault(name string, value any) {
	if o[name] == nil {
		o[name] = EncodeJSON(value)
	}
}

// Stringify replaces a member that is an object with a string that holds its JSON text.
func (o NativeObject) Stringify(name string) {
	if value := o[name]; value.Kind() == '{' {
		o[name] = EncodeJSON(string(value))
	}
}

// Delete removes the named members, in any case.
func (o NativeObject) Delete(names ...string) {
	for member := range o {
		for _, name := range names {
			if strings.EqualFold(member, name) {
				delete(o, member)
			}
		}
	}
}

// Encode returns o as compact JSON.
func (o NativeObject) Encode() []byte {
	encoded, _ := json.Marshal(o, lenientJSON) // every member is valid JSON
	return encoded
}
