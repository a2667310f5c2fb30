package match

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

func TestMatchEventsSelectsMatchingRulesAndLogsOthers(t *testing.T) {
	f := newFixture(t,
		`"event":"stock.*","channels":["a","b"],"ref":"{{.sku}}"`,
		`"event":"stock.low","conditions":[{"field":"stock","op":"lt","value":"10"}],"ref":"{{.sku}}"`,
		`"event":"order.*"`,
		`"enabled":false`)
	if m := f.assertDecision(f.newEvent(0, `{"sku":"cup","stock":3}`), "r1>a r1>b r2>a"); m.Targets[0].Ref != "cup" {
		t.Errorf("ref is %q", m.Targets[0].Ref)
	}
	record := f.assertDecision(f.newEvent(0, `{"sku":"cup","stock":30}`), "r1>a r1>b filtered").Decisions[0]
	assertContains(t, record.Rule+" "+record.Ref+" "+record.Reason, "r2 cup", "stock lt", "30")

	other := f.newEvent(0, "")
	other.Name = "refund"
	if m := f.assertDecision(other, "unmatched"); m.Result.Outcome != message.NoRule {
		t.Errorf("result: %+v", m.Result)
	}
	if f.reads+f.commits > 0 {
		t.Error("events without keys accessed the store")
	}
}

func TestOtherwiseRuleAppliesOnlyWhenNoRuleMatches(t *testing.T) {
	f := newFixture(t, `"otherwise":true`, `"conditions":[{"field":"team","op":"eq","value":"db"}],"dedupe":{"key":"k","window":"1h"}`)
	f.assertDecision(f.newEvent(0, `{"team":"web"}`), "r1>a filtered")
	f.assertDecision(f.newEvent(0, `{"team":"db"}`), "r2>a")
	f.assertDecision(f.newEvent(0, `{"team":"db"}`), "duplicate") // r2's conditions hold, so the otherwise rule does not apply
}

func TestManyFilteredRulesShareOneRecord(t *testing.T) {
	var rules []string
	for i := range maxExplainedRules + 1 {
		rules = append(rules, fmt.Sprintf(`"conditions":[{"field":"n","op":"eq","value":%d}]`, i+1))
	}
	f := newFixture(t, rules...)
	f.assertDecision(f.newEvent(0, `{"n":7}`), "r7>a")
	m := f.assertDecision(f.newEvent(0, `{"n":99}`), "filtered")
	assertContains(t, m.Decisions[0].Reason+m.Result.Reason, "11 rules", message.ReasonCondition)
}

func TestDisabledChannelsAreSkipped(t *testing.T) {
	f := newFixture(t, `"channels":[{"name":"a","enabled":false},"off","gone"],"dedupe":{"key":"k","window":"1h"}`)
	m := f.assertDecision(f.newEvent(0, ""), "filtered@a filtered@off filtered@gone")
	if m.Result.Outcome != message.NoChannel || f.reads > 0 {
		t.Errorf("result %+v after %d reads", m.Result, f.reads)
	}
	f = newFixture(t, `"channels":["off","b"],"dedupe":{"key":"k","window":"1h"}`)
	f.assertDecision(f.newEvent(0, ""), "r1>b filtered@off")
	if m := f.assertDecision(f.newEvent(0, ""), "duplicate"); m.Result.Reason != message.ReasonDuplicate {
		t.Errorf("result: %+v", m.Result)
	}
}

func TestSilencedEventStoresNoKey(t *testing.T) {
	f := newFixtureWithSnapshot(t, compileCatalog(t,
		`{"name":"maintenance","until":"2026-03-02T04:10:00Z"},{"name":"opt-out","channels":["b"],"conditions":[{"field":"m","op":"eq","value":7}]}`,
		`"channels":["a","b"],"dedupe":{"key":"{{.m}}","window":"1h"}`))
	m := f.assertDecision(f.newEvent(0, `{"m":"7"}`), "silenced@a silenced@b")
	assertContains(t, m.Result.Reason+m.Decisions[0].Reason, message.ReasonSilenced, "maintenance")
	f.assertDecision(f.newEvent(10*time.Minute, `{"m":"7"}`), "r1>a silenced@b")
	f.assertDecision(f.newEvent(0, `{"m":"8"}`), "r1>a r1>b")
}

