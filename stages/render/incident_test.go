package render_test

import (
	"slices"
	"testing"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
)

func TestRecoveryOfIncidentPlacesNoVoiceCall(t *testing.T) {
	const voiceID = 104
	p := setUp(t, "text", "")
	p.Put(&catalog.Channel{Header: named(voiceID, "voice"), Type: "twilio_voice", Status: catalog.Enabled, Config: map[string]any{
		"account_sid": "AC00000000000000000000000000000000", "auth_token": "token", "from": "+15005550006", "to": "+14155550123", "api_url": "http://127.0.0.1:1",
	}})
	p.Put(&catalog.Channel{Header: named(hookID, "hook"), Type: "log", Status: catalog.Enabled, Fallback: "voice"})
	for status, expectedRecord := range map[message.IncidentStatus]string{message.Firing: "voice pending +14155550123", message.Resolved: "voice filtered +14155550123"} {
		m := matched(`{}`, message.Target{Override: new(message.RouteOverride)}, voiceID, hookID)
		m.Event.Incident = &message.IncidentRef{ID: m.Event.ID, Status: status}
		out, records := rendered(p, m)
		if !slices.Equal(records, []string{expectedRecord, "hook pending"}) {
			t.Fatalf("%s gave the records %q, expected %q for the call", status, records, expectedRecord)
		}
		isResolved := status == message.Resolved
		if cancelsWaitingCalls := len(out.DeliveredStates) == 1; cancelsWaitingCalls != isResolved {
			t.Errorf("%s: cancels the waiting calls = %t", status, cancelsWaitingCalls)
		}
		if fallback := delivery.FindFallback(p.Catalog.Snapshot(), out.FastPath[0]); (fallback == nil) != isResolved {
			t.Errorf("%s: has a fallback = %t", status, fallback != nil)
		}
	}
}
