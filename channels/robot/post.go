package robot

import (
	"slices"
	"strings"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/internal/message"
)

// Post is the content of one request: a message and the messages merged with it.
type Post struct {
	Messages []*channels.Message
	Mentions // of all Messages
	// Recipient is the user who gets a direct message. It is empty for a group.
	Recipient string
	// Truncated reports whether the last call of Render truncated the text.
	Truncated bool

	text                string   // the result of the last Render
	isEmpty             bool     // the last Render produced no text except the footer
	mentionLimitReached bool     // recipients beyond maxMentions were dropped
	demotedMentions     []string // the users who are named as text, because the provider rejected their mentions
	invalidMentions     []string // the first recipients that are not valid user IDs
}

func (r *Robot) newPost(m *channels.Message) *Post {
	p := &Post{Messages: append([]*channels.Message{m}, m.Merged...)}
	if r.isDirect {
		p.Recipient = strings.Join(m.To, "") // one element, or none in a preview
		return p
	}
	for _, m := range p.Messages {
		if len(m.To) == 0 {
			p.addMentions(r.defaultMentions)
		}
		for _, recipient := range m.To {
			p.addRecipient(r, recipient)
		}
	}
	if m.Omitted.Has(channels.NamedMentions | channels.Mentions) {
		p.demoteMentions()
	}
	return p
}

// IsPlain reports whether every message has the format "text".
func (p *Post) IsPlain() bool {
	return !slices.ContainsFunc(p.Messages, func(m *channels.Message) bool { return m.Format != message.Plain })
}

// Render returns the messages in dialect followed by footer, together within limit. The footer must already be in the
// dialect, and is never truncated.
func (p *Post) Render(dialect *markup.Dialect, limit markup.Limit, footer string) string {
	omitted := p.Messages[0].Omitted
	if omitted.Has(channels.Links) {
		dialect = dialect.WithoutLinks()
	}
	if omitted.Has(channels.NamedMentions | channels.Mentions) {
		dialect = dialect.WithoutMentions(p.isMentionRejected)
	}
	if len(p.demotedMentions) > 0 {
		names, _ := dialect.Render(markup.ScopeText, markup.Limit{}, message.Content{Format: message.Plain, Text: "@" + strings.Join(p.demotedMentions, " @")})
		footer = strings.TrimSpace(footer + " " + names)
	}
	if footer != "" {
		footer = "\n\n" + footer
		limit.Max -= limit.Unit.Len(footer)
	}
	contents := make([]message.Content, len(p.Messages))
	for i, m := range p.Messages {
		contents[i] = m.Content
	}
	text, complete := dialect.Render(markup.ScopeFull, limit, contents...)
	p.text, p.Truncated, p.isEmpty = text+footer, !complete, text == ""
	return p.text
}

// RemainingLimit returns the limit for a text field to be added to body, given a maximum request of size bytes.
func RemainingLimit(size int, body any) markup.Limit {
	return markup.Limit{Max: size - len(channels.EncodeJSON(body)), Unit: markup.JSONBytes}
}
