package catalog

import (
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/message"
)

// Kind is an object type, spelled as in the top-level keys of a catalog file.
type Kind string

// The kinds of object.
const (
	Sources            Kind = "sources"
	Templates          Kind = "templates"
	Channels           Kind = "channels"
	Schedules          Kind = "schedules"
	EscalationPolicies Kind = "escalation_policies"
	Heartbeats         Kind = "heartbeats"
	Rules              Kind = "rules"
	Silences           Kind = "silences"
)

// kindInfo is the registration of a kind.
type kindInfo struct {
	kind      Kind
	singular  string
	newObject func() Object // with its defaults
	// referrers are the kinds that have a field with the name of an object of this kind.
	referrers []Kind
	// textReferrers are the kinds that can have the name within a template's text, which a rename cannot update.
	textReferrers []Kind
}

// registry is in dependency order. Storage, the API's routes, apply and export derive from it.
var registry = []kindInfo{
	{
		kind: Sources, singular: "source", referrers: []Kind{Heartbeats, Rules, Silences},
		newObject: func() Object { return &Source{Status: Enabled, ParseMode: ParseJSON, DefaultEvent: "default"} },
	},
	{
		kind: Templates, singular: "template", referrers: []Kind{EscalationPolicies, Rules}, textReferrers: []Kind{Templates},
		newObject: func() Object { return &Template{Format: message.Markdown} },
	},
	{
		kind: Channels, singular: "channel", referrers: []Kind{Channels, EscalationPolicies, Rules, Silences},
		newObject: func() Object { return &Channel{Status: Enabled, Config: map[string]any{}} },
	},
	{
		kind: Schedules, singular: "schedule", textReferrers: []Kind{EscalationPolicies, Rules},
		newObject: func() Object { return &Schedule{Rotations: []Rotation{}} },
	},
	{
		kind: EscalationPolicies, singular: "escalation policy", referrers: []Kind{Rules},
		newObject: func() Object { return &EscalationPolicy{Steps: []EscalationStep{}} },
	},
	{
		kind: Heartbeats, singular: "heartbeat",
		newObject: func() Object { return &Heartbeat{Enabled: true} },
	},
	{
		kind: Rules, singular: "rule",
		newObject: func() Object { return &Rule{Enabled: true, Channels: []RuleChannel{}} },
	},
	{
		kind: Silences, singular: "silence",
		newObject: func() Object { return &Silence{} },
	},
}

// Kinds lists every kind in dependency order: a kind follows the kinds that it can reference.
var Kinds = listKinds()

func listKinds() (kinds []Kind) {
	for _, info := range registry {
		kinds = append(kinds, info.kind)
	}
	return kinds
}

// getInfo returns the registration of k. That of an unknown kind has only a name.
func (k Kind) getInfo() kindInfo {
	if index := slices.Index(Kinds, k); index >= 0 {
		return registry[index]
	}
	if k == APIKeys {
		return kindInfo{kind: k, singular: "API key", newObject: func() Object { return &APIKey{} }}
	}
	if k == Contacts {
		return kindInfo{kind: k, singular: "contact", newObject: func() Object { return nil }}
	}
	return kindInfo{kind: k, singular: string(k), newObject: func() Object { return nil }}
}

// New returns an object of the given kind with its defaults, or nil if the kind is unknown.
func New(kind Kind) Object { return kind.getInfo().newObject() }

// Singular returns the singular form of the kind, such as "channel".
func (k Kind) Singular() string { return k.getInfo().singular }

// Plural returns the plural form of the kind for use in messages, such as "escalation policies".
func (k Kind) Plural() string { return strings.ReplaceAll(string(k), "_", " ") }

// Path returns the API path of the kind's collection, such as /escalation-policies.
func (k Kind) Path() string { return "/" + strings.ReplaceAll(string(k), "_", "-") }

// ListReferrers returns the kinds that reference objects of kind k with a whole field, and those that do within a template's text.
func (k Kind) ListReferrers() (byField, byText []Kind) {
	info := k.getInfo()
	return slices.Clone(info.referrers), slices.Clone(info.textReferrers)
}
