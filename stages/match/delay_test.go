package match

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

func buildDelayRule(restart bool) string {
	return fmt.Sprintf(`"delay":{"key":"{{.cart}}","duration":"1h","restart":%t,"cancel_events":["paid"]}`, restart)
}

func (f *fixture) newCancelEvent(delay time.Duration, body string) *message.Event {
	event := f.newEvent(delay, body)
	event.Name = "paid"
	return event
}

func assertCancels(t testingT, m *message.MatchedEvent, expected ...*message.Event) {
	t.Helper()
	if !slices.EqualFunc(m.DelayCancellations, expected, func(c message.DelayCancellation, e *message.Event) bool { return c.EventID == e.ID }) {
		t.Fatalf("event %s has the cancellations %+v, expected those of %+v", m.Event.ID, m.DelayCancellations, expected)
	}
}

// The model has one waiting event per key. Each batch is decided twice, as after a crash, and must equal the model both times.
func TestDelayMatchesModelAcrossRedelivery(t *testing.T) {
	for _, restart := range []bool{false, true} {
		snap := compileCatalog(t, "", buildDelayRule(restart))
		rapid.Check(t, func(t *rapid.T) {
			f, lastStart := newFixtureWithSnapshot(t, snap), map[string]*message.Event{}
			for range rapid.IntRange(1, 8).Draw(t, "batch count") {
				var batch []*message.Event
				var summaries []string
				var cancelled [][]*message.Event
				for range rapid.IntRange(1, 6).Draw(t, "batch size") {
					body := fmt.Sprintf(`{"cart":%d}`, rapid.IntRange(1, 2).Draw(t, "cart"))
					event := f.newEvent(rapid.SampledFrom([]time.Duration{0, time.Second, 10 * time.Minute, 30 * time.Minute}).Draw(t, "interval"), body)
					if rapid.IntRange(0, 2).Draw(t, "kind") == 0 {
						event.Name = "paid"
					}
					previous := lastStart[body]
					isWaiting := previous != nil && event.Time.Sub(previous.Time) < time.Hour
					summary, ended := "r1>a", []*message.Event(nil)
					switch {
					case event.Name == "paid" && isWaiting:
						summary, ended, lastStart[body] = "filtered", append(ended, previous), nil
					case event.Name == "paid" && previous != nil && event.Time.Sub(previous.Time) < time.Hour+lateCancelWindow:
						summary, ended = "unmatched", append(ended, previous)
					case event.Name == "paid":
						summary = "unmatched"
					case isWaiting && !restart:
						summary = "duplicate"
					case isWaiting:
						ended, lastStart[body] = append(ended, previous), event
					default:
						lastStart[body] = event
					}
					batch, summaries, cancelled = append(batch, event), append(summaries, summary), append(cancelled, ended)
				}
				for attempt := range 2 {
					for i, m := range f.decide(batch...) {
						if got := f.summarize(m); got != summaries[i] {
							t.Fatalf("attempt %d, event %d: got %q, expected %q", attempt, i, got, summaries[i])
						}
						// A redelivered start also repeats its own cancellation.
						m.DelayCancellations = slices.DeleteFunc(m.DelayCancellations, func(c message.DelayCancellation) bool { return attempt > 0 && c.EventID == m.Event.ID })
						assertCancels(t, m, cancelled[i]...)
					}
				}
			}
		})
	}
}

func TestDelayUsesEventOrderWhenDecidedOutOfOrder(t *testing.T) {
	const cart = `{"cart":1}`
	f := newFixture(t, buildDelayRule(false))
	start, cancel := f.newEvent(0, cart), f.newCancelEvent(time.Second, cart)
	f.assertDecision(cancel, "unmatched")
	assertCancels(t, f.assertDecision(start, "r1>a"), start)
	first, second := f.newEvent(time.Second, cart), f.newEvent(time.Second, cart)
	assertCancels(t, f.assertDecision(second, "r1>a"))
	f.assertDecision(first, "duplicate")

	f = newFixture(t, buildDelayRule(true))
	first, cancel, second = f.newEvent(0, cart), f.newCancelEvent(time.Second, cart), f.newEvent(time.Second, cart)
	assertCancels(t, f.assertDecision(second, "r1>a"))
	assertCancels(t, f.assertDecision(first, "r1>a"), first)
	assertCancels(t, f.assertDecision(cancel, "filtered"), first)
}

