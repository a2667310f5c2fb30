package incident

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/bus/timer"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/catalog/snapshot/snapshottest"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/stages/match"
)

var noon = time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC)

// buildCatalog returns a catalog whose rule has the channel ops and the given settings. Each of extras is a further list, or replaces one.
func buildCatalog(t testing.TB, ruleFields, incidentFields string, extras ...string) *snapshot.Snapshot {
	t.Helper()
	lists := []string{
		`"sources":[{"name":"checks"}]`,
		`"channels":[{"name":"ops","type":"log"},{"name":"primary","type":"mail"},{"name":"secondary","type":"mail"}]`,
		`"escalation_policies":[{"name":"database","steps":[{"after":"0s","channels":["primary"]},{"after":"10m","channels":["secondary"]}]}]`,
		`"rules":[` + formatRule("alerts", ruleFields, incidentFields) + `]`,
	}
	for _, extra := range extras {
		kind, _, _ := strings.Cut(extra, ":")
		lists = append(slices.DeleteFunc(lists, func(list string) bool { return strings.HasPrefix(list, kind) }), extra)
	}
	return snapshottest.New(t, snapshottest.Env(), "{"+strings.Join(lists, ",")+"}")
}

// formatRule takes lists of JSON members that are empty or end in a comma.
func formatRule(name, ruleFields, incidentFields string) string {
	return fmt.Sprintf(`{"name":%q,"source_name":"checks","event":"*","template_name":"preset:incident","channels":["ops"],%s
		"incident":{%s"alert_key":"{{.name}}","resolve_when":[{"field":"state","op":"eq","value":"ok"}]}}`, name, ruleFields, incidentFields)
}

// fixture runs match and the machine on a simulated clock.
type fixture struct {
	t              testing.TB
	snap           *snapshot.Snapshot
	memory         *incidents.MemoryBucket
	bucket         incidents.Bucket // memory, unless a test wraps it
	keys           incidents.MemoryBucket
	now            time.Time
	availableSince time.Time
	eventCount     int

	records       []message.LogRecord
	notifications []*message.MatchedEvent
	checkedCount  int // of notifications
	history       []*message.IncidentDetail

	undecodableKeys []string // of the timers that were postponed
}

func newFixture(t testing.TB, snap *snapshot.Snapshot) *fixture {
	memory := new(incidents.MemoryBucket)
	return &fixture{t: t, snap: snap, memory: memory, bucket: memory, now: noon}
}

func (f *fixture) newMachine() Machine {
	return Machine{
		Snapshot: f.snap, Bucket: f.bucket, Index: &f.keys, Now: f.now, AvailableSince: f.availableSince,
		CountNotification: match.CapCounter{Keys: &f.keys}.CountNotification,
		PostponeUndecodable: func(t timer.Timer, _ error) error {
			f.undecodableKeys = append(f.undecodableKeys, t.Key)
			return nil
		},
	}
}

