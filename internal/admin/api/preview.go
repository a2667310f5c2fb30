package api

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/file"
	"github.com/tidings/tidings/internal/message"
)

// PreviewRequest requests a dry run of a body, or of a stored event, against the current catalog.
type PreviewRequest struct {
	SourceName  string            `json:"source_name,omitempty"`
	Body        Body              `json:"body,omitempty"`
	Event       string            `json:"event,omitempty"` // equivalent to the event query parameter
	ContentType string            `json:"content_type,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`

	EventID string `json:"event_id,omitempty"` // a stored event; replaces all the fields above

	// Template overrides the saved template of the same name, or every template if none has that name.
	Template *catalog.Template `json:"template,omitempty"`
}

// Body is an event's body. In a request it is a JSON string, or any other JSON value, which is used verbatim.
type Body = file.Text

// Preview is the response of POST /preview.
type Preview struct {
	Error  string         `json:"error,omitempty"` // the parse error
	Events []PreviewEvent `json:"events"`          // one, unless the source splits its bodies
	More   int            `json:"more,omitempty"`  // number of split parts omitted
}

// PreviewEvent is the dry-run result of one event.
type PreviewEvent struct {
	Event  string          `json:"event"`
	Fields json.RawMessage `json:"fields,omitempty"`
	// Rules are the source's rules, with those whose event pattern and conditions match first.
	Rules []PreviewRule `json:"rules"`
	More  int           `json:"more,omitempty"` // number of rules omitted
	// Draft is the event rendered with the request's template, regardless of the rules.
	Draft *PreviewMessage `json:"draft,omitempty"`
}

// PreviewRule is one rule's decision.
type PreviewRule struct {
	RuleID int64  `json:"rule_id"`
	Rule   string `json:"rule"`
	// Status is pending if the rule would send, unmatched if it is disabled or its event
	// pattern does not match, and otherwise the status of the record that it would log.
	Status message.Status `json:"status"`
	Reason string         `json:"reason,omitempty"`
	Ref    string         `json:"ref,omitempty"`
	// Messages has one entry per channel and recipient. They are also rendered, with the
	// corresponding status, when deduplication, a cap or a silence would suppress them.
	Messages []PreviewMessage `json:"messages,omitempty"`
}

// PreviewMessage is the log record that one delivery would produce.
type PreviewMessage struct {
	Channel     string `json:"channel,omitempty"`
	ChannelType string `json:"channel_type,omitempty"`
	Template    string `json:"template,omitempty"`
	To          string `json:"to,omitempty"`
	Contact     string `json:"contact,omitempty"`

	Status    message.Status `json:"status"`
	Reason    string         `json:"reason,omitempty"` // the error, or the reason for a decision or a delay
	HeldUntil time.Time      `json:"held_until,omitzero"`

	Format  message.Format    `json:"format,omitempty"`
	Title   string            `json:"title,omitempty"`
	Content string            `json:"content,omitempty"`
	Link    string            `json:"link,omitempty"`
	Params  map[string]string `json:"params,omitempty"`

	Attachments []Attachment `json:"attachments,omitempty"`
	// Dialect is the text converted to the provider's markup and truncated to its size limit, if it has its own markup.
	Dialect string   `json:"dialect,omitempty"`
	Missing []string `json:"missing,omitempty"` // fields that the template reads but the event does not have
}

// Preview runs an event through the rules and templates. It sends nothing and updates no dedupe key or counter.
func (c *Client) Preview(ctx context.Context, request PreviewRequest) (Preview, error) {
	return c.call[Preview](ctx, http.MethodPost, "/preview", nil, request)
}
