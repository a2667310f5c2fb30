package incident

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/bus/timer"
	"github.com/tidings/tidings/internal/catalog/snapshot/snapshottest"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/stages/match"
)

const (
	grouped   = `"group_by":["team"],`
	escalated = `"escalation_policy":"database",`
	inhibited = `"inhibited_by":[{"conditions":[{"field":"kind","op":"eq","value":"outage"}],"equal":["team"]}],`
)

func TestGroupWaitIntervalAndReminders(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", grouped))
	f.fire("a")
	f.advance(10 * time.Second)
	f.fire("b")
	f.advance(time.Minute)
	f.assertNotified("30s ops opened +a +b")

	f.fire("c", "brief")
	f.resolve("a", "brief") // nobody was told of brief
	f.advance(10 * time.Minute)
	f.assertNotified("5m30s ops changed +b +c -a")

	f.fire("b")
	f.assertLastRecord(message.Duplicate, "already fires")
	f.advance(4 * time.Hour)
	f.assertNotified("4h5m30s ops reminder +b +c")

	f.resolve("b", "c")
	f.assertNotified("4h11m10s ops resolved -b -c")
	if last := f.history[len(f.history)-1].Incident; last.Status != message.Resolved || last.AlertCount != 4 || f.getTotals() != (incidents.Totals{}) {
		t.Errorf("the incident ends as %+v with the totals %+v", last, f.getTotals())
	}
	f.resolve("b")
	f.assertLastRecord(message.Filtered, "not firing")
}

func TestIncidentThatNobodyWasToldOfEndsSilently(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", grouped+escalated))
	f.fire("a")
	f.advance(time.Second)
	f.resolve("a")
	f.advance(time.Hour)
	f.assertNotified()
}

func TestSendResolvedFalseStillReportsACommand(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", `"send_resolved":false,`))
	f.fire("a", "b")
	f.resolve("a")
	f.command(message.Resolve)
	f.assertNotified("0s ops opened +a", "0s ops opened +b", "0s ops resolved -b")
	f.fire("b")
	f.assertLastRecord(message.Merged, "opened incident")
}

func TestRecoveryThatFailsTheConditionsStillResolves(t *testing.T) {
	f := newFixture(t, buildCatalog(t, `"conditions":[{"field":"team","op":"eq","value":"db"}],`, ""))
	f.fire("a")
	f.resolve("a")
	f.assertNotified("0s ops opened +a", "0s ops resolved -a")
	if team := gjson.GetBytes(f.notifications[1].Event.Payload, "team").Str; team != "db" {
		t.Errorf("the recovery has the team %q, expected the field of its alarm", team)
	}
}

func TestLateFiringEventDoesNotReopen(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", ""))
	late := f.matchEvents(`{"name":"a"}`)
	f.advance(time.Second)
	f.resolve("a")
	f.apply(late...)
	f.advance(time.Hour)
	f.assertNotified()
	f.assertLastRecord(message.Duplicate, "out of order")
}

func TestResolveDelayDampsFlapping(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", `"resolve_delay":"5m",`))
	for range 3 {
		f.fire("a")
		f.advance(time.Minute)
		f.resolve("a")
		f.advance(4 * time.Minute)
	}
	f.advance(time.Hour)
	f.assertNotified("0s ops opened +a", "16m0s ops resolved -a")
}

func TestResolveTimeoutExcludesDowntime(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", `"resolve_timeout":"2m",`))
	f.fire("repeated", "gone")
	f.now = f.now.Add(5 * time.Minute)
	f.availableSince = f.now
	f.advance(time.Minute)
	f.fire("repeated")
	f.advance(time.Hour)
	f.assertNotified("0s ops opened +repeated", "0s ops opened +gone", "7m0s ops resolved -gone", "8m0s ops resolved -repeated")
}

func TestResolveTimeoutIgnoresAlertsThatTheEdgeTracks(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", `"resolve_timeout":"2m",`))
	inputs := f.matchEvents(`{"name":"a"}`)
	inputs[0].Event.IsTrackedAlert = true
	f.apply(inputs...)
	f.advance(time.Hour)
	f.assertNotified("0s ops opened +a")
}

