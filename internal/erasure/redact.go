package erasure

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/tinylib/msgp/msgp"
)

// redactor overwrites addresses in text. It keeps the length, so that the spans of an event or a message stay valid.
type redactor struct {
	addresses [][]byte // in lower case
}

func (r *redactor) add(address string) {
	r.addresses = append(r.addresses, toLowerASCII([]byte(address)))
}

// toLowerASCII returns a copy of the same length, which [bytes.ToLower] does not guarantee.
func toLowerASCII(text []byte) []byte {
	lower := bytes.Clone(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] = c - 'A' + 'a'
		}
	}
	return lower
}

// document is an event, a record or a shared body.
type document[T any] interface {
	*T
	msgp.Marshaler
	msgp.Unmarshaler
}

// redactDocument returns a copy of stored with every string redacted, or nil if none contains an address.
func redactDocument[T any, P document[T]](r *redactor, stored P) P {
	if len(r.addresses) == 0 || stored == nil {
		return nil
	}
	data, _ := stored.MarshalMsg(nil) // it was decoded from this format
	lower := toLowerASCII(data)
	if !slices.ContainsFunc(r.addresses, func(address []byte) bool { return bytes.Contains(lower, address) }) || !r.redactStrings(data) {
		return nil
	}
	redacted := P(new(T))
	_, _ = redacted.UnmarshalMsg(data) // only the contents of strings have changed
	return redacted
}

// redactStrings redacts the strings and binary values of valid MessagePack data, and reports whether any changed.
func (r *redactor) redactStrings(data []byte) (changed bool) {
	for len(data) > 0 {
		var text []byte
		switch msgp.NextType(data) {
		case msgp.StrType:
			text, data, _ = msgp.ReadStringZC(data)
		case msgp.BinType:
			text, data, _ = msgp.ReadBytesZC(data)
		case msgp.MapType:
			_, data, _ = msgp.ReadMapHeaderBytes(data)
		case msgp.ArrayType:
			_, data, _ = msgp.ReadArrayHeaderBytes(data)
		default:
			data, _ = msgp.Skip(data)
		}
		changed = r.redactText(text) || changed
	}
	return changed
}

// redactText overwrites each whole occurrence of an address, and reports whether there was one.
func (r *redactor) redactText(text []byte) (changed bool) {
	lower := toLowerASCII(text)
	for _, address := range r.addresses {
		filler, isWhole := "*", isWholeMailAddress
		if !bytes.ContainsAny(address, "@%") {
			filler, isWhole = "9", isWholeNumber // in JSON it may be a number
		}
		for end := 0; ; {
			index := bytes.Index(lower[end:], address)
			if index < 0 {
				break
			}
			start := end + index
			if end = start + len(address); isWhole(lower[:start], lower[end:]) {
				copy(text[start:], bytes.Repeat([]byte(filler), len(address)))
				changed = true
			}
		}
	}
	return changed
}

// escapeSuffix matches an escape sequence of JSON or a URL, whose letters and digits are not part of what follows.
var escapeSuffix = regexp.MustCompile(`(?:\\[nrt]|\\u[0-9a-f]{4}|%[0-9a-f]{2})$`)

func endsWithEscape(text []byte) bool {
	const maxEscapeBytes = len(`\u003c`)
	return escapeSuffix.Match(text[max(0, len(text)-maxEscapeBytes):])
}

func isWholeNumber(before, after []byte) bool {
	if !endsWithEscape(before) {
		before = bytes.TrimSuffix(before, []byte("00")) // the international prefix
	}
	return (!isDigitAt(before, len(before)-1) || endsWithEscape(before)) && !isDigitAt(after, 0)
}

// isWholeMailAddress tells anna@example.com from joanna@example.com, jo.anna@example.com and anna@example.com.cn.
func isWholeMailAddress(before, after []byte) bool {
	before = bytes.TrimRight(before, "._-")
	after = bytes.TrimPrefix(bytes.TrimPrefix(after, []byte(".")), []byte("-"))
	return (!isAlphanumericAt(before, len(before)-1) || endsWithEscape(before)) && !isAlphanumericAt(after, 0)
}

func isDigitAt(text []byte, index int) bool {
	return index >= 0 && index < len(text) && '0' <= text[index] && text[index] <= '9'
}

func isAlphanumericAt(text []byte, index int) bool {
	return isDigitAt(text, index) || index >= 0 && index < len(text) && 'a' <= text[index] && text[index] <= 'z'
}
