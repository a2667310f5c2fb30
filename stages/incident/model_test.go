package incident

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
)

// modelIncident is what the model knows of an open incident.
type modelIncident struct {
	firing         map[string]bool
	isAcknowledged bool
}

// model runs the same operations on two fixtures, of which one also gets redeliveries and write conflicts.
// An alert's name is its team and a digit, and "db0" is an outage, which inhibits its team.
type model struct {
	clean, faulty *fixture
	conflicts     *conflictingBucket
	catalogs      [2]*snapshot.Snapshot // without and with a silence of the alert web1
	isSilenced    bool

	open     map[string]*modelIncident // by team
	applied  []*message.IncidentInput
	told     map[string]bool // by incident, channel and alert: the last notification said that it fires
	lastStep map[string]time.Time
}

// conflictingBucket rejects one commit after hasConflict is set.
type conflictingBucket struct {
	incidents.Bucket
	hasConflict bool
}

func (b *conflictingBucket) Commit(ctx context.Context, writes ...kv.Write) error {
	if b.hasConflict {
		b.hasConflict = false
		return kv.ErrConflict
	}
	return b.Bucket.Commit(ctx, writes...)
}

func (m *model) apply(inputs ...*message.IncidentInput) {
	m.applied = append(m.applied, inputs...)
	for _, f := range []*fixture{m.clean, m.faulty} {
		f.apply(inputs...)
		f.advance(0)
	}
}

func (m *model) advance(d time.Duration) {
	m.clean.advance(d)
	m.faulty.advance(d)
}

func (m *model) postAlert(t *rapid.T) {
	team := rapid.SampledFrom([]string{"db", "web"}).Draw(t, "team")
	name, state := fmt.Sprint(team, rapid.IntRange(0, 2).Draw(t, "index")), rapid.SampledFrom([]string{"down", "down", "ok"}).Draw(t, "state")
	kind := map[bool]string{true: "outage", false: "host"}[name == "db0"]
	if m.open[team] == nil {
		m.open[team] = &modelIncident{firing: map[string]bool{}}
	}
	m.open[team].firing[name] = true
	if state == "ok" {
		delete(m.open[team].firing, name)
	}
	if len(m.open[team].firing) == 0 {
		delete(m.open, team)
	}
	m.apply(m.clean.matchEvents(fmt.Sprintf(`{"name":%q,"team":%q,"kind":%q,"state":%q}`, name, team, kind, state))...)
}

func (m *model) sendCommand(t *rapid.T) {
	states := m.clean.listOpen()
	if len(states) == 0 {
		t.Skip("no incident is open")
	}
	summary := rapid.SampledFrom(states).Draw(t, "incident").Incident
	action := rapid.SampledFrom([]message.IncidentAction{message.Acknowledge, message.Acknowledge, message.Unacknowledge, message.Resolve}).Draw(t, "action")
	team := summary.Group[0].Value
	m.open[team].isAcknowledged = action == message.Acknowledge
	if action == message.Resolve {
		delete(m.open, team)
	}
	m.apply(incidents.NewCommandInput(incidents.Command{Action: action, IncidentID: summary.ID, Actor: "anna"}, m.clean.now))
}

// redeliver repeats recent inputs, in any order.
func (m *model) redeliver(t *rapid.T) {
	recent := slices.DeleteFunc(slices.Clone(m.applied[max(len(m.applied)-8, 0):]), func(input *message.IncidentInput) bool {
		return m.clean.now.Sub(input.Event.Time) >= resolvedRetention
	})
	m.faulty.apply(rapid.Permutation(recent).Draw(t, "order")...)
	m.faulty.advance(0)
}

func (m *model) toggleSilence(*rapid.T) {
	m.isSilenced = !m.isSilenced
	snap := m.catalogs[map[bool]int{true: 1}[m.isSilenced]]
	m.clean.changeCatalog(snap)
	m.faulty.changeCatalog(snap)
}

func (m *model) isMuted(name string) bool {
	hasOutage := m.open["db"] != nil && m.open["db"].firing["db0"]
	return name == "web1" && m.isSilenced || hasOutage && (name == "db1" || name == "db2")
}