func TestEscalationRepeatsAndTellsEveryoneOfTheRecovery(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", escalated,
		`"escalation_policies":[{"name":"database","repeat":1,"steps":[{"after":"1m","channels":["primary"]},{"after":"10m","channels":["secondary"]}]}]`))
	f.fire("a")
	f.advance(time.Hour)
	f.assertNotified("0s ops opened +a", "1m0s primary escalated +a", "11m0s secondary escalated +a", "12m0s primary escalated +a", "22m0s secondary escalated +a")
	if override := f.notifications[1].Targets[0].Override; override.Priority != message.High {
		t.Errorf("a step has the priority %s", override.Priority)
	}
	f.resolve("a")
	f.assertNotified("1h0m0s secondary resolved -a", "1h0m0s primary resolved -a", "1h0m0s ops resolved -a")
}

func TestAcknowledgementStopsStepsAndRemindersUntilItLapses(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", grouped+escalated+`"group_wait":"0s","ack_timeout":"5h",`))
	f.fire("a")
	f.advance(time.Minute)
	f.command(message.Acknowledge)
	f.command(message.Acknowledge)
	f.fire("b")
	f.advance(5*time.Hour - time.Second)
	f.assertNotified("0s ops opened +a", "0s primary escalated +a", "1m0s ops acknowledged +a", "5m0s ops changed +a +b")
	f.advance(time.Minute)
	f.assertNotified("5h1m0s ops unacknowledged +a +b", "5h1m0s primary escalated +a +b")
}

func TestOverdueStepDoesNotStartAfterAStoredAcknowledgement(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", escalated))
	f.fire("a")
	f.now = f.now.Add(time.Hour) // no process runs the stage
	f.command(message.Acknowledge)
	f.advance(time.Hour)
	f.assertNotified("0s ops opened +a", "0s primary escalated +a", "1h0m0s ops acknowledged +a")
}

func TestStepThatReachesNobodyIsSkipped(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", escalated))
	f.fire("a")
	step := f.notifications[1].Event
	report := &message.IncidentInput{Action: message.ReportNobody, IncidentID: step.Incident.ID, Event: message.Event{ID: step.ID, Time: f.now}}
	f.apply(report, report)
	f.resolve("a")
	f.assertNotified("0s ops opened +a", "0s primary escalated +a", "0s secondary escalated +a", "0s secondary resolved -a", "0s ops resolved -a")
}

func TestSilenceMutesUntilItEndsOrIsDeleted(t *testing.T) {
	const silences = `"silences":[{"name":"a","until":"2027-01-04T12:25:00Z","conditions":[{"field":"name","op":"eq","value":"a"}]},
		{"name":"others","conditions":[{"field":"name","op":"ne","value":"a"}]}]`
	f := newFixture(t, buildCatalog(t, "", escalated, silences))
	f.fire("a", "b", "c")
	f.resolve("c")
	f.advance(26 * time.Minute)
	f.assertNotified("0s ops silenced +a", "0s ops silenced +b", "0s ops silenced +c", "25m0s ops opened +a", "25m0s primary escalated +a")
	f.changeCatalog(buildCatalog(t, "", escalated))
	f.assertNotified("26m0s ops opened +b", "26m0s primary escalated +b")
}

func TestSilencePausesOrSkipsSteps(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", escalated, `"silences":[{"name":"s","channels":["primary"]}]`))
	f.fire("a")
	f.assertNotified("0s ops opened +a", "0s secondary escalated +a")

	f = newFixture(t, buildCatalog(t, "", escalated, `"silences":[{"name":"s","from":"2027-01-04T12:05:00Z","until":"2027-01-04T13:00:00Z"}]`))
	f.fire("a")
	f.advance(2 * time.Hour)
	f.assertNotified("0s ops opened +a", "0s primary escalated +a", "20m0s ops silenced +a", "1h0m0s ops changed +a", "1h0m0s secondary escalated +a")
}

func TestSilenceOfAnotherTeamDoesNotMute(t *testing.T) {
	f := newFixture(t, buildCatalog(t, `"team":"db",`, "", `"silences":[{"name":"s","team":"web"}]`))
	f.fire("a")
	f.assertNotified("0s ops opened +a")
}

