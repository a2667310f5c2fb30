package message

import "strings"

// Format is the language that a template's output is written in.
type Format string

// The formats of a template.
const (
	Markdown Format = "markdown"
	Plain    Format = "text"
	JSON     Format = "json"   // a webhook's whole body
	HTML     Format = "html"   // for mail
	Native   Format = "native" // a provider's own JSON request body
)

//msgp:tuple Span

// Span is the byte range [Start, End) of a text.
type Span struct{ Start, End int }

// Content is a rendered message, before any provider's dialect or limit applies.
type Content struct {
	Format Format `msg:"f,omitempty"`
	Text   string `msg:"x,omitempty"`
	// Spans are the parts of Text that came from the event, in order and not overlapping.
	// A dialect must show them as typed. JSON and HTML are escaped already and have none.
	Spans []Span `msg:"s,omitempty"`

	Title string `msg:"t,omitempty"` // one line of plain text, all of it untrusted
	// TitleFromText says that Title is the first line of Text, which must not be shown twice.
	TitleFromText bool `msg:"d,omitempty"`

	Link   string            `msg:"l,omitempty"`
	Params map[string]string `msg:"p,omitempty"`

	Attachments []Attachment `msg:"a,omitempty"`

	// BodyID is set while the content is packed: Text then lacks the Copies from that [SharedBody].
	BodyID string     `msg:"b,omitempty"`
	Copies []TextCopy `msg:"c,omitempty"`
}

// MaxAttachmentBytes limits the total size of the attachments that one template renders.
// Every NATS message that carries the Content must have room for them, beside the text and the event.
const MaxAttachmentBytes = 1 << 20

// Attachment is a file that is sent with a mail.
type Attachment struct {
	Name string `msg:"n"` // safe to use as a file name
	Data []byte `msg:"d"`
	// SharedNumber replaces Data in a packed content. It counts the attachments of the body from 1.
	SharedNumber int `msg:"s,omitempty"`
}

// IsEmpty reports whether there is nothing to send.
func (c *Content) IsEmpty() bool { return strings.TrimSpace(c.Text) == "" && len(c.Params) == 0 }
