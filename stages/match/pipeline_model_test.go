package match

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/catalog/snapshot/snapshottest"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/delivery/queue"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
	"github.com/tidings/tidings/stages/render"
	"github.com/tidings/tidings/stages/schedule"
)

// pipelineModel runs match, render, schedule and the delivery state machine.
// It replaces the bus and the send stage with lists, and lets rapid choose the order and result of attempts.
type pipelineModel struct {
	*fixture
	t *rapid.T

	scheduled, queued []*message.Delivery
	deliveredStates   map[string]time.Time // by state key, as in queue.ProgressStore

	posted   []*postedEvent
	records  map[string]*message.LogRecord
	received map[receiver]*postedEvent // the last event of a host that a channel received
}

type postedEvent struct {
	*message.Event
	host, state string
}

type receiver struct {
	channelID int64
	host      string
}

func compileModelCatalog(t *testing.T, controls, silence string) *snapshot.Snapshot {
	return snapshottest.New(t, snapshottest.Env(), `{"channels":[{"name":"a","type":"log","redrive":true},{"name":"b","type":"log","redrive":true}],
		"templates":[{"name":"t","content":"{{if ne .state \"blank\"}}{{.host}} {{.state}}{{end}}"}],"silences":[`+silence+`],
		"rules":[{"name":"r","source_name":"shop","event":"*","template_name":"t","channels":["a","b"],
			"dedupe":{"key":"{{.host}}","window":"4h","state":"{{.state}}"}`+controls+`}]}`)
}

func TestSuppressionInvariantsHoldAcrossStages(t *testing.T) {
	const (
		bypass     = `,"bypass":[{"field":"state","op":"eq","value":"resolved"}]`
		quietHours = `,"quiet_hours":{"from":"05:00","to":"09:00","timezone":"UTC"}`
		digest     = `,"digest":{"window":"5m"}`
		caps       = `,"caps":[{"limit":3,"per":"1h"}]`
	)
	var catalogs [][]*snapshot.Snapshot // for each rule, one for each silence
	for _, controls := range []string{caps, quietHours, digest, bypass + quietHours, bypass + digest + quietHours + caps} {
		var snapshots []*snapshot.Snapshot
		for _, silence := range []string{"", `{"source_name":"shop"}`, `{"channels":["b"]}`} {
			snapshots = append(snapshots, compileModelCatalog(t, controls, silence))
		}
		catalogs = append(catalogs, snapshots)
	}
	delays := rapid.SampledFrom([]time.Duration{time.Minute, 5 * time.Minute, time.Hour, 3 * time.Hour, 20 * time.Hour})
	states := rapid.SampledFrom([]string{"firing", "firing", "resolved", "resolved", "blank"})

	rapid.Check(t, func(t *rapid.T) {
		snapshots := catalogs[rapid.IntRange(0, len(catalogs)-1).Draw(t, "rule")]
		m := &pipelineModel{
			fixture: newFixtureWithSnapshot(t, snapshots[0]), t: t,
			deliveredStates: map[string]time.Time{}, records: map[string]*message.LogRecord{}, received: map[receiver]*postedEvent{},
		}
		post := func(t *rapid.T) {
			m.postEvent(rapid.SampledFrom([]string{"db", "web"}).Draw(t, "host"), states.Draw(t, "state"), rapid.Bool().Draw(t, "redelivered"))
		}
		t.Repeat(map[string]func(*rapid.T){
			"post":         post,
			"post another": post,
			"wait":         func(t *rapid.T) { m.advanceClock(delays.Draw(t, "delay")) },
			"silence":      func(t *rapid.T) { m.snap = snapshots[rapid.IntRange(0, len(snapshots)-1).Draw(t, "silence")] },
			"attempt": func(t *rapid.T) {
				for count := rapid.IntRange(1, 3).Draw(t, "count"); count > 0 && len(m.queued) > 0; count-- {
					m.attemptDelivery(rapid.IntRange(0, len(m.queued)-1).Draw(t, "index"), rapid.SampledFrom([]string{"success", "success", "temporary", "permanent"}).Draw(t, "result"))
				}
			},
		})
		for range 2 { // quiet hours can postpone a queued delivery once more
			m.advanceClock(5 * time.Hour)
			for len(m.queued) > 0 {
				m.attemptDelivery(len(m.queued)-1, "success")
			}
		}
	})
}

func (m *pipelineModel) newMachine() delivery.Machine {
	return delivery.Machine{Snapshot: m.snap, Outbox: new(message.Outbox), Now: m.now}
}

