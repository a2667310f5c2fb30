package snapshot

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// HasReferences reports whether c.To can name contacts, tags or schedules.
func (c *RuleChannel) HasReferences() bool {
	return c.To != nil && slices.ContainsFunc(message.ReferenceKinds, func(kind message.RecipientKind) bool {
		return strings.Contains(c.To.Source(), string(kind))
	})
}

// FindChannel returns the rule's entry for the named channel, or nil.
func (r *Rule) FindChannel(name string) *RuleChannel {
	for i := range r.Channels {
		if r.Channels[i].Name == name {
			return &r.Channels[i]
		}
	}
	return nil
}

// RenderContactName returns the name of the contact that an event is about. r.Contact must not be nil.
func (r *Rule) RenderContactName(set *fields.Set) (string, error) {
	name, err := r.Contact.Render(set)
	return strings.TrimSpace(name), err
}

// NewOverride returns the [message.Target.Override] of an escalation step's channel.
func (c *RuleChannel) NewOverride(priority message.Priority) *message.RouteOverride {
	return &message.RouteOverride{To: c.To.Source(), Template: c.Template, Priority: priority}
}

// CompileOverride returns the entry that takes the place of the rule's own for a target with an override.
func (s *Snapshot) CompileOverride(rule *Rule, channel *Channel, override *message.RouteOverride) (*RuleChannel, error) {
	entry := &RuleChannel{Name: channel.Name, Enabled: true, Template: cmp.Or(override.Template, rule.Template)}
	if own := rule.FindChannel(channel.Name); own != nil {
		entry.Template = cmp.Or(override.Template, own.Template)
	} else if len(rule.Channels) > 0 {
		entry.Template = cmp.Or(entry.Template, rule.Channels[0].Template) // the rule may have only per-channel templates
	}
	var err error
	entry.To, err = compileLine("to", override.To, s.Env.Zone)
	return entry, err
}
