package match

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/catalog/snapshot/snapshottest"
	"github.com/tidings/tidings/internal/message"
)

// memoryStore is a KeyStore with a fake clock that counts reads and commits.
type memoryStore struct {
	now            time.Time
	entries        map[string]kv.Entry
	expiry         map[string]time.Time
	reads, commits int
	// beforeCommit runs once between a read and its commit, to simulate a concurrent writer.
	beforeCommit func()
}

func (m *memoryStore) Get(_ context.Context, keys ...string) (map[string]kv.Entry, error) {
	m.reads++
	found := map[string]kv.Entry{}
	for _, key := range keys {
		if !m.now.Before(m.expiry[key]) {
			delete(m.entries, key)
		}
		found[key] = m.entries[key]
	}
	return found, nil
}

func (m *memoryStore) Commit(_ context.Context, writes ...kv.Write) error {
	if beforeCommit := m.beforeCommit; beforeCommit != nil {
		m.beforeCommit = nil
		beforeCommit()
	}
	if len(writes) > bus.MaxBatch {
		return fmt.Errorf("%d writes in one commit", len(writes))
	}
	for _, w := range writes {
		if m.entries[w.Key].Revision != w.Revision {
			return kv.ErrConflict
		}
	}
	m.commits++
	for _, w := range writes {
		m.entries[w.Key], m.expiry[w.Key] = kv.Entry{Value: w.Value, Revision: uint64(m.commits)}, m.now.Add(w.TTL)
	}
	return nil
}

// testingT is the subset of methods that testing.T and rapid.T share.
type testingT interface {
	Helper()
	Fatalf(format string, args ...any)
}

type fixture struct {
	*memoryStore
	t     testingT
	snap  *snapshot.Snapshot
	count int
}

// noon is 12:00 on a Monday in Shanghai, the zone of these tests.
var noon = time.Date(2026, 3, 2, 4, 0, 0, 0, time.UTC)

// buildCatalog returns a catalog whose rules are for source shop and, by default, any event and channel a.
func buildCatalog(silences string, rules ...string) string {
	objects := make([]string, len(rules))
	for i, rule := range rules {
		objects[i] = strings.TrimSuffix(fmt.Sprintf(`{"name":"r%d","source_name":"shop","event":"*","template_name":"t","channels":["a"],%s`, i+1, rule), ",") + "}"
	}
	return `{"channels":[{"name":"a","type":"log"},{"name":"b","type":"log"},{"name":"off","type":"log","status":0}],
		"silences":[` + silences + `],"rules":[` + strings.Join(objects, ",") + `]}`
}

func compileCatalog(t testing.TB, silences string, rules ...string) *snapshot.Snapshot {
	env := snapshottest.Env()
	env.Zone = time.FixedZone("CST", 8*60*60)
	return snapshottest.New(t, env, buildCatalog(silences, rules...))
}

func newFixtureWithSnapshot(t testingT, snap *snapshot.Snapshot) *fixture {
	return &fixture{t: t, snap: snap, memoryStore: &memoryStore{now: noon, entries: map[string]kv.Entry{}, expiry: map[string]time.Time{}}}
}

func newFixture(t testing.TB, rules ...string) *fixture {
	return newFixtureWithSnapshot(t, compileCatalog(t, "", rules...))
}

// newEvent advances the clock by delay and returns an event with that time.
func (f *fixture) newEvent(delay time.Duration, body string) *message.Event {
	f.now, f.count = f.now.Add(delay), f.count+1
	event := snapshottest.Event("shop", "stock.low", body, f.now)
	event.ID, event.ReplyTo = fmt.Sprintf("%026d", f.count), "sender"
	return event
}

// decide returns the decision for each event, with or without targets.
func (f *fixture) decide(batch ...*message.Event) []*message.MatchedEvent {
	f.t.Helper()
	var out message.Outbox
	if err := MatchEvents(context.Background(), f.snap, f.memoryStore, nil, batch, &out); err != nil {
		f.t.Fatalf("%v", err)
	}
	byID := map[string]*message.MatchedEvent{}
	for _, m := range out.Matched {
		byID[m.Event.ID] = m
	}
	results := out.Replies["sender"]
	for _, entry := range out.Journal {
		if entry.Event != nil {
			byID[entry.Event.ID], results = &message.MatchedEvent{Event: *entry.Event, Result: *results[0]}, results[1:]
		} else {
			m := byID[entry.Record.EventID]
			m.Decisions = append(m.Decisions, *entry.Record)
		}
	}
	decided := make([]*message.MatchedEvent, len(batch))
	for i, event := range batch {
		decided[i] = byID[event.ID]
	}
	return decided
}

// assertDecision decides event and compares the summary of the result with expected.
func (f *fixture) assertDecision(event *message.Event, expected string) *message.MatchedEvent {
	f.t.Helper()
	m := f.decide(event)[0]
	if got := f.summarize(m); got != expected {
		f.t.Fatalf("%s at %s: got %q, expected %q\n%+v", event.Payload, event.Time, got, expected, m.Decisions)
	}
	return m
}

// summarize lists targets as rule>channel, and then the other records as status or status@channel.
func (f *fixture) summarize(m *message.MatchedEvent) string {
	var items []string
	for _, target := range m.Targets {
		items = append(items, f.snap.Rule(target.RuleID).Name+">"+f.snap.Channel(target.ChannelID).Name)
	}
	for _, record := range m.Decisions {
		items = append(items, strings.TrimSuffix(string(record.Status)+"@"+record.Channel, "@"))
	}
	return strings.Join(items, " ")
}

func (f *fixture) releaseKeys(releases ...*message.DedupeKeyRelease) {
	f.t.Helper()
	if err := ReleaseKeys(context.Background(), f.memoryStore, releases); err != nil {
		f.t.Fatalf("%v", err)
	}
}

func assertContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q does not contain %q", text, part)
		}
	}
}