// postEvent matches and renders an event. If isRedelivered, match crashes once after it has committed its keys.
func (m *pipelineModel) postEvent(host, state string, isRedelivered bool) {
	event := &postedEvent{m.newEvent(time.Second, fmt.Sprintf(`{"host":%q,"state":%q}`, host, state)), host, state}
	m.posted = append(m.posted, event)
	if isRedelivered {
		m.decide(event.Event)
	}
	machine, matched := m.newMachine(), m.decide(event.Event)[0]
	render.CancelRecoveredAlarms(machine, matched, m.scheduled)
	render.RenderEvent(machine, nil, matched)
	for _, entry := range machine.Outbox.Journal {
		switch record := entry.Record; {
		case record == nil:
		case record.Status == message.Duplicate:
			m.checkDuplicate(event, record)
		case strings.HasPrefix(record.Reason, "recovery of"):
			if last := m.received[receiver{record.ChannelID, host}]; last != nil && last.state != "resolved" && !m.hasActiveRecovery(last, record.ChannelID) {
				m.t.Fatalf("the recovery %s is withheld from channel %s, which received %s", event.ID, record.Channel, last.ID)
			}
		}
	}
	m.storeOutbox(machine.Outbox)
}

// hasActiveRecovery reports whether a recovery that followed alarm is still on its way to the channel.
func (m *pipelineModel) hasActiveRecovery(alarm *postedEvent, channelID int64) bool {
	return slices.ContainsFunc(m.queued, func(d *message.Delivery) bool {
		event := m.findEvent(d.Event.ID)
		return event != nil && event.host == alarm.host && event.state == "resolved" && event.Time.After(alarm.Time) && d.Record.ChannelID == channelID
	})
}

// checkDuplicate asserts that the original of a duplicate has the current state, and was or will be delivered.
func (m *pipelineModel) checkDuplicate(event *postedEvent, duplicate *message.LogRecord) {
	original := m.findEvent(strings.TrimPrefix(duplicate.Reason, "duplicate of event ")[:len(event.ID)])
	for _, later := range m.posted[slices.Index(m.posted, original):] {
		if later.host == event.host && later.state != event.state {
			m.t.Fatalf("%s is a duplicate of %s, although %s changed the state", event.ID, original.ID, later.ID)
		}
	}
	isDelivered := false
	for _, record := range m.records {
		if record.EventID != original.ID {
			continue
		}
		if record.Status == message.Silenced && record.ChannelID == duplicate.ChannelID {
			m.t.Fatalf("%s is a duplicate of %s on channel %s, where that was silenced", event.ID, original.ID, record.Channel)
		}
		if summaryID, isMerged := strings.CutPrefix(record.Reason, "merged into "); isMerged {
			record = m.records[summaryID]
		}
		isDelivered = isDelivered || record.Status == message.Success || record.IsActive()
	}
	// A member of a rebuilt digest keeps the status merged while it waits again.
	isDelivered = isDelivered || slices.ContainsFunc(slices.Concat(m.scheduled, m.queued), func(d *message.Delivery) bool {
		return d.Event.ID == original.ID && d.Record.IsActive()
	})
	if !isDelivered {
		m.t.Fatalf("%s is a duplicate of %s, which no channel receives", event.ID, original.ID)
	}
}

func (m *pipelineModel) findEvent(id string) *postedEvent {
	if index := slices.IndexFunc(m.posted, func(event *postedEvent) bool { return event.ID == id }); index >= 0 {
		return m.posted[index]
	}
	return nil
}

// advanceClock fires the timers that become due, each at its own time.
func (m *pipelineModel) advanceClock(delay time.Duration) {
	end := m.now.Add(delay)
	for len(m.scheduled) > 0 && !m.scheduled[0].ReadyAt.After(end) {
		m.now = m.scheduled[0].ReadyAt
		var due []*message.Delivery
		for len(m.scheduled) > 0 && m.scheduled[0].ReadyAt.Equal(m.now) {
			due, m.scheduled = append(due, m.loadDelivery(m.scheduled[0], message.InScheduleTimer)), m.scheduled[1:]
		}
		machine := m.newMachine()
		for _, group := range schedule.GroupByDigest(due) {
			schedule.EnqueueGroup(machine, group)
		}
		m.storeOutbox(machine.Outbox)
	}
	m.now = end
}

