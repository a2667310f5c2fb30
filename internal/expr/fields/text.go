package fields

import (
	"fmt"
	"strconv"
	"time"
)

// ToText formats value: "" for nil, a number in its original form, objects and lists as JSON.
func ToText(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return value
	case Number:
		return string(value)
	case time.Time:
		return value.Format(time.RFC3339Nano)
	case *Object, *List:
		return string(AppendJSON(nil, value))
	default:
		return fmt.Sprint(value)
	}
}

// ToScalarText is [ToText] for scalars. It returns "" for an object or a list.
func ToScalarText(value any) string {
	switch value.(type) {
	case *Object, *List:
		return ""
	default:
		return ToText(value)
	}
}

// AppendJSON appends a value as compact JSON.
func AppendJSON(json []byte, value any) []byte {
	switch value := value.(type) {
	case nil:
		return append(json, "null"...)
	case bool:
		return strconv.AppendBool(json, value)
	case Number:
		return append(json, value...)
	case *List:
		json = append(json, '[')
		for i, item := range value.Items() {
			if i > 0 {
				json = append(json, ',')
			}
			json = AppendJSON(json, item)
		}
		return append(json, ']')
	case *Object:
		json = append(json, '{')
		for i, member := range value.Members() {
			if i > 0 {
				json = append(json, ',')
			}
			json = append(AppendEscaped(append(json, '"'), member.Key), '"', ':')
			json = AppendJSON(json, member.Value)
		}
		return append(json, '}')
	default:
		return append(AppendEscaped(append(json, '"'), ToText(value)), '"')
	}
}

// AppendEscaped appends text as the contents of a JSON string. It escapes only what JSON requires, because the result
// is displayed to users and counts against providers' byte limits.
func AppendEscaped(json []byte, text string) []byte {
	copied := 0
	for i, c := range []byte(text) {
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		json, copied = append(json, text[copied:i]...), i+1
		switch c {
		case '"', '\\':
			json = append(json, '\\', c)
		case '\n':
			json = append(json, `\n`...)
		case '\t':
			json = append(json, `\t`...)
		default:
			json = fmt.Appendf(json, `\u%04x`, c)
		}
	}
	return append(json, text[copied:]...)
}
