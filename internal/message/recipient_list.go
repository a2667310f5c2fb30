package message

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"iter"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"
)

//msgp:ignore RecipientKind ListedRecipient recipientParser

// RecipientKind says what an entry of a recipient list names. Its value is the entry's prefix.
type RecipientKind string

// The kinds of entries in a recipient list.
const (
	AddressKind  RecipientKind = ""
	ContactKind  RecipientKind = "contact:"
	TagKind      RecipientKind = "tag:"
	ScheduleKind RecipientKind = "schedule:"
)

// ReferenceKinds are the kinds that refer to contacts.
var ReferenceKinds = []RecipientKind{ContactKind, TagKind, ScheduleKind}

// ListedRecipient is one entry of a recipient list.
type ListedRecipient struct {
	Kind RecipientKind
	Name string // the address, or the name after the prefix
}

func (r ListedRecipient) String() string { return string(r.Kind) + r.Name }

const recipientSeparators = ",，;；\n"

// ParseRecipients yields the entries of a JSON array, or of a list that is separated by commas, semicolons,
// their Chinese forms or line breaks. The quoted name of a mail address may contain separators.
//
// eventSpans are the parts of list that came from the event. Event data cannot form a reference: a prefix
// counts only outside these spans, and a separator inside one does not end a reference's name.
func ParseRecipients(list string, eventSpans []Span) iter.Seq[ListedRecipient] {
	return func(yield func(ListedRecipient) bool) {
		p := recipientParser{list: list, eventSpans: eventSpans}
		start, end := len(list)-len(strings.TrimLeftFunc(list, unicode.IsSpace)), len(strings.TrimRightFunc(list, unicode.IsSpace))
		if start < end && list[start] == '[' && list[end-1] == ']' {
			if span, isEventData := p.findSpan(start); isEventData && span.End >= end {
				list = joinJSONArray(list[start:end])
				p, start, end = recipientParser{list: list, eventSpans: []Span{{End: len(list)}}}, 0, len(list)
			}
			if start < end && list[start] == '[' && list[end-1] == ']' {
				p.list, p.isArray, start = list[:end-1], true, start+1
			}
		}
		for start < len(p.list) {
			var entry ListedRecipient
			entry, start = p.parseEntry(start)
			if entry.Name != "" && !yield(entry) {
				return
			}
		}
	}
}

// SplitAddresses returns the entries of a list that has no references, such as [LogRecord.To].
func SplitAddresses(list string) (addresses []string) {
	for entry := range ParseRecipients(list, []Span{{End: len(list)}}) {
		addresses = append(addresses, entry.Name)
	}
	return addresses
}

// joinJSONArray returns the decoded elements of a JSON array, one per line. It returns any other text unchanged.
func joinJSONArray(array string) string {
	var elements []jsontext.Value
	if json.Unmarshal([]byte(array), &elements) != nil {
		return array
	}
	var list strings.Builder
	for _, element := range elements {
		var text string // stays empty for null
		if json.Unmarshal(element, &text) != nil {
			text = string(element)
		}
		list.WriteString(text + "\n")
	}
	return list.String()
}

type recipientParser struct {
	list       string
	eventSpans []Span
	isArray    bool // its elements may be quoted
}

// parseEntry returns the entry that begins at start, and the offset of the next one.
func (p *recipientParser) parseEntry(start int) (entry ListedRecipient, next int) {
	start = len(p.list) - len(strings.TrimLeftFunc(p.list[start:], p.isPadding))
	for _, kind := range ReferenceKinds {
		if strings.HasPrefix(p.list[start:], string(kind)) && p.isTemplateText(start, start+len(kind)) {
			entry.Kind, start = kind, start+len(kind)
			break
		}
	}
	end := start
	if entry.Kind == AddressKind {
		end = p.skipQuotedName(start)
	}
	for next = end; end < len(p.list); end = next {
		r, size := utf8.DecodeRuneInString(p.list[end:])
		next = end + size
		if strings.ContainsRune(recipientSeparators, r) && (entry.Kind == AddressKind || p.isTemplateText(end, next)) {
			break
		}
	}
	entry.Name = strings.TrimFunc(p.list[start:end], p.isPadding)
	return entry, next
}

func (p *recipientParser) isPadding(r rune) bool { return unicode.IsSpace(r) || p.isArray && r == '"' }

// skipQuotedName returns the offset after the quoted display name or local part at start, or start if there is none.
// A quote from the event must be closed by the same value, or it could hide the entries that follow.
func (p *recipientParser) skipQuotedName(start int) int {
	if !strings.HasPrefix(p.list[start:], `"`) {
		return start
	}
	limit := len(p.list)
	span, isEventData := p.findSpan(start)
	if isEventData {
		limit = min(limit, span.End)
	}
	for i := start + 1; i < limit; i++ {
		switch {
		case !isEventData && !p.isTemplateText(i, i+1):
		case p.list[i] == '\\':
			i++
		case p.list[i] == '"':
			if rest := p.list[i+1:]; strings.HasPrefix(rest, "@") || strings.HasPrefix(strings.TrimLeft(rest, " \t"), "<") {
				return i + 1
			}
			return start
		}
	}
	return start
}

// findSpan returns the first span that ends after offset, and whether it contains offset.
func (p *recipientParser) findSpan(offset int) (span Span, containsOffset bool) {
	index := sort.Search(len(p.eventSpans), func(i int) bool { return p.eventSpans[i].End > offset })
	if index == len(p.eventSpans) {
		return Span{Start: len(p.list), End: len(p.list)}, false
	}
	return p.eventSpans[index], p.eventSpans[index].Start <= offset
}

// isTemplateText reports whether no span overlaps the range from start to end.
func (p *recipientParser) isTemplateText(start, end int) bool {
	span, _ := p.findSpan(start)
	return span.Start >= end
}
