package heartbeat

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/catalog/snapshot/snapshottest"
)

var midnight = time.Date(2027, time.January, 4, 0, 0, 0, 0, time.UTC)

// newState returns a heartbeat with the JSON members in timing that was created at midnight, and its state.
func newState(t testing.TB, timing string) (*snapshot.Heartbeat, *State) {
	h := snapshottest.New(t, snapshottest.Env(), `{"heartbeats":[{"name":"job","source_name":"cron",`+timing+`}]}`).Heartbeat("job")
	h.CreatedAt, h.UpdatedAt = midnight, midnight
	state := new(State)
	state.Configure(h)
	return h, state
}

func parseOffset(text string) time.Time {
	offset, _ := time.ParseDuration(text)
	return midnight.Add(offset)
}

func TestStateEmitsChangesAtExpectedTimes(t *testing.T) {
	const hourly, nightly = `"period":"1h","grace":"10m"`, `"cron":"0 2 * * *","grace":"30m"`
	// pings are offsets from midnight with a URL suffix. An outage is two offsets.
	for name, c := range map[string]struct{ timing, pings, outage, expected string }{
		"never ran":                        {hourly, "", "", "missed 1h10m"},
		"stops, then recovers":             {hourly, "1h 3h", "", "missed 2h10m, up 3h, missed 4h10m"},
		"fails twice":                      {hourly, "1h/fail 2h/3 3h/0", "", "failed 1h, up 3h, missed 4h10m"},
		"hangs":                            {hourly, "30m/start", "", "timed_out 40m"},
		"a start is no recovery":           {hourly, "2h/start", "", "missed 1h10m"},
		"cron":                             {nightly, "2h20m", "", "missed 26h30m"},
		"cron with a fast clock":           {nightly, "1h59m59s", "", "missed 26h30m"},
		"outage when due":                  {hourly, "", "55m 3h", "missed 4h10m"},
		"outage long before it is due":     {hourly, "", "10m 15m", "missed 1h15m"},
		"outage after the deadline":        {hourly, "", "2h 3h", "missed 1h10m"},
		"outage during a run":              {hourly, "20m/start", "25m 26m", "missed 1h36m"},
		"cron outage in the grace period":  {nightly, "", "2h10m 2h15m", "missed 26h30m"},
		"nightly job and a restart":        {nightly, "", "2h10m 2h11m", "missed 2h41m"},
		"ping after a restart":             {nightly, "2h40m", "2h10m 2h11m", "missed 26h30m"},
		"daily period and a restart":       {`"period":"24h"`, "", "24h1m 24h2m", "missed 24h7m"},
		"restart and a short grace period": {`"cron":"0 2 * * *","grace":"2m"`, "", "2h 2h1m", "missed 26h2m"},
		"cron outage at another time":      {nightly, "", "1h 1h50m", "missed 2h30m"},
		"disabled":                         {hourly + `,"enabled":false`, "1h/fail", "", ""},
	} {
		h, state := newState(t, c.timing)
		var outage Outage
		if from, until, found := strings.Cut(c.outage, " "); found {
			outage = Outage{parseOffset(from), parseOffset(until)}
		}
		pings := strings.Fields(c.pings)
		for now := midnight; now.Before(parseOffset("30h")); now = now.Add(time.Minute) {
			for ; len(pings) > 0; pings = pings[1:] {
				offset, suffix, _ := strings.Cut(pings[0], "/")
				if parseOffset(offset).After(now) {
					break
				}
				ping, _ := ParsePing(suffix, nil, parseOffset(offset))
				state.ApplyPing(h, ping)
			}
			if !now.Before(outage.Until) {
				state.CheckDeadline(h, now, []Outage{outage})
			} else if now.Before(outage.From) {
				state.CheckDeadline(h, now, nil)
			}
		}
		var changes []string
		for _, change := range state.Pending {
			changes = append(changes, cmp.Or(change.Reason, "up")+" "+formatDuration(change.At.Sub(midnight)))
		}
		if got := strings.Join(changes, ", "); got != c.expected {
			t.Errorf("%s: changes = %q, expected %q", name, got, c.expected)
		}
	}
}

// A job pings within its grace period of every run, and loses the pings that fall into random outages. Then it stops.
func TestOutagesCauseNoAlarmAndHideNoStoppedJob(t *testing.T) {
	const interval, grace, runCount = 30, 10, 12 // in minutes
	periodic, _ := newState(t, `"period":"30m","grace":"10m"`)
	scheduled, _ := newState(t, `"cron":"*/30 * * * *","grace":"10m"`)
	rapid.Check(t, func(rt *rapid.T) {
		h, state := rapid.SampledFrom([]*snapshot.Heartbeat{periodic, scheduled}).Draw(rt, "heartbeat"), new(State)
		state.Configure(h)
		isPingMinute, isOutageMinute := map[int]bool{}, map[int]bool{}
		for run := 1; run <= runCount; run++ {
			isPingMinute[run*interval+rapid.IntRange(0, grace-1).Draw(rt, "delay")] = true
		}
		for range rapid.IntRange(0, 6).Draw(rt, "outages") {
			from := rapid.IntRange(1, runCount*interval).Draw(rt, "from")
			for i := range rapid.IntRange(1, 2*interval).Draw(rt, "length") {
				isOutageMinute[from+i] = true
			}
		}
		var outages []Outage
		confirmedAt := midnight
		for minute := range (runCount + 5) * interval {
			if isOutageMinute[minute] {
				continue
			}
			now := midnight.Add(time.Duration(minute) * time.Minute)
			if isOutageMinute[minute-1] {
				outages = append(outages, Outage{confirmedAt, now.Add(-30 * time.Second)})
			}
			confirmedAt = now
			if isPingMinute[minute] {
				state.ApplyPing(h, Ping{At: now})
			}
			if state.CheckDeadline(h, now, outages); state.Down != nil && minute < (runCount+1)*interval {
				rt.Fatalf("down in minute %d, although the job runs; outages: %v", minute, outages)
			}
		}
		if len(state.Pending) != 1 {
			rt.Fatalf("changes = %v, expected one for the stopped job", state.Pending)
		}
	})
}

func TestPingsLostInConsecutiveOutagesCauseNoAlarm(t *testing.T) {
	h, state := newState(t, `"period":"30m","grace":"10m"`)
	state.ApplyPing(h, Ping{At: parseOffset("1h")})
	outages := []Outage{{parseOffset("1h29m"), parseOffset("1h45m")}, {parseOffset("1h59m"), parseOffset("2h1m")}}
	if state.CheckDeadline(h, parseOffset("2h40m"), outages); state.Down != nil {
		t.Errorf("down at 2h40m, although the run at 2h30m is the first that could be received: %s", state.Down.Detail)
	}
	if state.CheckDeadline(h, parseOffset("2h41m"), outages); state.Down == nil {
		t.Error("up at 2h41m, expected the run at 2h30m to be missed")
	}
}

func TestPendingChangesAreBoundedAndAlternate(t *testing.T) {
	h, state := newState(t, `"period":"1h"`)
	for i := range 3*maxPendingChanges + 1 {
		state.ApplyPing(h, Ping{At: midnight, Signal: []Signal{Failure, Success}[i%2]})
	}
	for i, change := range state.Pending {
		if isDown := change.Reason != ""; isDown != (i%2 == 0) || i >= maxPendingChanges {
			t.Fatalf("change %d of %d is %+v", i, len(state.Pending), change)
		}
	}
	if state.Down == nil {
		t.Error("the heartbeat is up after a failure")
	}
}