// check runs after each operation.
func (m *model) check(t *rapid.T) {
	formatAll := func(f *fixture) (lines []string) {
		for _, n := range f.notifications[m.clean.checkedCount:] {
			lines = append(lines, fmt.Sprint(n.Event.ID, f.describeNotification(n)))
		}
		return slices.Sorted(slices.Values(lines))
	}
	if clean, faulty := formatAll(m.clean), formatAll(m.faulty); !slices.Equal(clean, faulty) {
		t.Fatalf("with redeliveries and conflicts, the notifications are %q, expected %q", faulty, clean)
	}
	for _, n := range m.clean.notifications[m.clean.checkedCount:] {
		m.checkNotification(t, n)
	}
	m.clean.checkedCount = len(m.clean.notifications)

	states, totals := m.faulty.listOpen(), m.faulty.getTotals()
	if len(states) != len(m.open) || totals.FiringCount+totals.AcknowledgedCount != len(m.open) {
		t.Fatalf("%d incidents are open with the totals %+v, expected %d", len(states), totals, len(m.open))
	}
	for _, state := range states {
		expected := m.open[state.Incident.Group[0].Value]
		alerts, _ := incidents.Reader{Bucket: m.faulty.memory}.ReadAlerts(context.Background(), state)
		firing := map[string]bool{}
		for _, alert := range alerts[:state.Incident.FiringCount] {
			firing[alert.Key] = alert.Status == message.Firing
		}
		if !maps.Equal(firing, expected.firing) || (state.Incident.Status == message.Acknowledged) != expected.isAcknowledged {
			t.Fatalf("incident %+v has the alerts %v, expected %+v", state.Incident, firing, expected)
		}
	}
}

func (m *model) checkNotification(t *rapid.T, n *message.MatchedEvent) {
	payload, ref := gjson.ParseBytes(n.Event.Payload), n.Event.Incident
	expected := m.open[payload.Get("groupLabels.team").Str]
	if ref.Step > 0 && (expected == nil || expected.isAcknowledged) {
		t.Fatalf("%q is a step of an incident that is acknowledged or resolved", m.clean.describeNotification(n))
	}
	if ref.Step == 2 && n.Event.Time.Sub(m.lastStep[ref.ID]).Round(time.Second) < 10*time.Minute {
		t.Fatalf("%q follows the first step too soon", m.clean.describeNotification(n))
	}
	if ref.Step > 0 {
		m.lastStep[ref.ID] = n.Event.Time
	}
	for _, target := range n.Targets {
		for _, alert := range payload.Get("alerts").Array() {
			name, isFiring := alert.Get("name").Str, alert.Get("status").Str == "firing"
			key := fmt.Sprint(ref.ID, target.ChannelID, name)
			switch {
			case isFiring && (expected == nil || !expected.firing[name] || m.isMuted(name)):
				t.Fatalf("%q has %s, which is muted or does not fire", m.clean.describeNotification(n), name)
			case !isFiring && target.Override == nil && !m.told[key]:
				t.Fatalf("%q resolves %s, of which the channel was not told", m.clean.describeNotification(n), name)
			}
			m.told[key] = isFiring
		}
	}
}

// checkEventualNotification verifies that nothing was lost: in time, every firing alert that is not muted reaches the channel and the steps.
func (m *model) checkEventualNotification(t *rapid.T) {
	m.advance(30 * time.Minute)
	m.check(t)
	for _, state := range m.clean.listOpen() {
		expected := m.open[state.Incident.Group[0].Value]
		for name := range expected.firing {
			if m.isMuted(name) {
				continue
			}
			if !m.told[fmt.Sprint(state.Incident.ID, int64(1), name)] {
				t.Fatalf("the channel was never told of %s", name)
			}
			if !expected.isAcknowledged && state.Incident.EscalationStep != 2 {
				t.Fatalf("incident %+v has not reached its last step", state.Incident)
			}
		}
	}
}

func TestMachineAgreesWithModel(t *testing.T) {
	const silence = `"silences":[{"name":"s","conditions":[{"field":"name","op":"eq","value":"web1"}]}]`
	var catalogs [][2]*snapshot.Snapshot
	for _, timing := range []string{"", `"group_wait":"0s","group_interval":"0s",`, `"group_interval":"1m","repeat_interval":"7m",`} {
		settings := strings.Join([]string{grouped, escalated, inhibited, timing}, "")
		catalogs = append(catalogs, [2]*snapshot.Snapshot{buildCatalog(t, "", settings), buildCatalog(t, "", settings, silence)})
	}
	rapid.Check(t, func(rt *rapid.T) {
		m := &model{
			catalogs: catalogs[rapid.IntRange(0, len(catalogs)-1).Draw(rt, "timing")],
			open:     map[string]*modelIncident{}, told: map[string]bool{}, lastStep: map[string]time.Time{},
		}
		m.clean, m.faulty = newFixture(t, m.catalogs[0]), newFixture(t, m.catalogs[0])
		m.conflicts = &conflictingBucket{Bucket: m.faulty.memory}
		m.faulty.bucket = m.conflicts
		rt.Repeat(map[string]func(*rapid.T){
			"":          m.check,
			"alert":     m.postAlert,
			"alert2":    m.postAlert,
			"command":   m.sendCommand,
			"redeliver": m.redeliver,
			"silence":   m.toggleSilence,
			"conflict":  func(*rapid.T) { m.conflicts.hasConflict = true },
			"advance": func(rt *rapid.T) {
				m.advance(rapid.SampledFrom([]time.Duration{time.Second, 30 * time.Second, 4 * time.Minute, 11 * time.Minute, 5 * time.Hour}).Draw(rt, "duration"))
			},
		})
		m.checkEventualNotification(rt)
	})
}