func TestDedupeAcceptsStateChange(t *testing.T) {
	f := newFixture(t, `"dedupe":{"key":"{{.host}}","window":"30m","state":"{{.state}}"}`)
	const down, up = `{"host":"db-1","state":"down"}`, `{"host":"db-1","state":"up"}`
	f.assertDecision(f.newEvent(0, down), "r1>a")
	f.assertDecision(f.newEvent(time.Minute, up), "r1>a")
	third := f.assertDecision(f.newEvent(time.Minute, down), "r1>a")
	repeat := f.assertDecision(f.newEvent(30*time.Minute-1, down), "duplicate")
	assertContains(t, repeat.Decisions[0].Reason, third.Event.ID, "30m", `"db-1"`)
	f.assertDecision(f.newEvent(1, down), "r1>a")
}

func TestDedupeSeesStateChangeThatFailsTheConditions(t *testing.T) {
	f := newFixture(t, `"conditions":[{"field":"severity","op":"eq","value":"critical"}],"dedupe":{"key":"k","window":"30m","state":"{{.state}}"}`)
	const down = `{"severity":"critical","state":"down"}`
	f.assertDecision(f.newEvent(0, down), "r1>a")
	f.assertDecision(f.newEvent(time.Second, `{"severity":"warning","state":"down"}`), "filtered")
	f.assertDecision(f.newEvent(time.Second, down), "duplicate")
	f.assertDecision(f.newEvent(time.Second, `{"severity":"ok","state":"up"}`), "filtered")
	f.assertDecision(f.newEvent(time.Second, down), "r1>a")
}

func TestDedupeSeesStateChangeAmongManyRules(t *testing.T) {
	rules := []string{`"conditions":[{"field":"severity","op":"eq","value":"critical"},{"field":"host","op":"eq","value":"a"}],
		"dedupe":{"key":"{{.host}}","window":"30m","state":"{{.state}}"}`}
	for i := range maxExplainedRules {
		rules = append(rules, fmt.Sprintf(`"conditions":[{"field":"host","op":"eq","value":%d}],"dedupe":{"key":"{{ .host }}/x","window":"30m","state":"{{.state}}"}`, i))
	}
	f := newFixture(t, rules...)
	const down = `{"host":"a","severity":"critical","state":"down"}`
	f.assertDecision(f.newEvent(0, down), "r1>a")
	recovery := f.newEvent(time.Second, `{"host":"a","severity":"ok","state":"up"}`)
	f.assertDecision(recovery, "filtered")
	f.assertDecision(f.newEvent(time.Second, down), "r1>a")
	if candidates, _ := f.snap.Candidates(fields.NewSet(recovery), maxExplainedRules); len(candidates) != 1 {
		t.Errorf("the recovery has %d candidate rules, expected only that of its host", len(candidates))
	}
}

func TestControlIsSkippedWhenKeyOrLimitIsInvalid(t *testing.T) {
	f := newFixture(t, `"dedupe":{"key":"{{.host}}","window":"1h"},"digest":{"key":"{{.team}}","window":"1m"},
		"caps":[{"key":"{{.host}}","limit":0,"per":"day"},{"name":"tier","limit":"{{.quota}}","per":"1h"}]`)
	for range 2 {
		target := f.assertDecision(f.newEvent(0, `{"quota":"NaN"}`), "r1>a").Targets[0]
		assertContains(t, target.Note, "dedupe skipped", "caps[0] skipped", `cap "tier" skipped: the limit "NaN"`, "digest skipped")
		if !target.ScheduledUntil.IsZero() {
			t.Errorf("scheduled until %s", target.ScheduledUntil)
		}
	}
}

func TestDailyCapUsesTemplatedLimitAndResetsAtLocalMidnight(t *testing.T) {
	f := newFixture(t, `"caps":[{"key":"{{.m}}","limit":"{{if .gold}}2{{else}}1{{end}}","per":"day"}]`)
	const plain, gold = `{"m":1}`, `{"m":2,"gold":true}`
	f.assertDecision(f.newEvent(0, plain), "r1>a")
	f.assertDecision(f.newEvent(0, gold), "r1>a")
	f.assertDecision(f.newEvent(time.Hour, gold), "r1>a")
	f.assertDecision(f.newEvent(time.Hour, gold), "capped")
	assertContains(t, f.assertDecision(f.newEvent(10*time.Hour-1, plain), "capped").Decisions[0].Reason, `1 per day for key "1"`)
	f.assertDecision(f.newEvent(1, plain), "r1>a")
}

