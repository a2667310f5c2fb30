package snapshot_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/catalog/snapshot/snapshottest"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/platform/units"
)

const (
	modelStep   = 30 * time.Minute // every time in the model is a multiple
	modelSpan   = 6 * units.Day
	clockLayout = "2006-01-02 15:04"
)

// findContactNaively returns who is on call when the highest reading of the clock so far is clock, by counting shifts and windows.
func findContactNaively(def *catalog.Schedule, clock time.Time) (contact string) {
	parse := func(text string) time.Time {
		t, _ := time.Parse(clockLayout, text)
		return t
	}
	isWithin := func(from, until time.Time) bool { return !clock.Before(from) && clock.Before(until) }
	for _, rotation := range def.Rotations {
		isOpen := rotation.Hours == nil
		for _, day := range []time.Time{clock.AddDate(0, 0, -1), clock} {
			if hours := rotation.Hours; hours != nil && (len(hours.Days) == 0 || slices.Contains(hours.Days, day.Weekday().String())) {
				from, until := parse(day.Format(time.DateOnly)+" "+hours.From), parse(day.Format(time.DateOnly)+" "+hours.To)
				if !until.After(from) {
					until = until.AddDate(0, 0, 1)
				}
				isOpen = isOpen || isWithin(from, until)
			}
		}
		for i, start := 0, parse(rotation.Start); isOpen && !start.After(clock); i, start = i+1, start.Add(rotation.Shift.Std()) {
			contact = rotation.Contacts[i%len(rotation.Contacts)]
		}
	}
	for _, override := range def.Overrides {
		if isWithin(parse(override.From), parse(override.Until)) {
			contact = override.Contact
		}
	}
	return contact
}

func TestScheduleMatchesNaiveModelAcrossDaylightSaving(t *testing.T) {
	// Each period has a transition: of an hour, at midnight, of 30 minutes, and of a whole day.
	periods := rapid.SampledFrom([]string{
		"Europe/Berlin 2027-03-25", "Europe/Berlin 2027-10-28", "America/Santiago 2026-04-02", "America/Santiago 2026-09-03",
		"Australia/Lord_Howe 2027-04-01", "Australia/Lord_Howe 2027-09-30", "Pacific/Apia 2011-12-27", "America/New_York 2040-11-01",
	})
	contacts := rapid.SampledFrom([]string{"a", "b", "c", "d"})
	durations := rapid.Map(rapid.OneOf(rapid.IntRange(1, 8), rapid.IntRange(1, 96), rapid.Just(48)), func(n int) time.Duration { return time.Duration(n) * modelStep })
	empty := snapshot.New(snapshottest.Env())

	rapid.Check(t, func(rt *rapid.T) {
		zoneName, date, _ := strings.Cut(periods.Draw(rt, "period"), " ")
		start, _ := time.Parse(time.DateOnly, date)
		times := rapid.Map(rapid.IntRange(-48, int(modelSpan/modelStep)), func(n int) time.Time { return start.Add(time.Duration(n) * modelStep) })
		def := &catalog.Schedule{ID: 1, Name: "s", Timezone: zoneName}
		for range rapid.IntRange(1, 3).Draw(rt, "rotations") {
			rotation := catalog.Rotation{
				Contacts: rapid.SliceOfN(contacts, 1, 3).Draw(rt, "contacts"),
				Start:    times.Draw(rt, "start").Format(clockLayout), Shift: units.Duration(durations.Draw(rt, "shift")),
			}
			if rapid.Bool().Draw(rt, "has hours") {
				rotation.Hours = &catalog.Hours{
					From: times.Draw(rt, "from").Format("15:04"), To: times.Draw(rt, "to").Format("15:04"),
					Days: rapid.SliceOfN(rapid.SampledFrom([]string{"Friday", "Saturday", "Sunday", "Monday"}), 0, 3).Draw(rt, "days"),
				}
			}
			def.Rotations = append(def.Rotations, rotation)
		}
		for range rapid.IntRange(0, 3).Draw(rt, "overrides") {
			from := times.Draw(rt, "from")
			until := from.Add(durations.Draw(rt, "length"))
			def.Overrides = append(def.Overrides, catalog.Override{Contact: contacts.Draw(rt, "contact"), From: from.Format(clockLayout), Until: until.Format(clockLayout)})
		}
		snap, err := empty.With(1, []catalog.Object{def}, nil)
		if fieldErr, ok := errors.AsType[*fielderror.Error](err); ok && strings.HasSuffix(fieldErr.Field, ".until") {
			rt.Skip("the clock skips a whole override")
		}
		schedule := snap.Schedule("s")

		var expected []snapshot.Shift
		var clock time.Time
		for now := start; now.Before(start.Add(modelSpan)); now = now.Add(modelStep) {
			if reading, _ := time.Parse(clockLayout, now.In(schedule.Zone).Format(clockLayout)); reading.After(clock) {
				clock = reading
			}
			contact := findContactNaively(def, clock)
			if got := strings.Join(schedule.ListOnCall(now), ","); got != contact {
				rt.Fatalf("%q is on call at %s, expected %q", got, now.In(schedule.Zone), contact)
			}
			if len(expected) == 0 || expected[len(expected)-1].Contact != contact {
				expected = append(expected, snapshot.Shift{Contact: contact, From: now})
			}
			expected[len(expected)-1].Until = now.Add(modelStep)
		}
		isEqual := func(a, b snapshot.Shift) bool {
			return a.Contact == b.Contact && a.From.Equal(b.From) && a.Until.Equal(b.Until)
		}
		if got := slices.Collect(schedule.Shifts(start, start.Add(modelSpan))); !slices.EqualFunc(got, expected, isEqual) {
			rt.Fatalf("shifts = %v, expected %v", got, expected)
		}
	})
}

