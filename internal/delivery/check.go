package delivery

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/optout"
	"github.com/tidings/tidings/internal/platform/units"
)

// CheckDeliverable reports whether a delivery that has waited may be sent now. If not, it returns the change that ends or reschedules it.
func CheckDeliverable(snap *snapshot.Snapshot, d *message.Delivery, now time.Time) (end Change, deliverable bool) {
	channel := snap.Channel(d.Record.ChannelID)
	switch {
	case !d.Record.IsActive():
		return Change{Trigger: Discard}, false
	case d.CancelReason != "":
		return Change{Trigger: Cancel, Reason: d.CancelReason}, false
	case d.IsOptedOut:
		return Change{Trigger: Silence, Reason: optout.FormatReason(d.Record.Category)}, false
	case channel == nil:
		return Change{Trigger: Fail, Reason: "the channel was deleted"}, false
	case d.IsAcknowledged:
		return Change{Trigger: Cancel, Reason: AppendLastReason("its incident was acknowledged", &d.Record)}, false
	case d.IsSuperseded && d.Event.Incident != nil:
		return Change{Trigger: Cancel, Reason: AppendLastReason("a later state of its incident replaces it", &d.Record)}, false
	case d.IsSuperseded:
		return Change{Trigger: Cancel, Reason: AppendLastReason("a later state of its dedupe key was delivered", &d.Record)}, false
	case channel.MaxAge > 0 && now.Sub(d.ReadyAt) >= channel.MaxAge:
		reason := fmt.Sprintf("not sent within the channel's max_age of %s", units.Duration(channel.MaxAge))
		return Change{Trigger: Expire, Reason: AppendLastReason(reason, &d.Record)}, false
	case d.Record.Content.BodyID != "" && d.Body == nil:
		return Change{Trigger: Fail, Reason: "the text of its broadcast is no longer stored in NATS; resend the record"}, false
	}
	silences := snap.Silences(fields.NewSet(d.FullEvent()), now)
	if d.IsSummary || d.Event.Incident != nil { // it lacks the fields of its members or alerts, which have already been checked against the conditions
		silences = slices.DeleteFunc(silences, func(s *snapshot.Silence) bool { return len(s.Conditions) > 0 })
	}
	if silence := silences.FindForChannel(snap.ResolveTeam(&d.Record), channel.Name); silence != nil {
		return Change{Trigger: Silence, Reason: silence.Reason()}, false
	}
	if !d.ObeysQuietHours {
		return Change{}, true
	}
	if quietHours := snap.FindQuietHours(d); quietHours != nil {
		if end := quietHours.End(now); end.After(now) {
			reason := "held by quiet hours until " + end.Format(time.RFC3339)
			return Change{Trigger: Postpone, Route: message.ToSchedule, NextAttemptAt: end, Reason: reason}, false
		}
	}
	return Change{}, true
}

// AppendLastReason extends the reason for ending a record with its current reason, such as the error of its last attempt.
func AppendLastReason(reason string, record *message.LogRecord) string {
	if record.Reason == "" {
		return reason
	}
	return reason + "; last: " + record.Reason
}