func TestSharedCapCountsEventOnce(t *testing.T) {
	f := newFixture(t, `"caps":[{"name":"sms","limit":1,"per":"1h"}]`, `"caps":[{"name":"sms","limit":2,"per":"1h"}]`)
	f.assertDecision(f.newEvent(0, ""), "r1>a r2>a")
	second := f.newEvent(0, "")
	f.assertDecision(second, "r2>a capped")
	f.assertDecision(f.newEvent(0, ""), "capped capped")
	f.assertDecision(second, "r2>a capped")
}

func TestCapHoldsForOutOfOrderEvents(t *testing.T) {
	f := newFixture(t, `"caps":[{"limit":2,"per":"1m"}]`)
	first, late, later := f.newEvent(0, ""), f.newEvent(40*time.Second, ""), f.newEvent(time.Second, "")
	f.assertDecision(first, "r1>a")
	f.assertDecision(f.newEvent(40*time.Second, ""), "r1>a")
	f.assertDecision(late, "r1>a") // an accepted event on each side, but no 1m window contains both
	f.assertDecision(later, "capped")
}

func TestDigestWindowsAndQuietHours(t *testing.T) {
	f := newFixture(t, `"digest":{"key":"{{.team}}","window":"5m"},"quiet_hours":{"from":"12:08","to":"13:00"},
		"dedupe":{"key":"{{.host}}","window":"1h","state":"{{.ok}}"},"caps":[{"limit":4,"per":"day"}],
		"bypass":[{"field":"ok","op":"exists"}]`)
	post := func(delay time.Duration, body string) message.Target {
		return f.assertDecision(f.newEvent(delay, body), "r1>a").Targets[0]
	}
	first := post(0, `{"team":"db","host":1}`)
	other, second := post(time.Minute, `{"team":"web","host":2}`), post(time.Minute, `{"team":"db","host":3}`)
	next := post(3*time.Minute, `{"team":"db","host":4}`)
	if first.Digest != second.Digest || first.Digest == other.Digest || first.Digest == next.Digest {
		t.Errorf("digests: %q %q %q %q", first.Digest, second.Digest, other.Digest, next.Digest)
	}
	for target, expected := range map[message.Target]time.Duration{second: 5 * time.Minute, other: 6 * time.Minute, next: time.Hour} {
		if !target.ScheduledUntil.Equal(noon.Add(expected)) {
			t.Errorf("%s, expected %v after noon", target.ScheduleReason, expected)
		}
	}
	assertContains(t, next.ScheduleReason, "quiet hours", "13:00:00+08:00")

	recovery := post(5*time.Minute, `{"team":"db","host":4,"ok":true}`)
	if !recovery.Recovers || recovery.DedupeKey != next.DedupeKey || !recovery.ScheduledUntil.IsZero() {
		t.Errorf("the recovery is %+v", recovery)
	}
}

func TestDedupeKeyIsReleasedWhenAllDeliveriesFail(t *testing.T) {
	f := newFixture(t, `"channels":["a","b"],"dedupe":{"key":"k","window":"1h"}`)
	event := f.newEvent(0, "")
	dedupeKey := f.assertDecision(event, "r1>a r1>b").Targets[0].DedupeKey
	failed := func(record string) *message.DedupeKeyRelease {
		return &message.DedupeKeyRelease{Key: dedupeKey, EventID: event.ID, RecordID: record, DeliveryCount: 2}
	}
	f.releaseKeys(failed("a"), failed("a"), &message.DedupeKeyRelease{Key: "unknown"})
	f.assertDecision(f.newEvent(0, ""), "duplicate")
	f.releaseKeys(failed("b"))
	f.assertDecision(event, "r1>a r1>b") // a redelivery does not acquire the key again
	f.assertDecision(f.newEvent(0, ""), "r1>a r1>b")
	f.releaseKeys(failed("a"), failed("b")) // another event has acquired the key
	f.assertDecision(f.newEvent(0, ""), "duplicate")
}

