package delivery_test

import (
	"testing"
	"time"

	"github.com/tidings/tidings/channels/all"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
)

var now = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

// newMachine returns a machine with these channels, a rule for failure events, and extraObjects:
//
//	ops (email) falls back to manager (email)
//	customers (email) falls back to chat (slack)
//	aliyun (aliyun_sms) falls back to twilio (twilio), and the reverse
func newMachine(t *testing.T, extraObjects ...catalog.Object) delivery.Machine {
	t.Helper()
	newChannel := func(id int64, name, channelType, fallback string, config map[string]any) catalog.Object {
		return &catalog.Channel{ID: id, Name: name, Type: channelType, Status: catalog.Enabled, Fallback: fallback, Config: config}
	}
	newEmailChannel := func(id int64, name, fallback string) catalog.Object {
		return newChannel(id, name, "email", fallback, map[string]any{"host": "127.0.0.1", "from": "bot@example.com", "to": name + "@example.com"})
	}
	objects := append(extraObjects,
		newEmailChannel(1, "ops", "manager"),
		newEmailChannel(2, "manager", ""),
		newEmailChannel(3, "customers", "chat"),
		newChannel(4, "chat", "slack", "", map[string]any{"webhook_url": "http://127.0.0.1/services/T0/B0/token"}),
		newChannel(5, "aliyun", "aliyun_sms", "twilio", map[string]any{
			"access_key_id": "id", "access_key_secret": "secret", "sign_name": "shop", "template_code": "SMS_1", "to": "13800000000",
		}),
		newChannel(6, "twilio", "twilio", "aliyun", map[string]any{
			"account_sid": "AC00000000000000000000000000000000", "auth_token": "token", "from": "+15005550006", "to": "+14155550123",
		}),
		&catalog.Template{ID: 1, Name: "text", Content: "text"},
		&catalog.Rule{ID: 100, Name: "failures", SourceName: message.BuiltinSource, Event: "delivery.*", TemplateName: "text", Enabled: true,
			Channels: []catalog.RuleChannel{{Name: "manager", Enabled: true}}},
	)
	env := snapshot.Env{Types: all.Types(all.Env{}), Backoff: []time.Duration{time.Second}}
	snap, err := snapshot.New(env).With(1, objects, nil)
	if err != nil {
		t.Fatal(err)
	}
	return delivery.Machine{Snapshot: snap, Outbox: new(message.Outbox), Now: now}
}

// newDelivery returns a pending delivery of rule 1 that holds a dedupe key and tracks its state.
func newDelivery(machine delivery.Machine, channelName, to string) *message.Delivery {
	event := message.Event{ID: message.NewEventID(now), Source: "shop", Name: "stock.low", Time: now}
	record := event.NewRecord(1, machine.Snapshot.ChannelNamed(channelName).ID, to, message.Pending, "")
	record.Channel, record.To, record.Content = channelName, to, message.Content{Format: message.Plain, Text: "3 left"}
	return &message.Delivery{
		Event: event, Record: record, ReadyAt: now,
		DedupeKey: "key", TracksState: true, Releases: []message.DedupeKeyRelease{{Key: "key"}},
	}
}
