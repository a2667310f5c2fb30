package message

import (
	"bytes"
	"slices"
	"strings"
)

//msgp:tuple TextCopy
//msgp:ignore BodyEncoder BodyCache

// SharedBody is what the records of a broadcast have in common. It is stored once, and
// each of them holds only its differences: see [Content.BodyID]. It is immutable.
type SharedBody struct {
	ID          string       `msg:"i"` // begins like the ID of a record of the event
	Text        string       `msg:"x,omitempty"`
	Attachments []Attachment `msg:"a,omitempty"`
	Event       *Event       `msg:"e,omitempty"` // nil in the journal, which has the event separately
}

// TextCopy inserts the range [Start, End) of a shared body's text at the offset At of a packed text.
type TextCopy struct{ At, Start, End int }

// NewSharedBody returns a body with the text and the attachments of content.
func NewSharedBody(event *Event, content *Content) *SharedBody {
	parts := []string{content.Text}
	for _, file := range content.Attachments {
		parts = append(parts, string(file.Data))
	}
	return &SharedBody{ID: event.ID + "-" + Hash(parts...)[:12], Text: content.Text, Attachments: content.Attachments, Event: event}
}

// Unpack returns the content that a [BodyEncoder] of b has packed.
func (b *SharedBody) Unpack(packed Content) Content {
	size := len(packed.Text)
	for _, c := range packed.Copies {
		size += c.End - c.Start
	}
	var text strings.Builder
	text.Grow(size)
	offset := 0
	for _, c := range packed.Copies {
		text.WriteString(packed.Text[offset:c.At])
		text.WriteString(b.Text[c.Start:c.End])
		offset = c.At
	}
	text.WriteString(packed.Text[offset:])

	content := packed
	content.Text, content.BodyID, content.Copies, content.Attachments = text.String(), "", nil, slices.Clone(packed.Attachments)
	for i, file := range content.Attachments {
		if file.SharedNumber > 0 {
			content.Attachments[i] = Attachment{Name: file.Name, Data: b.Attachments[file.SharedNumber-1].Data}
		}
	}
	return content
}

// blockBytes is the size of the blocks by which a text is searched for parts of a body. A match of twice that size is always found.
const blockBytes = 32

// BodyEncoder packs contents against one body.
type BodyEncoder struct {
	Body          *SharedBody
	offsetByBlock map[string]int
}

// NewBodyEncoder indexes the text of body.
func NewBodyEncoder(body *SharedBody) *BodyEncoder {
	e := &BodyEncoder{Body: body, offsetByBlock: make(map[string]int, len(body.Text)/blockBytes)}
	for offset := len(body.Text)/blockBytes*blockBytes - blockBytes; offset >= 0; offset -= blockBytes { // the first occurrence wins
		e.offsetByBlock[body.Text[offset:offset+blockBytes]] = offset
	}
	return e
}

// Pack returns content without the text and the attachments that the body has.
func (e *BodyEncoder) Pack(content Content) Content {
	packed := content
	packed.BodyID, packed.Attachments = e.Body.ID, slices.Clone(content.Attachments)
	packed.Text, packed.Copies = e.packText(content.Text)
	for i, file := range packed.Attachments {
		index := slices.IndexFunc(e.Body.Attachments, func(shared Attachment) bool { return bytes.Equal(shared.Data, file.Data) })
		if index >= 0 {
			packed.Attachments[i] = Attachment{Name: file.Name, SharedNumber: index + 1}
		}
	}
	return packed
}

func (e *BodyEncoder) packText(text string) (string, []TextCopy) {
	var literals strings.Builder
	var copies []TextCopy
	shared, packedThrough := e.Body.Text, 0
	for offset := 0; offset+blockBytes <= len(text); offset++ {
		start, found := e.offsetByBlock[text[offset:offset+blockBytes]]
		if !found {
			continue
		}
		for offset > packedThrough && start > 0 && text[offset-1] == shared[start-1] {
			offset, start = offset-1, start-1
		}
		length := measureCommonPrefix(text[offset:], shared[start:])
		literals.WriteString(text[packedThrough:offset])
		copies = append(copies, TextCopy{At: literals.Len(), Start: start, End: start + length})
		packedThrough = offset + length
		offset = packedThrough - 1
	}
	literals.WriteString(text[packedThrough:])
	return literals.String(), copies
}

func measureCommonPrefix(a, b string) (length int) {
	limit := min(len(a), len(b))
	for length+blockBytes <= limit && a[length:length+blockBytes] == b[length:length+blockBytes] {
		length += blockBytes
	}
	for length < limit && a[length] == b[length] {
		length++
	}
	return length
}

// FullEvent returns the delivery's event with its payload, which is in Body if it has one.
func (d *Delivery) FullEvent() *Event {
	if d.Body != nil {
		return d.Body.Event
	}
	return &d.Event
}

// FullContent returns the delivery's message, unpacked if it has a Body.
func (d *Delivery) FullContent() Content {
	if d.Body != nil {
		return d.Body.Unpack(d.Record.Content)
	}
	return d.Record.Content
}

// BodyCache holds recently used bodies, up to a few MiB. The zero value is ready to use. It is not safe for concurrent use.
type BodyCache struct {
	byID       map[string]*SharedBody
	totalBytes int
}

const maxCachedBodyBytes = 8 << 20

// Get returns the body with the given ID, or nil.
func (c *BodyCache) Get(id string) *SharedBody { return c.byID[id] }

// Add adds body, after emptying a full cache.
func (c *BodyCache) Add(body *SharedBody) {
	if c.byID[body.ID] != nil {
		return
	}
	if c.byID == nil || c.totalBytes > maxCachedBodyBytes {
		c.byID, c.totalBytes = map[string]*SharedBody{}, 0
	}
	c.byID[body.ID] = body
	c.totalBytes += body.Msgsize()
}
