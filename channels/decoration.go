package channels

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/internal/message"
)

// Decoration is a set of the parts of a message that a provider may reject, and without which the message is still useful.
type Decoration uint8

// The decorations, in the order in which they are omitted.
const (
	NativeBody    Decoration = 1 << iota // the body of a native template; its text is sent instead
	Links                                // link targets and images; their labels remain
	Markup                               // all formatting
	URLs                                 // URLs in the text; they are rewritten so that they are not recognized
	NamedMentions                        // the mentions that Message.Rejection names; they become text
	Mentions                             // all mentions; they become text
)

var decorationNames = map[Decoration]string{
	NativeBody: "the native body", Links: "links", Markup: "formatting", URLs: "working URLs",
	NamedMentions: "the rejected mentions", Mentions: "mentions",
}

// Has reports whether d contains any of other.
func (d Decoration) Has(other Decoration) bool { return d&other != 0 }

func (d Decoration) String() string {
	if d.Has(Mentions) {
		d &^= NamedMentions
	}
	var names []string
	for ; d != 0; d &= d - 1 {
		names = append(names, decorationNames[d&-d])
	}
	return strings.Join(names, " and ")
}

// maxInterruptedMessages bounds degradingSender.interrupted, which keeps the messages that another process finishes.
const maxInterruptedMessages = 1024

// degradingSender sends a message again without the decoration that the provider rejected.
type degradingSender struct {
	sender Sender
	fits   func(*Message) bool

	mu sync.Mutex
	// interrupted holds the rejections of the messages whose attempt the rate limit ended. Their next attempt continues from
	// there, because the rate limit may never allow two requests in a row.
	interrupted map[string][]error
}

func (s *degradingSender) saveRejections(m *Message, rejections []error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.interrupted == nil || len(s.interrupted) >= maxInterruptedMessages {
		s.interrupted = map[string][]error{}
	}
	s.interrupted[m.IdempotencyID()] = rejections
}

func (s *degradingSender) takeRejections(m *Message) []error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.interrupted) == 0 {
		return nil
	}
	rejections := s.interrupted[m.IdempotencyID()]
	delete(s.interrupted, m.IdempotencyID())
	return rejections
}

// degradeMessage returns m without the decoration that err rejects, or nil if that cannot help.
func (s *degradingSender) degradeMessage(m *Message, err error) *Message {
	decoration := m.selectRejectedDecoration(err)
	if decoration == 0 {
		return nil
	}
	degraded := m.omitDecoration(decoration, err.Error())
	if len(degraded.Merged) > 0 && !s.fits(degraded) {
		return nil // truncation would lose messages, so the send stage has to split the batch
	}
	return degraded
}

func (s *degradingSender) Send(ctx context.Context, original *Message) (response string, err error) {
	m, rejections := original, s.takeRejections(original)
	for _, rejection := range rejections {
		m = cmp.Or(s.degradeMessage(m, rejection), m)
	}
	request := func() { response, err = s.sender.Send(ctx, m) }
	request()
	for err != nil {
		degraded := s.degradeMessage(m, err)
		if degraded == nil {
			break
		}
		m, rejections = degraded, append(rejections, err)
		if m.LimitRequest == nil {
			request()
		} else if wait := m.LimitRequest(request); wait > 0 {
			s.saveRejections(original, rejections)
			return response, Throttledf(wait, "the rate limit delays sending it again without %s: %w", m.Omitted, err)
		}
	}
	switch {
	case m == original:
		return response, err
	case err != nil:
		return response, fmt.Errorf("sent again without %s: %w", m.Omitted, err)
	}
	return fmt.Sprintf("(sent again without %s, because the provider rejected the message) %s; the rejection was: %v", m.Omitted, response, rejections[0]), nil
}

// selectRejectedDecoration returns the next decoration to omit after err, or 0 if there is none.
func (m *Message) selectRejectedDecoration(err error) Decoration {
	failure, ok := errors.AsType[*Failure](err)
	switch {
	case !ok || failure.Rejected == 0:
		return 0
	case m.Format == message.Native:
		return NativeBody // no part of it can be removed safely
	}
	candidates := failure.Rejected &^ m.Omitted &^ NativeBody
	return candidates & -candidates
}

// omitDecoration returns a copy of m without decoration. Senders omit links and mentions themselves, by Message.Omitted.
func (m *Message) omitDecoration(decoration Decoration, rejection string) *Message {
	degraded := *m
	degraded.Omitted, degraded.Rejection = m.Omitted|decoration, m.Rejection+"\n"+rejection
	if decoration.Has(NativeBody | Markup | URLs) {
		degraded.Content = markup.ConvertToPlain(m.Content)
	}
	if decoration == URLs {
		degraded.Content = defangContent(degraded.Content)
	}
	degraded.Merged = slices.Clone(m.Merged)
	for i, merged := range m.Merged {
		degraded.Merged[i] = merged.omitDecoration(decoration, rejection)
	}
	return &degraded
}

// defangContent rewrites the URLs of plain text content, and moves its link into the text.
func defangContent(c message.Content) message.Content {
	c.Text, c.Title, c.Link = defangURLs(strings.TrimSpace(c.Text+"\n"+c.Link)), defangURLs(c.Title), ""
	c.Params = maps.Clone(c.Params)
	for name, value := range c.Params {
		c.Params[name] = defangURLs(value)
	}
	return c
}

var urlOrigin = regexp.MustCompile(`(?i)\bhttps?://[\w.-]*|\bwww\.[\w.-]+`)

// defangURLs turns https://a.example/x into a[.]example/x, which a person can still read.
func defangURLs(text string) string {
	return urlOrigin.ReplaceAllStringFunc(text, func(origin string) string {
		return strings.ReplaceAll(origin[strings.LastIndexByte(origin, '/')+1:], ".", "[.]")
	})
}
