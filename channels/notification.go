package channels

import (
	"cmp"
	"strings"

	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/internal/platform/text"
)

// maxPushTitleRunes is the maximum length of a push notification's title.
const maxPushTitleRunes = 200

// Notification is the plain text content of a push notification.
type Notification struct {
	Title, Body string
	Truncated   bool
}

// RenderNotification renders the title and the body so that their combined size is within limit. It omits the title if
// the body would be empty, or if the title is only a truncated prefix of the body.
func (m *Message) RenderNotification(limit markup.Limit) Notification {
	title := text.TruncateRunes(m.Title, maxPushTitleRunes)
	rest := markup.Limit{Max: limit.Max - limit.Unit.Len(title), Unit: limit.Unit}
	body, complete := markup.Plain.Render(markup.ScopeBody, rest, m.Content)
	titlePrefix, titleTruncated := strings.CutSuffix(title, text.Ellipsis)
	if body != "" && (!m.TitleFromText || !titleTruncated || !strings.HasPrefix(body, titlePrefix)) {
		return Notification{title, body, !complete}
	}
	body, complete = markup.Plain.Render(markup.ScopeText, limit, m.Content)
	return Notification{"", cmp.Or(body, title), !complete}
}

func (n Notification) String() string { return strings.TrimPrefix(n.Title+"\n"+n.Body, "\n") }

// AddTruncationNote prefixes a provider's response with a note if the text was truncated.
func AddTruncationNote(response string, truncated bool) string {
	if truncated {
		return "(text truncated to the provider's size limit) " + response
	}
	return response
}