// loadDelivery does what queue.ProgressStore.Load does.
func (m *pipelineModel) loadDelivery(d *message.Delivery, location message.Location) *message.Delivery {
	d.Location = location
	d.IsSuperseded = slices.ContainsFunc(d.ListStates(), func(state *message.Delivery) bool {
		return m.deliveredStates[delivery.FormatStateKey(m.snap, state)].After(state.Event.Time)
	})
	return d
}

// attemptDelivery sends queued[index], which may be a redrive.
func (m *pipelineModel) attemptDelivery(index int, result string) {
	machine, d := m.newMachine(), m.loadDelivery(m.queued[index], message.InFastPath)
	m.queued = slices.Delete(m.queued, index, index+1)
	change, isDeliverable := delivery.CheckDeliverable(m.snap, d, m.now)
	switch {
	case !isDeliverable:
	case result == "temporary":
		change = delivery.DecideTemporaryFailure(m.snap.Channel(d.Record.ChannelID), d, "503", m.now)
	case result == "permanent":
		change = delivery.Change{Trigger: delivery.Fail}
	default:
		change = delivery.Change{Trigger: delivery.Succeed}
		m.checkOrder(d)
	}
	machine.Transition(d, change)
	m.storeOutbox(machine.Outbox)
}

// checkOrder asserts that d tells its channel no state that is older than one that it has received.
func (m *pipelineModel) checkOrder(d *message.Delivery) {
	for _, event := range m.posted {
		member := m.records[message.RecordID(event.ID, d.Record.RuleID, d.Record.ChannelID, "")]
		if event.ID != d.Event.ID && (member == nil || member.Reason != "merged into "+d.Record.ID) {
			continue
		}
		key := receiver{d.Record.ChannelID, event.host}
		if last := m.received[key]; last != nil && last.Time.After(event.Time) {
			m.t.Fatalf("channel %s receives %s (%s) after %s (%s)", d.Record.Channel, event.ID, event.state, last.ID, last.state)
		}
		m.received[key] = event
	}
}

// storeOutbox does what the publisher and the journal do. Deliveries pass through their encoding.
func (m *pipelineModel) storeOutbox(out *message.Outbox) {
	appendEncoded := func(list, deliveries []*message.Delivery) []*message.Delivery {
		for _, d := range deliveries {
			stored := new(message.Delivery)
			if err := bus.Unmarshal(bus.Marshal(d), stored); err != nil {
				m.t.Fatal(err)
			}
			list = append(list, stored)
		}
		return list
	}
	m.queued = appendEncoded(m.queued, slices.Concat(out.FastPath, out.Queued, out.Retries))
	m.scheduled = appendEncoded(m.scheduled, out.Scheduled)
	slices.SortStableFunc(m.scheduled, func(a, b *message.Delivery) int { return a.ReadyAt.Compare(b.ReadyAt) })
	for _, d := range m.scheduled {
		if slices.Contains(out.Cancelled, d.Record.Key()) {
			d.Record.Status = message.Ignored
		}
	}
	for _, state := range out.DeliveredStates {
		m.deliveredStates[state.Key] = state.EventTime
	}
	for _, entry := range out.Journal {
		if record := entry.Record; record != nil && m.records[record.ID] != nil {
			m.records[record.ID].Merge(record)
		} else if record != nil {
			m.records[record.ID] = record
		}
	}
	m.releaseKeys(out.Releases...)
}

// The model replaces queue.ProgressStore, so this checks that the real one treats a summary in the same way.
func TestSummaryIsSupersededByLaterStateOfMember(t *testing.T) {
	store := queue.ProgressStore{Bucket: pipelinetest.New(t).RejectionBucket, StateKey: func(d *message.Delivery) string { return d.DedupeKey }}
	newSummary := func(keys ...string) *message.Delivery {
		summary := &message.Delivery{Record: message.LogRecord{ID: keys[0]}}
		for _, key := range keys {
			summary.Members = append(summary.Members, &message.Delivery{Event: message.Event{Time: noon}, DedupeKey: key, TracksState: true})
		}
		return summary
	}
	stale, current := newSummary("db", "web"), newSummary("web")
	out := &message.Outbox{DeliveredStates: []message.DeliveredState{{Key: "db", EventTime: noon.Add(time.Second)}, {Key: "web", EventTime: noon}}}
	if err := cmp.Or(store.Save(t.Context(), out), store.Load(t.Context(), []*message.Delivery{stale, current})); err != nil {
		t.Fatal(err)
	}
	if !stale.IsSuperseded || current.IsSuperseded {
		t.Errorf("IsSuperseded is %t for the stale summary and %t for the current one", stale.IsSuperseded, current.IsSuperseded)
	}
}
