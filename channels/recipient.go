package channels

import (
	"context"
	"fmt"
	"regexp"
	"strings"
)

// NewPatternValidator returns a [Type.Address] function that requires pattern. Its error includes description.
func NewPatternValidator(pattern, description string) func(string) (string, error) {
	valid := regexp.MustCompile("^(?:" + pattern + ")$")
	return func(to string) (string, error) {
		if !valid.MatchString(to) {
			return "", fmt.Errorf("%.80q is not %s", to, description)
		}
		return to, nil
	}
}

// NewPhoneValidator is like [NewPatternValidator], but first removes spaces, hyphens, dots and parentheses.
func NewPhoneValidator(pattern, description string) func(string) (string, error) {
	check, separators := NewPatternValidator(pattern, description), strings.NewReplacer(" ", "", "-", "", ".", "", "(", "", ")", "")
	return func(to string) (string, error) { return check(separators.Replace(to)) }
}

// recipientValidator wraps the sender of an Addressed type and passes it exactly one validated recipient.
type recipientValidator struct {
	sender            Sender
	normalize         func(string) (string, error)
	defaultRecipients []string
}

func newRecipientValidator(t *Type, notifier *Notifier) (Sender, error) {
	a := &recipientValidator{notifier.Sender, t.Address, notifier.Recipients}
	for _, to := range a.defaultRecipients {
		if _, err := a.validate(to); err != nil {
			return nil, FieldErrorf("to", "%w", err)
		}
	}
	return a, nil
}

func (a *recipientValidator) validate(to string) (string, error) {
	if to == "" {
		return "", nil // the channel's default recipient, which is a credential
	}
	return a.normalize(to)
}

func (a *recipientValidator) Send(ctx context.Context, m *Message) (string, error) {
	candidates := m.To
	if len(candidates) == 0 || candidates[0] == "" {
		candidates = a.defaultRecipients
	}
	if len(candidates) == 0 {
		return "", Permanentf("no recipient: neither the channel nor the rule specifies one")
	}
	to, err := a.validate(candidates[0])
	if err != nil {
		return "", Permanentf("%w", err)
	}
	addressed := *m
	addressed.To = []string{to}
	return a.sender.Send(ctx, &addressed)
}

// ConvertAddress returns the address at which a channel of type target reaches the same person as address does on t.
func (t *Type) ConvertAddress(address string, target *Type) (converted string, ok bool) {
	if t == target {
		return address, true
	}
	if t.ToE164 == nil || target.FromE164 == nil {
		return "", false
	}
	number, err := t.Address(address)
	if err != nil {
		return "", false
	}
	converted = target.FromE164(t.ToE164(number))
	return converted, converted != ""
}