func (f *fixture) requireNoError(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// matchEvents returns the inputs for events with these bodies at the current time.
func (f *fixture) matchEvents(bodies ...string) []*message.IncidentInput {
	var events []*message.Event
	for _, body := range bodies {
		f.eventCount++
		event := snapshottest.Event("checks", "check", body, f.now)
		event.ID = fmt.Sprintf("%s%08d", message.FirstIDAt(f.now)[:18], f.eventCount)
		events = append(events, event)
	}
	var out message.Outbox
	f.requireNoError(match.MatchEvents(context.Background(), f.snap, &f.keys, nil, events, &out))
	return out.Incidents
}

// apply commits inputs, without firing any timer.
func (f *fixture) apply(inputs ...*message.IncidentInput) {
	for len(inputs) > 0 {
		var out message.Outbox
		f.requireNoError(f.newMachine().Apply(context.Background(), inputs, &out))
		inputs = inputs[len(inputs)-out.RemainingCount:]
		f.collect(&out)
	}
}

func (f *fixture) collect(out *message.Outbox) {
	f.notifications = append(f.notifications, out.Matched...)
	for _, entry := range out.Journal {
		if entry.Record != nil {
			f.records = append(f.records, *entry.Record)
		} else if entry.Incident != nil {
			f.history = append(f.history, entry.Incident)
		}
	}
}

// advance fires each timer at its time.
func (f *fixture) advance(d time.Duration) {
	end := f.now.Add(d)
	for due := f.memory.TakeDueTimers(end); len(due) > 0; due = f.memory.TakeDueTimers(end) {
		f.now = latest(f.now, due[0].Due.UTC())
		var inputs []*message.IncidentInput
		f.requireNoError(f.newMachine().HandleTimers(context.Background(), due, func(out *message.Outbox) error {
			f.collect(out)
			inputs = append(inputs, out.Incidents...)
			return nil
		}))
		f.apply(inputs...)
	}
	f.now = end
}

func (f *fixture) post(bodies ...string) {
	f.apply(f.matchEvents(bodies...)...)
	f.advance(0)
}

func (f *fixture) fire(names ...string) { f.post(formatBodies(`{"name":%q,"team":"db"}`, names)...) }
func (f *fixture) resolve(names ...string) {
	f.post(formatBodies(`{"name":%q,"state":"ok"}`, names)...)
}

func formatBodies(format string, names []string) (bodies []string) {
	for _, name := range names {
		bodies = append(bodies, fmt.Sprintf(format, name))
	}
	return bodies
}

func (f *fixture) listOpen() (states []*incidents.State) {
	for state, err := range (incidents.Reader{Bucket: f.memory}).ListOpen(context.Background()) {
		f.requireNoError(err)
		states = append(states, state)
	}
	return states
}

// command acts on every open incident.
func (f *fixture) command(action message.IncidentAction) {
	for _, state := range f.listOpen() {
		f.apply(incidents.NewCommandInput(incidents.Command{Action: action, IncidentID: state.Incident.ID, Actor: "anna"}, f.now))
	}
	f.advance(0)
}

func (f *fixture) changeCatalog(snap *snapshot.Snapshot) {
	f.snap = snap
	var out message.Outbox
	f.requireNoError(f.newMachine().sweepIncidents(context.Background(), &out))
	f.apply(out.Incidents...)
	f.advance(0)
}

// describeNotification returns a line such as "5m0s ops changed +b -a" for each channel: its time, reason, firing and resolved alerts.
func (f *fixture) describeNotification(n *message.MatchedEvent) (lines []string) {
	payload := gjson.ParseBytes(n.Event.Payload)
	var alerts string
	for _, alert := range payload.Get("alerts").Array() {
		alerts += " " + map[string]string{"firing": "+", "resolved": "-"}[alert.Get("status").Str] + alert.Get("name").Str
	}
	elapsed := n.Event.Time.Sub(noon).Truncate(time.Millisecond)
	for _, target := range n.Targets {
		lines = append(lines, fmt.Sprintf("%s %s %s%s", elapsed, f.snap.Channel(target.ChannelID).Name, payload.Get("Incident.reason"), alerts))
	}
	for _, record := range n.Decisions {
		lines = append(lines, fmt.Sprintf("%s %s %s%s", elapsed, record.Channel, record.Status, alerts))
	}
	return lines
}

// assertNotified compares the notifications since its last call with expected.
func (f *fixture) assertNotified(expected ...string) {
	f.t.Helper()
	var got []string
	for _, n := range f.notifications[f.checkedCount:] {
		got = append(got, f.describeNotification(n)...)
	}
	f.checkedCount = len(f.notifications)
	if !slices.Equal(got, expected) {
		f.t.Fatalf("the notifications are\n%q, expected\n%q", got, expected)
	}
}

func (f *fixture) assertLastRecord(status message.Status, reason string) {
	f.t.Helper()
	if last := f.records[len(f.records)-1]; last.Status != status || !strings.Contains(last.Reason, reason) {
		f.t.Fatalf("the last record is %s (%s), expected %s (%s)", last.Status, last.Reason, status, reason)
	}
}

func (f *fixture) getTotals() incidents.Totals {
	totals, err := incidents.Reader{Bucket: f.memory}.GetTotals(context.Background())
	f.requireNoError(err)
	return totals
}
