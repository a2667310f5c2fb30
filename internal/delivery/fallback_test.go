package delivery_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
)

// newMachineWithRule adds rule 1, which sends to a channel. ruleTo is the template of its recipients, or "".
func newMachineWithRule(t *testing.T, channelName, ruleTo string) delivery.Machine {
	t.Helper()
	return newMachine(t, &catalog.Source{ID: 1, Name: "shop"}, &catalog.Rule{
		ID: 1, Name: "stock", SourceName: "shop", Event: "*", TemplateName: "text", Enabled: true,
		Channels: []catalog.RuleChannel{{Name: channelName, Enabled: true, To: ruleTo}},
	})
}

func TestFallbackSelectsRecipient(t *testing.T) {
	for _, tc := range []struct{ name, channel, ruleTo, to, expectedChannel, expectedTo string }{
		{"rule's address on the same type", "ops", "{{.email}}", "merchant@example.com", "manager", "merchant@example.com"},
		{"rule's address that equals the default", "ops", "{{.email}}", "ops@example.com", "manager", "ops@example.com"},
		{"rule's address after its to was removed", "ops", "", "merchant@example.com", "manager", "merchant@example.com"},
		{"rule's phone from aliyun_sms to twilio", "aliyun", "{{.phone}}", "13912345678", "twilio", "+8613912345678"},
		{"rule's phone that equals the default", "aliyun", "{{.phone}}", "13800000000", "twilio", "+8613800000000"},
		{"rule's phone from twilio to aliyun_sms", "twilio", "{{.phone}}", "+8613912345678", "aliyun", "13912345678"},
		{"default address", "ops", "", "ops@example.com", "manager", "manager@example.com"},
		{"default phone", "aliyun", "", "13800000000", "twilio", "+14155550123"},
		{"default address to a group chat", "customers", "", "customers@example.com", "chat", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			machine := newMachineWithRule(t, tc.channel, tc.ruleTo)
			machine.Transition(newDelivery(machine, tc.channel, tc.to), newChange(delivery.Fail, message.ToQueue))

			out := machine.Outbox
			if len(out.Queued) != 1 {
				t.Fatalf("queued %d deliveries, expected 1; journal: %s", len(out.Queued), formatJournal(out))
			}
			fallback := out.Queued[0]
			if fallback.Record.Channel != tc.expectedChannel || fallback.Record.To != tc.expectedTo {
				t.Errorf("queued for %q on %s, expected %q on %s", fallback.Record.To, fallback.Record.Channel, tc.expectedTo, tc.expectedChannel)
			}
			if len(fallback.Releases) != 1 || len(out.Releases) != 0 {
				t.Errorf("the fallback holds %d dedupe keys and %d were released, expected 1 and 0", len(fallback.Releases), len(out.Releases))
			}
		})
	}
}

func TestFallbackFailsWhenRuleRecipientHasNoAddress(t *testing.T) {
	for _, tc := range []struct{ name, channel, to, expectedJournal, fallbackType string }{
		{"email to a group chat", "customers", "merchant@example.com", "customers failed, chat failed", "slack"},
		{"US phone to aliyun_sms", "twilio", "+13912345678", "twilio failed, aliyun failed", "aliyun_sms"},
		{"malformed phone", "aliyun", "unknown", "aliyun failed, twilio failed", "twilio"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			machine := newMachineWithRule(t, tc.channel, "{{.to}}")
			d := newDelivery(machine, tc.channel, tc.to)
			waiting := machine.Transition(d, newChange(delivery.Fail, message.ToQueue))

			expected := effects{status: "failed", journal: tc.expectedJournal, failureEvents: "delivery.failed", releases: "failed"}
			if actual := collectEffects(machine.Outbox, d, waiting); actual != expected {
				t.Fatalf("\ngot      %+v\nexpected %+v", actual, expected)
			}
			record := machine.Outbox.Journal[1].Record
			expectedReason := "fallback for " + d.Record.ID + ": the recipient has no address for a channel of type " + tc.fallbackType
			if record.Reason != expectedReason || record.To != tc.to {
				t.Errorf("record for %q has reason %q, expected %q and %q", record.To, record.Reason, tc.to, expectedReason)
			}
		})
	}
}

func TestFallbackEndsRedriveOnlyWhenDelivered(t *testing.T) {
	for _, tc := range []struct {
		name     string
		trigger  delivery.Trigger
		location message.Location
		expected effects
	}{
		{"sent", delivery.Succeed, message.InQueue,
			effects{status: "success", journal: "manager success, ops failed", endedRedrives: 1, deliveredStates: 2}},
		{"merged into a backlog", delivery.Merge, message.Elsewhere,
			effects{status: "merged", journal: "manager merged, ops failed", progress: "merged stored", endedRedrives: 1, deliveredStates: 2}},
		{"failed", delivery.Fail, message.InQueue, // the redrive still holds the dedupe key
			effects{status: "failed", journal: "manager failed", failureEvents: "delivery.failed"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			machine := newMachine(t)
			original := newDelivery(machine, "ops", "ops@example.com")
			machine.Transition(original, newChange(delivery.FailTemporarily, message.ToRetryTimer))
			fallback := machine.Outbox.Queued[0]
			fallback.Location, machine.Outbox = tc.location, new(message.Outbox)

			waiting := machine.Transition(fallback, newChange(tc.trigger, message.ToQueue))

			if actual := collectEffects(machine.Outbox, fallback, waiting); actual != tc.expected {
				t.Fatalf("\ngot      %+v\nexpected %+v", actual, tc.expected)
			}
			expectedEnd := tc.expected.endedRedrives > 0
			if slices.Contains(machine.Outbox.EndedRedrives, original.Record.Key()) != expectedEnd {
				t.Errorf("ended the redrives %v; the original record is %s", machine.Outbox.EndedRedrives, original.Record.Key())
			}
			logged := original.Record
			for _, entry := range machine.Outbox.Journal {
				if entry.Record.ID == logged.ID {
					logged.Merge(entry.Record)
				}
			}
			if logged.IsRedriving() == expectedEnd {
				t.Errorf("IsRedriving is %t in the log, expected %t", logged.IsRedriving(), !expectedEnd)
			}
			if logged.Content.Text != "3 left" || !strings.HasSuffix(logged.Reason, "HTTP 503") {
				t.Errorf("the log has text %q and reason %q, expected the original text and the last error", logged.Content.Text, logged.Reason)
			}
			if strings.HasPrefix(logged.Reason, "delivered by its fallback") != expectedEnd {
				t.Errorf("reason = %q, expected it to name the fallback: %t", logged.Reason, expectedEnd)
			}
		})
	}
}