func TestInhibitionAcrossRules(t *testing.T) {
	rules := `"rules":[` + formatRule("outages", `"conditions":[{"field":"kind","op":"eq","value":"outage"}],`, "") + "," +
		formatRule("others", `"otherwise":true,`, inhibited) + `]`
	f := newFixture(t, buildCatalog(t, "", "", rules))
	f.post(`{"name":"a","team":"db"}`, `{"name":"b","team":"web"}`, `{"name":"power","kind":"outage","team":"db"}`)
	f.assertNotified("0s ops silenced +a", "0s ops opened +b", "0s ops opened +power")
	f.advance(time.Minute)
	f.resolve("power")
	f.advance(time.Hour)
	f.assertNotified("1m0s ops resolved -power", "6m0s ops opened +a")
}

func TestAlertThatResolvesSoonAfterItsInhibitorPagesNobody(t *testing.T) {
	for settings, expected := range map[string][]string{
		"":                       {"5m0s ops opened +b", "5m0s primary escalated +b"},
		`"group_interval":"2m",`: {"2m0s ops opened +b", "2m0s primary escalated +b"},
	} {
		f := newFixture(t, buildCatalog(t, "", inhibited+escalated+settings))
		f.post(`{"name":"power","kind":"outage","team":"db"}`)
		f.fire("a", "b")
		f.resolve("power")
		f.checkedCount = len(f.notifications)
		f.advance(time.Minute)
		f.resolve("a")
		f.advance(5 * time.Minute)
		f.assertNotified(expected...)
	}
}

func TestRecoveryIsSentAfterItsInhibitorResolved(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", inhibited+`"repeat_interval":"1m",`))
	f.fire("a")
	f.post(`{"name":"power","kind":"outage","team":"db"}`)
	f.advance(time.Minute)
	f.resolve("power")
	f.checkedCount = len(f.notifications)
	f.resolve("a")
	f.assertNotified("1m0s ops resolved -a")
}

func TestVoiceChannelIsNotCalledForPartialRecoveryOrAcknowledgement(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", grouped+`"group_wait":"0s","group_interval":"0s",`, `"channels":[{"name":"ops","type":"voice"}]`, `"escalation_policies":[]`))
	f.fire("a", "b")
	f.resolve("a")
	f.command(message.Acknowledge)
	f.fire("c")
	f.assertNotified("0s ops opened +a +b", "0s ops changed +b +c")
}

func TestUndecodableRecordBlocksNoTimer(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", "", `"silences":[{"name":"s"}]`))
	f.fire("a")
	f.assertNotified("0s ops silenced +a")
	payload := []byte{bus.FormatVersion + 1}
	f.requireNoError(f.memory.Commit(t.Context(),
		timer.Encode(timer.Timer{Key: incidents.StatePrefix + "newer", Due: timer.Never, Payload: payload}),
		timer.Encode(timer.Timer{Key: incidents.OutputPrefix + "newer", Due: f.now, Payload: payload})))
	f.changeCatalog(buildCatalog(t, "", ""))
	f.assertNotified("0s ops opened +a")
	if len(f.undecodableKeys) != 1 {
		t.Errorf("postponed the timers %q, expected the undecodable output", f.undecodableKeys)
	}
}

func TestInhibitorsMuteNeitherThemselvesNorEachOther(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", ""))
	f.post(`{"name":"power","kind":"outage","team":"db"}`)
	f.changeCatalog(buildCatalog(t, "", inhibited)) // the alert that already fires becomes an inhibitor
	f.fire("a")
	f.post(`{"name":"network","kind":"outage","team":"db"}`)
	f.assertNotified("0s ops opened +power", "0s ops silenced +a", "0s ops opened +network")
}

func TestQuietHoursMuteChannelsButNotSteps(t *testing.T) {
	f := newFixture(t, buildCatalog(t, `"quiet_hours":{"from":"11:00","to":"13:00"},`, grouped+escalated))
	f.fire("a", "b")
	f.advance(time.Minute)
	f.command(message.Acknowledge)
	f.resolve("a")
	f.advance(time.Hour)
	f.assertNotified("30s ops silenced +a +b", "30s primary escalated +a +b", "1h0m0s ops opened +b")

	f.advance(23 * time.Hour)
	f.resolve("b")
	for _, target := range f.notifications[len(f.notifications)-1].Targets {
		if isHeld := !target.ScheduledUntil.IsZero(); isHeld != (target.Override == nil) {
			t.Errorf("the recovery for channel %d is scheduled until %v", target.ChannelID, target.ScheduledUntil)
		}
	}
}

