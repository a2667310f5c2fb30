package alerts

import (
	"cmp"
	"errors"
	"strings"
	"testing"
	"time"
)

const (
	baseTime = 1_800_000_000_000
	noChange = changeKind(255)
)

// toMillis returns the time that is a number of seconds after baseTime. 0 stands for an absent time.
func toMillis(seconds int64) int64 {
	if seconds == 0 {
		return 0
	}
	return baseTime + 1000*seconds
}

// step is a post of one alert. Times are seconds.
type step struct {
	at, startsAt, endsAt int64
	sender               string
	annotationsHash      uint64
	rulesHash            uint32
	expected             changeKind
}

func (s step) apply(tbl *table) (*change, error) {
	return tbl.applyPosted(postContext{sourceID: 1, rulesHash: s.rulesHash, now: toMillis(s.at)}, &postedAlert{
		json: "{}", annotationsHash: s.annotationsHash, generatorURL: s.sender, startsAt: toMillis(s.startsAt), endsAt: toMillis(s.endsAt),
	})
}

func TestTableFindsChanges(t *testing.T) {
	for name, timeline := range map[string]struct {
		steps     []step
		expiresAt int64 // 0 if it is resolved
	}{
		"a refresh only moves the expiry": {[]step{
			{at: 1, startsAt: 1, endsAt: 241, expected: kindFiring},
			{at: 61, startsAt: 1, endsAt: 301, expected: noChange},
		}, 301},
		"no endsAt":                   {[]step{{at: 1, expected: kindFiring}, {at: 100, expected: noChange}}, 400},
		"endsAt replaces the timeout": {[]step{{at: 1, expected: kindFiring}, {at: 2, endsAt: 10, expected: noChange}}, 10},
		"a recovery is repeated": {[]step{
			{at: 1, startsAt: 1, endsAt: 241, expected: kindFiring},
			{at: 30, startsAt: 1, endsAt: 30, expected: kindResolved},
			{at: 90, startsAt: 1, endsAt: 30, expected: noChange},
		}, 0},
		"a recovery of an unknown alert": {[]step{{at: 30, startsAt: 1, endsAt: 30, expected: noChange}}, 0},
		"annotations and rules change": {[]step{
			{at: 1, expected: kindFiring},
			{at: 2, annotationsHash: 1, expected: kindUpdated},
			{at: 3, annotationsHash: 1, rulesHash: 1, expected: kindFiring},
			{at: 4, annotationsHash: 1, rulesHash: 1, expected: noChange},
		}, 304},
		"the sender's interval grows": {[]step{
			{at: 1, endsAt: 241, expected: kindFiring},
			{at: 61, endsAt: 14461, expected: kindRewritten},
			{at: 3661, endsAt: 18061, expected: noChange},
		}, 18061},
		"the same sender fires again at once": {[]step{
			{at: 1, startsAt: 1, endsAt: 241, expected: kindFiring},
			{at: 5, startsAt: 1, endsAt: 5, expected: kindResolved},
			{at: 6, startsAt: 1, endsAt: 246, expected: kindFiring},
			{at: 7, startsAt: 1, endsAt: 5, expected: kindResolved},
		}, 0},
		"a replica lags behind a recovery, and repeats it after the next start": {[]step{
			{at: 1, sender: "a", startsAt: 1, endsAt: 241, expected: kindFiring},
			{at: 9, sender: "b", startsAt: 9, endsAt: 240, expected: noChange},
			{at: 61, sender: "a", startsAt: 1, endsAt: 61, expected: kindResolved},
			{at: 69, sender: "b", startsAt: 9, endsAt: 309, expected: noChange},
			{at: 99, sender: "b", startsAt: 9, endsAt: 99, expected: noChange},
			{at: 121, sender: "a", startsAt: 121, endsAt: 361, expected: kindFiring},
			{at: 125, sender: "b", startsAt: 9, endsAt: 99, expected: noChange},
		}, 361},
		"replicas keep disagreeing": {[]step{
			{at: 1, sender: "a", startsAt: 1, endsAt: 241, expected: kindFiring},
			{at: 61, sender: "a", startsAt: 1, endsAt: 61, expected: kindResolved},
			{at: 129, sender: "b", startsAt: 9, endsAt: 369, expected: kindFiring},
			{at: 181, sender: "a", startsAt: 1, endsAt: 61, expected: noChange},
		}, 369},
	} {
		t.Run(name, func(t *testing.T) {
			tbl := newTable()
			for i, s := range timeline.steps {
				c, err := s.apply(tbl)
				if kind := cmp.Or(c, &change{Kind: noChange}).Kind; err != nil || kind != s.expected {
					t.Fatalf("step %d: kind %d and error %v, expected kind %d", i, kind, err, s.expected)
				}
			}
			expiresAt := toMillis(timeline.expiresAt)
			if actual := tbl.firing[key{sourceID: 1}].expiresAt; actual != expiresAt {
				t.Fatalf("expiresAt is %d, expected %d", actual, expiresAt)
			}
			if expiresAt != 0 && (len(tbl.listExpired(expiresAt-1, 1)) != 0 || len(tbl.listExpired(expiresAt, 1)) != 1) {
				t.Error("the alert does not expire at expiresAt")
			}
		})
	}
}

func TestRestoredAlertGetsGracePeriod(t *testing.T) {
	const restartAt = 100_000
	for lifetime, expectedGrace := range map[time.Duration]time.Duration{4 * time.Second: 5 * time.Minute, 4 * time.Hour: 2 * time.Hour} {
		stored, _ := step{at: 1, endsAt: 1 + int64(lifetime.Seconds())}.apply(newTable())
		tbl := newTable()
		tbl.restore(stored, 1, toMillis(restartAt))
		end := toMillis(restartAt) + expectedGrace.Milliseconds()
		if len(tbl.listExpired(end-1, 1)) != 0 || len(tbl.listExpired(end, 1)) != 1 {
			t.Errorf("an alert with a lifetime of %s does not expire %s after the restart", lifetime, expectedGrace)
		}
		c, _ := step{at: restartAt + 1, endsAt: restartAt + 5}.apply(tbl)
		if c != nil || len(tbl.listExpired(toMillis(restartAt+5), 1)) != 1 {
			t.Errorf("a refresh gave the change %v, or did not end the grace period", c)
		}
	}
}

func TestRejectedChangeStillMovesExpiry(t *testing.T) {
	tbl := newTable()
	_, _ = step{at: 1}.apply(tbl)
	_, err := tbl.applyPosted(postContext{sourceID: 1, now: toMillis(100), isReadOnly: true}, &postedAlert{annotationsHash: 1})
	if e := tbl.firing[key{sourceID: 1}]; !errors.Is(err, errReadOnly) || e.expiresAt != toMillis(400) || e.annotationsHash != 0 {
		t.Errorf("error %v and entry %+v", err, e)
	}
}

func TestLimitRejectsOnlyNewAlerts(t *testing.T) {
	tbl, post := newTable(), postContext{now: baseTime}
	for fingerprint := range uint64(MaxOpen) {
		if _, err := tbl.applyPosted(post, &postedAlert{fingerprint: fingerprint}); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := tbl.applyPosted(post, &postedAlert{fingerprint: MaxOpen}); err == nil || !strings.Contains(err.Error(), "limit of 250000") {
		t.Errorf("a new alert over the limit gave %v", err)
	}
	if c, err := tbl.applyPosted(post, &postedAlert{fingerprint: 1, annotationsHash: 1}); c == nil || err != nil {
		t.Errorf("an update at the limit gave %v and %v", c, err)
	}
}
