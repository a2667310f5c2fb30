package parse

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// maxFormFields is the limit that net/url applies to URL-encoded forms.
const maxFormFields = 10_000

var errTooManyFields = fmt.Errorf("more than %d fields", maxFormFields)

// formStart distinguishes a form from invalid JSON or plain text, which curl also sends with the form Content-Type.
var formStart = regexp.MustCompile(`^\s*[^\s=&{}\["'<][^=&{}"\n]*=`)

// parseURLEncodedForm, like parseMultipartForm, returns values that are still in the body's charset.
func parseURLEncodedForm(b body) (url.Values, error) {
	query := bytes.TrimSpace(bytes.TrimPrefix(b.Payload, []byte("\uFEFF")))
	if bytes.Count(query, []byte("&")) >= maxFormFields {
		return nil, errTooManyFields
	}
	// In payload={"url":"https://a.example/?b=1&c=2"}, the JSON was not encoded.
	if name, value, _ := bytes.Cut(query, []byte("=")); !bytes.Contains(name, []byte("&")) && bytes.HasPrefix(value, []byte("{")) && fields.CheckJSON(value) == nil {
		return url.Values{unescapeFormText(string(name), b.Charset): {unescapeFormText(string(value), b.Charset)}}, nil
	}
	var pairs []string
	for pair := range strings.SplitSeq(string(query), "&") {
		// In "message=R&D is down", the text after the ampersand is no field.
		if last := len(pairs) - 1; last >= 0 && isTypedTextAfterAmpersand(pairs[last], pair) {
			pairs[last] += "&" + pair
		} else if pair != "" {
			pairs = append(pairs, pair)
		}
	}
	form := url.Values{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		form.Add(unescapeFormText(name, b.Charset), unescapeFormText(value, b.Charset))
	}
	return form, nil
}

// maxTypedTextBytes bounds the copying that joining at ampersands takes.
const maxTypedTextBytes = 4096

func isTypedTextAfterAmpersand(before, after string) bool {
	name, _, hasValue := strings.Cut(after, "=")
	return len(before) < maxTypedTextBytes && (strings.Contains(name, " ") && (!hasValue || name[0] == ' ') || !hasValue && strings.Contains(before, " "))
}

// literalPlus matches the values whose plus sign is never a space: a phone number, and a time with a UTC offset.
var literalPlus = regexp.MustCompile(`^\+\d{7,15}$|^\d{4}-\d\d-\d\dT[\d:.]+\+\d\d:?\d\d$`)

// unescapeFormText returns text as typed unless it is correctly encoded, since curl -d does not encode.
// An encoder leaves no space, so beside a space a plus sign stands for itself.
func unescapeFormText(text, charset string) string {
	isTyped := strings.Contains(text, " ") || literalPlus.MatchString(text)
	unescape := url.QueryUnescape
	if isTyped {
		unescape = url.PathUnescape
	}
	unescaped, err := unescape(text)
	if err != nil && !isTyped && strings.Contains(text, "%20") { // browsers and devices encode the spaces of "95% full" only
		unescaped, err = unescape(percentSequence.ReplaceAllStringFunc(text, escapeBarePercent))
	}
	if err != nil || isTyped && charset == "" && !utf8.ValidString(unescaped) {
		return text
	}
	return unescaped
}

var percentSequence = regexp.MustCompile(`%(?:[[:xdigit:]]{2})?`)

func escapeBarePercent(sequence string) string {
	if sequence == "%" {
		return "%25"
	}
	return sequence
}

func parseMultipartForm(b body) (url.Values, error) {
	form := url.Values{}
	reader := multipart.NewReader(bytes.NewReader(b.Payload), b.boundary)
	for range maxFormFields + 1 {
		part, err := reader.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF means that the form is truncated
			return form, nil
		} else if err != nil {
			return nil, err
		}
		value, err := io.ReadAll(part)
		if err != nil {
			return nil, err
		}
		if part.FileName() != "" { // only the name of a file becomes a field
			value = []byte(part.FileName())
		}
		form.Add(part.FormName(), string(value))
	}
	return nil, errTooManyFields
}

// readForm converts a form to fields; a repeated field becomes a list. If the preset names a FormField, its JSON is used instead.
func (b body) readForm(source *snapshot.Source, read func(body) (url.Values, error)) error {
	form, err := read(b)
	if err != nil {
		return fmt.Errorf("the body is not a valid form: %.200s", err.Error())
	}
	var decodeErr error
	decode := func(raw string) string {
		text := (&message.Event{Payload: []byte(raw), Charset: b.Charset}).Text()
		if decodeErr == nil {
			decodeErr = message.CheckDecoded(text, b.Charset)
		}
		return string(text)
	}

	if sender := source.SenderPreset; sender != nil && sender.FormField != "" && form.Has(sender.FormField) {
		json := []byte(decode(form.Get(sender.FormField)))
		if err := fields.CheckJSON(json); err != nil {
			return fmt.Errorf("the form's field %s is %w", sender.FormField, err)
		}
		if decodeErr == nil {
			b.Extracted = json
		}
		return decodeErr
	}
	members := make([]fields.Member, 0, len(form))
	for _, name := range slices.Sorted(maps.Keys(form)) {
		values := make([]any, len(form[name]))
		for i, value := range form[name] {
			values[i] = decode(value)
		}
		member := fields.Member{Key: decode(name), Value: values[0]}
		if len(values) > 1 {
			member.Value = fields.NewList(values)
		}
		members = append(members, member)
	}
	if decodeErr == nil {
		b.setExtracted(members)
	}
	return decodeErr
}