func TestIdempotencyKeys(t *testing.T) {
	f := newFixture(t, `"conditions":[{"field":"ok","op":"exists"}]`)
	newKeyedEvent := func(delay time.Duration, body string) *message.Event {
		event := f.newEvent(delay, body)
		event.IdempotencyKey = "order 1"
		return event
	}
	const ok = `{"ok":1}`
	f.assertDecision(newKeyedEvent(0, ""), "filtered") // no delivery, so the key is not stored
	failed := f.assertDecision(newKeyedEvent(0, ok), "r1>a")
	f.releaseKeys(&message.DedupeKeyRelease{Key: failed.IdempotencyKey, EventID: failed.Event.ID})
	first := newKeyedEvent(0, ok)
	f.assertDecision(first, "r1>a")
	if m := f.assertDecision(newKeyedEvent(24*time.Hour-1, ok), "duplicate"); m.Result.DuplicateOf != first.ID {
		t.Errorf("result: %+v", m.Result)
	}
	f.assertDecision(first, "r1>a")
	otherSourceEvent := newKeyedEvent(0, ok)
	otherSourceEvent.Source = "other"
	f.assertDecision(otherSourceEvent, "unmatched")
	f.assertDecision(newKeyedEvent(1, ok), "r1>a")
}

func TestReplaySkipsAllControlsExceptSilences(t *testing.T) {
	f := newFixtureWithSnapshot(t, compileCatalog(t, `{"channels":["b"]}`, `"channels":["a","b"],"dedupe":{"key":"k","window":"1h"},"caps":[{"limit":1,"per":"day"}]`))
	for _, replayOf := range []string{"earlier", "", "earlier"} {
		event := f.newEvent(0, "")
		event.IdempotencyKey, event.ReplayOf = "same", replayOf
		f.assertDecision(event, "r1>a silenced@b")
	}
}

func TestBatchSharesCommits(t *testing.T) {
	f := newFixture(t, `"dedupe":{"key":"{{.n}}","window":"1h"}`)
	var batch []*message.Event
	for i := range 3000 {
		batch = append(batch, f.newEvent(0, fmt.Sprintf(`{"n":%d}`, i%1500)))
	}
	for i, m := range f.decide(batch...) {
		if passed := len(m.Targets) > 0; passed != (i < 1500) {
			t.Fatalf("event %d: %s", i, f.summarize(m))
		}
	}
	if f.commits != 2 {
		t.Errorf("1,500 keys took %d commits", f.commits)
	}
}

func TestDecisionIsRetriedAfterWriteConflict(t *testing.T) {
	f := newFixture(t, `"dedupe":{"key":"k","window":"1h"}`)
	local, remote := f.newEvent(0, ""), f.newEvent(time.Millisecond, "")
	f.beforeCommit = func() { f.assertDecision(remote, "r1>a") }
	f.assertDecision(local, "duplicate")
}

func TestHistoryIsBoundedAndCountsPrunedEventsOnce(t *testing.T) {
	const limit = 3 * maxGraceEvents
	f := newFixture(t, fmt.Sprintf(`"dedupe":{"key":"k","window":"1h","state":"{{.up}}"},"caps":[{"limit":%d,"per":"day"}]`, limit))
	var batch []*message.Event
	for i := range limit + 1 {
		batch = append(batch, f.newEvent(time.Millisecond, fmt.Sprintf(`{"up":%d}`, i%2)))
	}
	f.decide(batch[:limit-1]...)
	for i, m := range f.decide(batch...) {
		if passed := len(m.Targets) > 0; passed != (i < limit) {
			t.Fatalf("event %d: %s", i, f.summarize(m))
		}
	}
	for key, entry := range f.entries {
		if len(entry.Value) > 100*maxGraceEvents {
			t.Errorf("key %s has %d bytes", key, len(entry.Value))
		}
	}
}

func TestUnreadableHistoryIsTreatedAsEmpty(t *testing.T) {
	f := newFixture(t, `"dedupe":{"key":"k","window":"1h"}`)
	key := f.assertDecision(f.newEvent(0, ""), "r1>a").Targets[0].DedupeKey
	for _, value := range []string{"\x03a later format", "\x01" + strings.Repeat("\xc1", 9)} {
		entry := f.entries[key]
		entry.Value = []byte(value)
		f.entries[key] = entry
		f.assertDecision(f.newEvent(0, ""), "r1>a")
		f.assertDecision(f.newEvent(0, ""), "duplicate")
	}
}