func TestDelayKeyIsKeptForMaxDelayAndFreedByRelease(t *testing.T) {
	f := newFixture(t, `"delay":{"key":"k","duration":"366d"}`)
	start := f.newEvent(0, "")
	key := f.assertDecision(start, "r1>a").Targets[0].DedupeKey
	f.assertDecision(f.newEvent(365*units.Day, ""), "duplicate")
	f.releaseKeys(&message.DedupeKeyRelease{Key: key, EventID: start.ID, Status: message.Ignored})
	f.assertDecision(f.newEvent(0, ""), "r1>a")
}

func TestRetriedOrReplayedEventDoesNotEndLaterDelay(t *testing.T) {
	const cart = `{"cart":1}`
	f := newFixture(t, buildDelayRule(true))
	first, cancel, second, retry := f.newEvent(0, cart), f.newCancelEvent(0, cart), f.newEvent(0, cart), f.newCancelEvent(0, cart)
	cancel.IdempotencyKey, retry.IdempotencyKey = "request 1", "request 1"
	f.decide(first, cancel, second)
	assertCancels(t, f.assertDecision(retry, "duplicate"))

	replayedStart, replayedCancel := f.newEvent(0, cart), f.newCancelEvent(0, cart)
	replayedStart.ReplayOf, replayedCancel.ReplayOf = first.ID, cancel.ID
	f.assertDecision(replayedStart, "duplicate")
	assertCancels(t, f.assertDecision(replayedCancel, "unmatched"))
	assertCancels(t, f.assertDecision(f.newCancelEvent(0, cart), "filtered"), second)
}

func TestCancelEventIgnoresConditionsSilencesAndDisabledRule(t *testing.T) {
	rule := buildDelayRule(false) + `,"conditions":[{"field":"total","op":"exists"}]`
	f := newFixture(t, rule)
	start := f.newEvent(0, `{"cart":1,"total":5}`)
	f.assertDecision(start, "r1>a")
	f.snap = compileCatalog(t, `{"name":"all"}`, rule+`,"enabled":false`)
	assertContains(t, f.assertDecision(f.newCancelEvent(0, `{}`), "unmatched").Decisions[0].Reason, "the key rendered empty")
	m := f.assertDecision(f.newCancelEvent(0, `{"cart":1}`), "filtered")
	assertCancels(t, m, start)
	assertContains(t, m.Decisions[0].Reason, "cancelled event "+start.ID, `key "1"`, "2026-03-02T13:00:00+08:00")
}

func TestDelayUntilParsesTimes(t *testing.T) {
	f := newFixture(t, `"delay":{"until":"{{if .zone}}{{inZone .zone .at}}{{else}}{{.at}}{{end}}"}`)
	for _, value := range []string{`"2026-03-02T05:00:00Z"`, `"2026-03-02 13:00"`, "202603021300", "1772427600", "1772427600000", `1772427600,"zone":"America/New_York"`} {
		if target := f.assertDecision(f.newEvent(0, `{"at":`+value+`}`), "r1>a").Targets[0]; !target.ScheduledUntil.Equal(noon.Add(time.Hour)) {
			t.Errorf("%s: got %+v, expected a due time one hour after the event", value, target)
		}
	}
	for value, expected := range map[string]string{
		`"tomorrow"`: `"tomorrow" is not a time`, "null": `"" is not a time`, "86400": "is not a time",
		`"0001-01-01T00:00:00Z"`: "is not a time", `"2027-03-04"`: "more than 366 days",
	} {
		assertContains(t, f.assertDecision(f.newEvent(0, `{"at":`+value+`}`), "r1>a").Targets[0].Error, "delay.until: ", expected)
	}
}
