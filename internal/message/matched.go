package message

import (
	"slices"
	"time"
)

// MatchedEvent is an event with the decisions of its rules.
type MatchedEvent struct {
	Event   Event    `msg:"e"`
	Targets []Target `msg:"t"`
	// Decisions are the records of the rules and channels that do not send, and Result is their combined outcome.
	Decisions []LogRecord  `msg:"d,omitempty"`
	Result    IngestResult `msg:"v"`
	// IdempotencyKey is the stored key of the event's idempotency key. It is released if nothing is delivered.
	IdempotencyKey string `msg:"c,omitempty"`
	// RecoveredKeys are the dedupe keys whose scheduled deliveries the event cancels, of rules that give it no target.
	RecoveredKeys      []string            `msg:"k,omitempty"`
	DelayCancellations []DelayCancellation `msg:"l,omitempty"`
	// Alerts go to the incident stage, and are not stored with the rest.
	Alerts []AlertUpdate `msg:"-"`
}

// Origin returns the matched event.
func (m *MatchedEvent) Origin() *Event { return &m.Event }

// FindUnusedKeys returns the releases of the dedupe and idempotency keys that led to none of deliveries.
func (m *MatchedEvent) FindUnusedKeys(deliveries []*Delivery) (releases []*DedupeKeyRelease) {
	for i, target := range m.Targets {
		isFirstOfRule := i == 0 || m.Targets[i-1].DedupeKey != target.DedupeKey
		if target.DedupeKey != "" && isFirstOfRule &&
			!slices.ContainsFunc(deliveries, func(d *Delivery) bool { return d.DedupeKey == target.DedupeKey }) {
			releases = append(releases, &DedupeKeyRelease{Key: target.DedupeKey, EventID: m.Event.ID, ReopensAlarm: target.ClosesAlarm})
		}
	}
	if m.IdempotencyKey != "" && len(deliveries) == 0 {
		releases = append(releases, &DedupeKeyRelease{Key: m.IdempotencyKey, EventID: m.Event.ID})
	}
	return releases
}

// Target is one channel that a rule sends an event to.
type Target struct {
	RuleID    int64  `msg:"r"`
	ChannelID int64  `msg:"c"`
	Ref       string `msg:"f,omitempty"`
	Note      string `msg:"n,omitempty"` // for the record, such as that the dedupe key rendered empty
	Error     string `msg:"x,omitempty"` // if set, the record fails with it and nothing is rendered

	// Contact names the contact that the event is about. If it is empty, render evaluates the rule's "contact".
	Contact string `msg:"co,omitempty"`
	// Override replaces the rule's entry for the channel, which the rule need not list. Quiet hours do not apply to it.
	Override *RouteOverride `msg:"ro,omitempty"`

	// DedupeKey is the stored key of the rule's dedupe key or delay key. It is released if every delivery fails.
	// Deliveries that are scheduled under it are cancelled when a target with Recovers arrives.
	DedupeKey string `msg:"k,omitempty"`
	Recovers  bool   `msg:"b,omitempty"`
	// A recovery has UnsentAlarm if no alarm of its key was due before it, and ClosesAlarm if one was.
	// It has both if the recipient's quiet hours decide that.
	UnsentAlarm *UnsentAlarm `msg:"u,omitempty"`
	ClosesAlarm bool         `msg:"a,omitempty"`

	ScheduledUntil time.Time `msg:"h,omitempty"`
	ScheduleReason string    `msg:"w,omitempty"`
	// Digest identifies the window whose members become one message. It is empty outside a digest.
	Digest string `msg:"g,omitempty"`
	// DigestKey is the stored key of the digest's windows, if render applies the quiet hours.
	DigestKey string `msg:"gk,omitempty"`

	// OnCallAt, if set, is the time for which schedules are read, so that the recovery of an incident reaches those who got its alarm.
	OnCallAt time.Time `msg:"oc,omitempty"`

	// ResendRecord is set when an operator resends a record that failed to render. The delivery keeps its ID.
	ResendRecord *LogRecord `msg:"o,omitempty"`
}

// RouteOverride is a channel of an escalation step.
type RouteOverride struct {
	To       string   `msg:"o,omitempty"` // the source of the template, which render compiles
	Template string   `msg:"t,omitempty"` // empty for the rule's
	Priority Priority `msg:"p,omitempty"`
}

// UnsentAlarm describes the scheduled alarms that precede a recovery.
type UnsentAlarm struct {
	EventID string    `msg:"e"` // of the last one
	DueAt   time.Time `msg:"d"` // of the first one
}

// DedupeKeyRelease tells match that a delivery under a key has ended without being sent.
// The key is released once all its deliveries have, provided that this event still holds it.
type DedupeKeyRelease struct {
	Key           string `msg:"k"`
	EventID       string `msg:"e"`
	RecordID      string `msg:"i,omitempty"`
	DeliveryCount int    `msg:"n,omitempty"` // under the key; 0 releases it at once
	// Status is the delivery's final status. If it is Silenced, the key is released for ChannelID at once.
	Status    Status `msg:"u,omitempty"`
	ChannelID int64  `msg:"c,omitempty"`
	// ReopensAlarm says that the delivery is a recovery, whose channel still has the alarm as its last state.
	ReopensAlarm bool `msg:"a,omitempty"`

	// ReplyEvent, if set, is the event whose sender gets Result after the release.
	// With an earlier reply, the sender could retry and be told that it sent a duplicate.
	ReplyEvent *Event        `msg:"s,omitempty"`
	Result     *IngestResult `msg:"v,omitempty"`
}

// Origin returns nil: a release has no event to log a failure under.
func (*DedupeKeyRelease) Origin() *Event { return nil }