func TestRecoveryIsNotDuplicateOfAlert(t *testing.T) {
	f := newFixture(t, `"dedupe":{"key":"{{.host}}","window":"1h"},"bypass":[{"field":"ok","op":"exists"}]`)
	f.assertDecision(f.newEvent(0, `{"host":1}`), "r1>a")
	f.assertDecision(f.newEvent(time.Minute, `{"host":1,"ok":true}`), "r1>a")
	f.assertDecision(f.newEvent(time.Minute, `{"host":1,"ok":true}`), "duplicate")
	f.assertDecision(f.newEvent(time.Minute, `{"host":1}`), "r1>a")
}

func TestKeyWithoutFieldsIsSkippedAndBareKeyNamesField(t *testing.T) {
	const key = `"key":"{{.merchant}}/{{.sku}}"`
	f := newFixture(t, `"dedupe":{`+key+`,"window":"1h"},"digest":{`+key+`,"window":"1m"},"caps":[{`+key+`,"limit":1,"per":"day"}]`)
	for range 2 {
		assertContains(t, f.assertDecision(f.newEvent(0, `{}`), "r1>a").Targets[0].Note, "dedupe skipped", "caps[0] skipped", "digest skipped")
	}
	f = newFixture(t, `"dedupe":{"key":"host","window":"1h","state":"status"}`)
	f.assertDecision(f.newEvent(0, `{"host":"db-8","status":"down"}`), "r1>a")
	f.assertDecision(f.newEvent(0, `{"host":"db-9","status":"down"}`), "r1>a")
	f.assertDecision(f.newEvent(0, `{"host":"db-9","status":"down"}`), "duplicate")
	f.assertDecision(f.newEvent(0, `{"host":"db-9","status":"up"}`), "r1>a")
}

func TestDisabledChannelHidesNoStateChange(t *testing.T) {
	const dedupe = `"dedupe":{"key":"k","window":"1h","state":"{{.up}}"}`
	f := newFixture(t, `"channels":["a",{"name":"b","enabled":false}],`+dedupe)
	enabled, disabled := compileCatalog(t, "", `"channels":["a","b"],`+dedupe), compileCatalog(t, "", `"channels":["off"],`+dedupe)
	f.assertDecision(f.newEvent(0, `{"up":0}`), "r1>a filtered@b")
	f.snap = enabled
	repeat := f.newEvent(0, `{"up":0}`)
	f.assertDecision(repeat, "r1>b duplicate@a")
	f.assertDecision(repeat, "r1>b duplicate@a")
	f.snap = disabled
	f.assertDecision(f.newEvent(0, `{"up":1}`), "filtered@off")
	commits := f.commits
	f.assertDecision(f.newEvent(0, `{"up":1}`), "filtered@off")
	if f.commits != commits {
		t.Error("a stopped event that changes no state caused a write")
	}
	f.snap = enabled
	f.assertDecision(f.newEvent(0, `{"up":0}`), "r1>a r1>b")
}

func TestHistoryOfFormat1IsDecoded(t *testing.T) {
	f := newFixture(t, `"dedupe":{"key":"k","window":"1h"},"quiet_hours":{"from":"13:00","to":"20:00"},"bypass":[{"field":"ok","op":"exists"}]`)
	first := f.newEvent(0, "")
	key := f.assertDecision(first, "r1>a").Targets[0].DedupeKey
	value := msgp.AppendString(msgp.AppendInt64([]byte("\x01\x94\x91\x95\x92"), first.Time.UnixNano()), first.ID)
	value = msgp.AppendDuration(append(value, "\xa0\x00\x90\xc2\x00\x92\x00\xa0"...), time.Hour+gracePeriod)
	f.entries[key] = kv.Entry{Value: value, Revision: f.entries[key].Revision}

	assertContains(t, f.assertDecision(f.newEvent(time.Minute, ""), "duplicate").Decisions[0].Reason, first.ID)
	f.assertDecision(f.newEvent(time.Hour, ""), "r1>a")
	if recovery := f.assertDecision(f.newEvent(time.Hour, `{"ok":true}`), "r1>a").Targets[0]; recovery.UnsentAlarm != nil {
		t.Error("the recovery of an alarm in a format 1 history is withheld")
	}
}
