package match

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidings/tidings/internal/message"
)

// referenceModel is a naive implementation of the test's rule: it retains every accepted event.
type referenceModel struct {
	zone   *time.Location
	passed []modelEvent
}

type modelEvent struct {
	at                   time.Time
	merchant, sku, state int
	released             bool
	event                *message.Event
}

func (ref *referenceModel) decide(modeled modelEvent) string {
	var last *modelEvent
	todayCount, recentCount := 0, 0
	for i, p := range ref.passed {
		if p.merchant == modeled.merchant && p.sku == modeled.sku {
			last = &ref.passed[i]
		}
		if p.merchant == modeled.merchant && p.at.In(ref.zone).YearDay() == modeled.at.In(ref.zone).YearDay() {
			todayCount++
		}
		if modeled.at.Sub(p.at) < 10*time.Minute {
			recentCount++
		}
	}
	if last != nil && last.state != modeled.state {
		last.released = true // its state is no longer current, even if this event is capped
	}
	switch {
	case last != nil && !last.released && modeled.at.Sub(last.at) < 30*time.Minute:
		return "duplicate"
	case todayCount >= 3*modeled.merchant || recentCount >= 4:
		return "capped"
	}
	ref.passed = append(ref.passed, modeled)
	return "r1>a"
}

func TestDedupeAndCapsMatchReferenceModel(t *testing.T) {
	snap := compileCatalog(t, "", `"dedupe":{"key":"{{.merchant}}/{{.sku}}","window":"30m","state":"{{.state}}"},
		"caps":[{"key":"{{.merchant}}","limit":"{{mul .merchant 3}}","per":"day"},{"limit":4,"per":"10m"}]`)
	delays := rapid.SampledFrom([]time.Duration{0, 0, 1, time.Minute, 5 * time.Minute, 10 * time.Minute, 30*time.Minute - 1, 6 * time.Hour})

	rapid.Check(t, func(t *rapid.T) {
		f, ref := newFixtureWithSnapshot(t, snap), referenceModel{zone: snap.Env.Zone}
		expected, dedupeKeys := map[*message.Event]string{}, map[*message.Event]string{}
		var recent []*message.Event // those that the bus may deliver again
		check := func(batch []*message.Event) {
			for i, m := range f.decide(batch...) {
				if got := f.summarize(m); got != expected[batch[i]] {
					t.Fatalf("event %s, %s at %s: got %s, expected %s", batch[i].ID, batch[i].Payload, batch[i].Time, got, expected[batch[i]])
				}
				if len(m.Targets) > 0 {
					dedupeKeys[batch[i]] = m.Targets[0].DedupeKey
				}
			}
		}
		redelivered := func(t *rapid.T) []*message.Event {
			recent = slices.DeleteFunc(recent, func(e *message.Event) bool { return f.now.Sub(e.Time) >= gracePeriod })
			if len(recent) == 0 {
				return nil
			}
			return rapid.SliceOfDistinct(rapid.SampledFrom(recent), rapid.ID).Draw(t, "again")
		}
		t.Repeat(map[string]func(*rapid.T){
			"wait":      func(t *rapid.T) { f.now = f.now.Add(delays.Draw(t, "pause")) },
			"redeliver": func(t *rapid.T) { check(redelivered(t)) },
			"post": func(t *rapid.T) {
				batch := redelivered(t)
				for range rapid.IntRange(1, 4).Draw(t, "count") {
					modeled := modelEvent{at: f.now, merchant: rapid.IntRange(1, 2).Draw(t, "merchant"), sku: rapid.IntRange(0, 1).Draw(t, "sku"), state: rapid.IntRange(0, 1).Draw(t, "state")}
					modeled.event = f.newEvent(0, fmt.Sprintf(`{"merchant":%d,"sku":%d,"state":%d}`, modeled.merchant, modeled.sku, modeled.state))
					expected[modeled.event], batch, recent = ref.decide(modeled), append(batch, modeled.event), append(recent, modeled.event)
				}
				check(batch)
			},
			"fail": func(t *rapid.T) {
				if len(ref.passed) == 0 {
					t.Skip()
				}
				modeled := &ref.passed[rapid.IntRange(0, len(ref.passed)-1).Draw(t, "which")]
				modeled.released = true
				f.releaseKeys(&message.DedupeKeyRelease{Key: dedupeKeys[modeled.event], EventID: modeled.event.ID})
				// A redelivered duplicate is correctly sent once the original has failed.
				recent = slices.DeleteFunc(recent, func(e *message.Event) bool { return expected[e] == "duplicate" })
			},
		})
	})
}