func TestCapsApplyToChannelsButNotToSteps(t *testing.T) {
	f := newFixture(t, buildCatalog(t, `"caps":[{"limit":1,"per":"1h"}],`, escalated))
	f.fire("a", "b")
	f.assertNotified("0s ops opened +a", "0s primary escalated +a", "0s ops capped +b", "0s primary escalated +b")
	f.resolve("b")
	f.assertNotified("0s primary resolved -b")
}

func TestRuleChangesWhileAnIncidentIsOpen(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", grouped))
	f.fire("a")
	f.advance(time.Minute)
	edited := strings.Replace(formatRule("alerts", "", `"repeat_interval":"10m",`), `["ops"]`, `["ops","primary"]`, 1)
	f.changeCatalog(buildCatalog(t, "", "", `"rules":[`+edited+`]`))
	f.fire("a") // it stays in its incident, although group_by has changed
	f.advance(10 * time.Minute)
	f.assertNotified("30s ops opened +a", "1m0s primary opened +a", "10m30s ops reminder +a", "11m0s primary reminder +a")

	for name, rules := range map[string]string{"deleted": "", "disabled": formatRule("alerts", `"enabled":false,`, "")} {
		f := newFixture(t, buildCatalog(t, "", escalated))
		f.fire("a")
		f.changeCatalog(buildCatalog(t, "", "", `"rules":[`+rules+`]`))
		f.advance(time.Hour)
		f.assertNotified("0s ops opened +a", "0s primary escalated +a")
		if timeline := f.history[len(f.history)-1].Timeline; !strings.Contains(timeline[0].Text, name) || len(f.listOpen()) > 0 {
			t.Errorf("after its rule was %s, the timeline ends with %+v", name, timeline)
		}
	}
}

func TestOversizedAndKeylessAlertsAreNotified(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", ""))
	f.post(`{"name":"a","trace":"`+strings.Repeat("x", 2*maxAlertBytes)+`"}`, `"only text"`, `{}`)
	f.assertLastRecord(message.Merged, "no alert key")
	if len(f.notifications) != 3 || len(f.notifications[0].Event.Payload) > maxAlertBytes {
		t.Errorf("there are %d notifications, expected 3 small ones", len(f.notifications))
	}
}

// countingBucket counts the bytes that are read and written.
type countingBucket struct {
	incidents.Bucket
	byteCount int
}

func (b *countingBucket) Get(ctx context.Context, keys ...string) (map[string]kv.Entry, error) {
	entries, err := b.Bucket.Get(ctx, keys...)
	for _, entry := range entries {
		b.byteCount += len(entry.Value)
	}
	return entries, err
}

func (b *countingBucket) Commit(ctx context.Context, writes ...kv.Write) error {
	for _, write := range writes {
		b.byteCount += len(write.Value)
	}
	return b.Bucket.Commit(ctx, writes...)
}

func listNames(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint("host-", i))
	}
	return names
}

func TestFullIncident(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", grouped))
	f.fire(listNames(maxIncidentAlerts + 1)...)
	f.assertLastRecord(message.Failed, "is full: the limit is 10000 alerts")
	f.advance(time.Minute)
	if payload := gjson.ParseBytes(f.notifications[0].Event.Payload); payload.Get("alerts.#").Int()+payload.Get("truncatedAlerts").Int() != maxIncidentAlerts {
		t.Errorf("the notification lists %s alerts and omits %s", payload.Get("alerts.#"), payload.Get("truncatedAlerts"))
	}

	f.resolve("host-1") // copies the index changes of the previous batch
	counter := &countingBucket{Bucket: f.memory}
	f.bucket = counter
	f.resolve("host-5000")
	if totalBytes := f.getTotals().AlertBytes; counter.byteCount > totalBytes/20 {
		t.Errorf("a change to one alert read and wrote %d bytes, in an incident with %d bytes of fields", counter.byteCount, totalBytes)
	}

	f.command(message.Resolve)
	f.advance(2 * resolvedRetention)
	for _, prefix := range []string{incidents.StatePrefix, incidents.PagePrefix, incidents.WakePrefix} {
		changes, _ := f.memory.ListPage(t.Context(), prefix+">", 1, 1<<20)
		for _, change := range changes {
			if change.Size > 0 {
				t.Fatalf("%s outlasts its incident", change.Key)
			}
		}
	}
	f.requireNoError(beginTransaction(t.Context(), f.memory, &f.keys).copyIndexChanges())
	changes, _ := f.keys.ListPage(t.Context(), indexEntryPrefix+">", 1, 1<<20)
	if len(changes) != maxIncidentAlerts+1 {
		t.Errorf("the index has %d entries, expected one for each alert and one for the group", len(changes))
	}
	for _, change := range changes {
		var entry incidents.IndexEntry
		if incidents.Decode(change.Value, &entry) != nil || entry.ExpiresAt == 0 {
			t.Fatalf("the index entry %s never expires", change.Key)
		}
	}
}

