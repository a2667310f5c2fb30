package channels

import (
	"context"
	"errors"
	"strings"

	"github.com/tidings/tidings/internal/platform/text"
)

// Size limits for the text that a sender returns.
const (
	maxResponseBytes = 2 << 10  // for a provider's response, and for a ResponseError
	maxErrorBytes    = 65 << 10 // for any other error, which may contain a subscriber's stack trace
)

// Open validates a channel's settings, fills omitted ones from the server's defaults, and constructs its notifier. A
// validation error is a [*fielderror.Error].
//
// The notifier's Send never panics, and its error is always a [*Failure]. The response and the error text are
// size-limited, valid UTF-8, and have the channel's secrets redacted.
func (t *Type) Open(config map[string]any, defaults Config) (*Notifier, error) {
	resolved, err := t.resolveConfig(config, defaults)
	if err != nil {
		return nil, err
	}
	notifier, err := t.New(resolved)
	if err != nil {
		return nil, err
	}
	if t.RecipientMode == Addressed {
		if notifier.Sender, err = newRecipientValidator(t, notifier); err != nil {
			return nil, err
		}
	}
	notifier.Sender = &degradingSender{sender: notifier.Sender, fits: notifier.Fits}
	notifier.Sender = &sanitizingSender{notifier.Sender, t.collectSecrets(resolved, notifier.Secrets)}
	return notifier, nil
}

// sanitizingSender wraps a provider's sender to implement the guarantees of [Type.Open].
type sanitizingSender struct {
	sender  Sender
	secrets secrets
}

func (s *sanitizingSender) Send(ctx context.Context, m *Message) (response string, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = Permanentf("the sender panicked: %v", cause)
		}
		response = s.sanitize(response, maxResponseBytes)
		if err != nil {
			err = s.sanitizeFailure(err)
		}
	}()
	return s.sender.Send(ctx, m)
}

func (s *sanitizingSender) sanitizeFailure(err error) *Failure {
	limit := maxErrorBytes
	if _, quotesResponse := errors.AsType[ResponseError](err); quotesResponse {
		limit = maxResponseBytes
	}
	clean := &Failure{Err: &sanitizedError{s.sanitize(err.Error(), limit), err}}
	if failure, ok := errors.AsType[*Failure](err); ok {
		clean.Class, clean.Wait = failure.Class, failure.Wait
	}
	return clean
}

// sanitize redacts before it truncates, so that truncation cannot leave a partial secret unredacted.
func (s *sanitizingSender) sanitize(value string, limit int) string {
	value = strings.ToValidUTF8(s.secrets.redact(value), "\uFFFD")
	if len(value) > limit {
		return strings.Clone(text.TruncateBytes(value, limit)) // copy, so that the full string can be garbage collected
	}
	return value
}

// sanitizedError supports errors.Is for its cause. It has no Unwrap, which would expose the unredacted text.
type sanitizedError struct {
	text  string
	cause error
}

func (e *sanitizedError) Error() string        { return e.text }
func (e *sanitizedError) Is(target error) bool { return errors.Is(e.cause, target) }
