// Package snapshottest builds snapshots and events for tests.
package snapshottest

import (
	"cmp"
	"testing"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

// Env returns an environment with three channel types that have no settings and cannot send: "log" has no recipients,
// "mail" has one delivery per recipient, and "chat" is rate-limited and ordered, and previews a message in angle brackets.
func Env() snapshot.Env {
	newFactory := func(notifier channels.Notifier) func(channels.Config) (*channels.Notifier, error) {
		return func(channels.Config) (*channels.Notifier, error) { return new(notifier), nil }
	}
	return snapshot.Env{Zone: time.UTC, SourceRate: 100, Backoff: []time.Duration{time.Second}, Types: channels.Types{
		{Name: "log", Concurrency: 8, New: newFactory(channels.Notifier{})},
		{Name: "mail", RecipientMode: channels.Addressed, Address: channels.NewPatternValidator(`.+@.+`, "an address"), New: newFactory(channels.Notifier{Recipients: []string{"ops@example.com"}})},
		{Name: "voice", IsVoiceCall: true, New: newFactory(channels.Notifier{})},
		{Name: "chat", RecipientMode: channels.Mentioned, Ordered: true, Rate: units.Rate{Count: 20, Per: time.Minute}, New: newFactory(channels.Notifier{
			Fits:    func(*channels.Message) bool { return true },
			Preview: func(m *channels.Message) string { return "<" + m.Text + ">" },
		})},
	}}
}

// Objects decodes a JSON catalog, and assigns IDs from 1 within each kind.
func Objects(t testing.TB, document string) (objects []catalog.Object) {
	t.Helper()
	lists, err := catalog.DecodeDocument([]byte(document))
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range catalog.Kinds {
		for i, obj := range lists[kind] {
			obj.Head().ID = int64(i + 1)
			objects = append(objects, obj)
		}
	}
	return objects
}

// New compiles a catalog in JSON.
func New(t testing.TB, env snapshot.Env, document string) *snapshot.Snapshot {
	t.Helper()
	snap, err := snapshot.New(env).With(1, Objects(t, document), nil)
	if err != nil {
		t.Fatal(err)
	}
	return snap
}

// Event returns a parsed event whose fields are the whole body. An empty body defaults to {}.
func Event(source, name, body string, at time.Time) *message.Event {
	body = cmp.Or(body, "{}")
	return &message.Event{
		ID: message.NewEventID(at), Source: source, Name: name, Time: at,
		Payload: []byte(body), FieldsAt: message.Span{End: len(body)},
	}
}