func TestPresetLeadsWithTheCauseOfAnOutage(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", grouped))
	bodies := formatBodies(`{"name":%[1]q,"team":"db","labels":{"alertname":"InstanceDown","severity":"warning","instance":%[1]q},"annotations":{"summary":"No *scrape* for 5m"}}`, listNames(299))
	f.post(append(bodies, `{"name":"dc","team":"db","labels":{"alertname":"DatacenterDown","severity":"critical"}}`)...)
	f.advance(time.Minute)
	content, err := f.snap.RenderTemplate("preset:incident", fields.NewSet(&f.notifications[0].Event))
	f.requireNoError(err)
	if expected := "🔥 Firing: DatacenterDown, InstanceDown · db (critical), 300 alerts"; content.Title != expected {
		t.Errorf("the title is %q, expected %q", content.Title, expected)
	}
	if len(content.Text) > 1000 || !strings.Contains(content.Text, "1 × DatacenterDown, 299 × InstanceDown") || !strings.Contains(content.Text, "and 290 more") {
		t.Errorf("the message is not a short summary:\n%s", content.Text)
	}
	t.Log(content.Text)
}

func TestInhibitionDoesNotNameAnotherTeamsAlert(t *testing.T) {
	rules := `"rules":[` + formatRule("outages", `"team":"infra","conditions":[{"field":"kind","op":"eq","value":"outage"}],`, "") + "," +
		formatRule("others", `"team":"db",`, inhibited) + `]`
	f := newFixture(t, buildCatalog(t, "", "", rules))
	f.post(`{"name":"power","kind":"outage","team":"db"}`)
	f.fire("a")
	for _, state := range f.listOpen() {
		if state.Incident.MuteReason == `inhibited by an alert of team "infra"` {
			return
		}
	}
	t.Errorf("no incident is inhibited by the team's name: %+v", f.records)
}

func TestEventWithoutKeyKeepsItsText(t *testing.T) {
	for body, expected := range map[string][2]string{
		`{"msg":"the certificate expires"}`:                                         {"checks: check", "the certificate expires"},
		`{"Message":"Visit the URL","SubscribeURL":"https://sns.example/?Token=t"}`: {"checks: check", "https://sns.example/?Token=t"},
		`{"Subject":"Failover","Message":"db-1 failed over"}`:                       {"Failover", "db-1 failed over"},
		`{"unknown":1}`: {"checks: check", `{"unknown":1}`},
	} {
		f := newFixture(t, buildCatalog(t, "", ""))
		f.post(body)
		payload := gjson.ParseBytes(f.notifications[0].Event.Payload)
		if got := [2]string{payload.Get("Incident.title").Str, payload.Get("alerts.0.alert.summary").Str}; got != expected {
			t.Errorf("%s has the title and summary %q, expected %q", body, got, expected)
		}
	}
}

func TestHeartbeatResolvesDespiteRenameAndRuleSettings(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", "")) // its alert_key and resolve_when are for other events
	for _, change := range [][2]string{{"heartbeat.down", "old"}, {"heartbeat.up", "new"}} {
		f.now = f.now.Add(time.Second)
		event := snapshottest.Event("checks", change[0], fmt.Sprintf(`{"name":%q,"fingerprint":"heartbeat-1","summary":%q}`, change[1], change[0]), f.now)
		event.ID, event.ContentType = message.NewEventID(f.now), message.HeartbeatContentType
		var out message.Outbox
		f.requireNoError(match.MatchEvents(t.Context(), f.snap, &f.keys, nil, []*message.Event{event}, &out))
		f.apply(out.Incidents...)
		f.advance(0)
	}
	f.assertNotified("1s ops opened +old", "2s ops resolved -new")
	if summary := gjson.GetBytes(f.notifications[1].Event.Payload, "alerts.0.alert.summary").Str; summary != "heartbeat.up" {
		t.Errorf("the recovery has the summary %q, expected its own", summary)
	}
}
