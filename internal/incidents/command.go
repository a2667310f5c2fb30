package incidents

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/platform/text"
)

// MaxCommentLength is the maximum length of a command's comment, in characters.
const MaxCommentLength = 1000

const maxActorLength = 200

// ErrPending means that a command is stored and will take effect, but that the incident stage has not applied it yet.
var ErrPending = errors.New("the command is stored, but no process with the match role has applied it yet")

// Command is an operator's action on an incident.
type Command struct {
	Action     message.IncidentAction // one of the commands of an operator
	IncidentID string
	Actor      string
	Comment    string
	// BeforeSubmit, if set, is called with the open incident before the command is stored. An error prevents that.
	BeforeSubmit func(*message.Incident) error
}

// Client reads incidents and sends commands to the incident stage. It needs no SQL, and is safe for concurrent use.
type Client struct {
	Reader
	Conn   *bus.Conn
	Inputs *bus.FrameStream[*message.IncidentInput]
}

// Submit stores a command, waits until it is applied, and returns the incident's new state. A command that changes nothing,
// such as a repeated one or any on a resolved incident, is no error. With [ErrPending], it returns the earlier state.
func (c *Client) Submit(ctx context.Context, command Command) (message.Incident, error) {
	if utf8.RuneCountInString(command.Comment) > MaxCommentLength {
		return message.Incident{}, errkind.Invalid(fielderror.Wrap("comment", fmt.Errorf("is longer than %d characters", MaxCommentLength)))
	}
	incident, err := c.GetIncident(ctx, command.IncidentID)
	if err != nil || incident.Status == message.Resolved {
		return incident, err
	}
	if command.BeforeSubmit != nil {
		if err := command.BeforeSubmit(&incident); err != nil {
			return incident, err
		}
	}
	if err := c.applyInput(ctx, NewCommandInput(command, time.Now())); err != nil {
		return incident, err
	}
	return c.GetIncident(ctx, command.IncidentID)
}

// applyInput stores input, and waits until the incident stage has applied it or returns [ErrPending].
func (c *Client) applyInput(ctx context.Context, input *message.IncidentInput) error {
	replies, err := c.Conn.NATS.SubscribeSync(c.Conn.NATS.NewInbox())
	if err != nil {
		return fmt.Errorf("subscribe to the command's reply: %w", err)
	}
	defer func() { _ = replies.Unsubscribe() }()

	input.Event.ReplyTo = replies.Subject
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	if err := c.Inputs.PublishItems(ctx, "", []*message.IncidentInput{input}); err != nil {
		return fmt.Errorf("store the command: %w", err)
	}
	if _, err := replies.NextMsgWithContext(ctx); err != nil {
		return ErrPending
	}
	return nil
}

// NewCommandInput returns the input of the incident stage for a command that is given at now.
func NewCommandInput(command Command, now time.Time) *message.IncidentInput {
	return &message.IncidentInput{
		Action: command.Action, IncidentID: command.IncidentID, Actor: text.TruncateRunes(command.Actor, maxActorLength), Comment: command.Comment,
		Event: message.Event{ID: message.NewEventID(now), Time: now, Source: message.BuiltinSource},
	}
}