func TestCronHeartbeatExpectsNoSkippedOrRepeatedRun(t *testing.T) {
	for _, c := range []struct{ cron, after, expected string }{
		{"30 2 * * *", "2027-03-27T02:31:00+01:00", "2027-03-29T02:30:00+02:00"},
		{"30 2 * * *", "2027-10-31T02:31:00+02:00", "2027-11-01T02:30:00+01:00"},
		{"30 * * * *", "2027-10-31T02:31:00+02:00", "2027-10-31T02:30:00+01:00"},
		{"0 9 * * 7", "2027-01-04T00:00:00+01:00", "2027-01-10T09:00:00+01:00"},
		{"0 9 * * 6-7", "2027-01-09T10:00:00+01:00", "2027-01-10T09:00:00+01:00"},
		{"@daily", "2027-01-09T10:00:00Z", "2027-01-10T00:00:00+01:00"},
	} {
		h := snapshottest.New(t, snapshottest.Env(), `{"heartbeats":[{"name":"h","source_name":"s","timezone":"Europe/Berlin","cron":"`+c.cron+`"}]}`).Heartbeat("h")
		after, _ := time.Parse(time.RFC3339, c.after)
		if got := h.FindNextRun(after).In(h.Zone).Format(time.RFC3339); got != c.expected {
			t.Errorf("the run of %q after %s is at %s, expected %s", c.cron, c.after, got, c.expected)
		}
	}
}

func TestValidateNamesInvalidOnCallField(t *testing.T) {
	const rotation = `"contacts":["a"],"start":"2027-01-04 09:00","shift":"7d"`
	for kind, cases := range map[catalog.Kind][][2]string{
		catalog.Schedules: {
			{"rotations", `"timezone":"UTC"`},
			{"timezone", `"timezone":"Mars/Base","rotations":[{` + rotation + `}]`},
			{"rotations[0].contacts", `"rotations":[{"start":"2027-01-04","shift":"7d"}]`},
			{"rotations[0].start", `"rotations":[{"contacts":["a"],"start":"monday","shift":"7d"}]`},
			{"rotations[0].shift", `"rotations":[{"contacts":["a"],"start":"2027-01-04"}]`},
			{"rotations[0].hours.to", `"rotations":[{` + rotation + `,"hours":{"from":"09:00"}}]`},
			{"rotations[0].hours.days[0]", `"rotations":[{` + rotation + `,"hours":{"days":["weekend"]}}]`},
			{"overrides[0].until", `"overrides":[{"contact":"a","from":"2027-01-05","until":"2027-01-04"}]`},
		},
		catalog.EscalationPolicies: {
			{"steps", `"repeat":1`},
			{"repeat", `"steps":[{"channels":["a"]}],"repeat":-1`},
			{"steps[1].channels", `"steps":[{"channels":["a"]},{"after":"5m"}]`},
			{"steps[0].channels[0].to", `"steps":[{"channels":[{"name":"a","to":"{{"}]}]`},
			{"steps[0].channels[0].quiet_hours", `"steps":[{"channels":[{"name":"a","quiet_hours":{"from":"22:00","to":"08:00"}}]}]`},
		},
		catalog.Heartbeats: {
			{"source_name", `"period":"1h"`},
			{"period", `"source_name":"s"`},
			{"cron", `"source_name":"s","period":"1h","cron":"@daily"`},
			{"cron", `"source_name":"s","cron":"0 2 * *"`},
			{"cron", `"source_name":"s","cron":"0 0 30 2 *"`},
			{"cron", `"source_name":"s","cron":"TZ=UTC"`},
			{"cron", `"source_name":"s","cron":"@every 1h"`},
		},
	} {
		for _, c := range cases {
			obj, err := catalog.Decode(kind, []byte(`{"name":"x",`+c[1]+`}`))
			if err == nil {
				err = snapshot.Validate(snapshottest.Env(), obj)
			}
			if fieldErr, ok := errors.AsType[*fielderror.Error](err); !ok || fieldErr.Field != c[0] {
				t.Errorf("%s: error %v, expected one for %s", c[1], err, c[0])
			}
		}
	}
}
