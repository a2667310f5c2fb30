package snapshot

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/platform/units"
)

// QuietHours is a rule's compiled quiet hours.
type QuietHours struct {
	Zone         *time.Location // the server's, unless it is fixed or [QuietHours.WithDefaultZone] has set it
	ZoneTemplate *template.Line // may be nil
	hasFixedZone bool

	from, to time.Duration // wall-clock times; to is after from, so it may exceed 24 hours
	days     [7]bool       // by time.Weekday: whether a window starts on that day
}

func compileQuietHours(env Env, def *catalog.QuietHours) (*QuietHours, error) {
	from, fromErr := parseClock("from", def.From)
	to, toErr := parseClock("to", def.To)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return nil, err
	}
	if to <= from {
		to += units.Day
	}
	q := &QuietHours{Zone: env.Zone, from: from, to: to}
	var err error
	if strings.Contains(def.Timezone, "{{") {
		q.ZoneTemplate, err = compileLine("timezone", def.Timezone, env.Zone)
	} else {
		q.Zone, err = loadZone(env, def.Timezone)
		q.hasFixedZone = def.Timezone != ""
	}
	if err != nil {
		return nil, err
	}
	if q.days, err = parseWeekdays(def.Days); err != nil {
		return nil, err
	}
	if to-from == units.Day && !slices.Contains(q.days[:], false) {
		return nil, fieldErrorf("to", `equals "from" on every day, so messages would never be sent`)
	}
	return q, nil
}

func parseClock(field, text string) (time.Duration, error) {
	if text = strings.TrimSpace(text); text == "24:00" {
		return 0, nil
	}
	t, err := time.Parse("15:04", text)
	if err != nil {
		return 0, fieldErrorf(field, "%q is not a time of day such as 22:00", text)
	}
	return wallClock(t), nil
}

// parseWeekdays returns which days, by time.Weekday, the field days selects. An empty list selects all.
func parseWeekdays(names []string) (days [7]bool, err error) {
	for day := range days {
		days[day] = len(names) == 0
	}
	for i, name := range names {
		day, ok := parseWeekday(strings.TrimSpace(name))
		if !ok {
			return days, fieldErrorf(elementPath("days", i), "%q is not one of mon, tue, wed, thu, fri, sat, sun", name)
		}
		days[day] = true
	}
	return days, nil
}

func parseWeekday(name string) (time.Weekday, bool) {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if strings.EqualFold(name, day.String()) || strings.EqualFold(name, day.String()[:3]) {
			return day, true
		}
	}
	return 0, false
}

// wallClock returns the time of day, which differs from the time elapsed since midnight on DST transition days.
func wallClock(t time.Time) time.Duration {
	hour, minute, second := t.Clock()
	return time.Duration((hour*60+minute)*60+second)*time.Second + time.Duration(t.Nanosecond())
}

// End returns the earliest time at or after t that is outside quiet hours.
func (q *QuietHours) End(t time.Time) time.Time {
	t = t.In(q.Zone)
	for remaining := q.timeRemaining(t); remaining > 0; remaining = q.timeRemaining(t) {
		// Stop at a DST transition, because the wall clock jumps there.
		if _, transition := t.ZoneBounds(); transition.After(t) {
			remaining = min(remaining, transition.Sub(t))
		}
		t = t.Add(remaining)
	}
	return t
}

// timeRemaining returns the wall-clock duration until the end of the window that contains t, or 0 if there is none.
func (q *QuietHours) timeRemaining(t time.Time) time.Duration {
	clock, day := wallClock(t), t.Weekday()
	if clock < q.from { // only yesterday's window can be open
		clock, day = clock+units.Day, (day+6)%7
	}
	if !q.days[day] {
		return 0
	}
	return max(q.to-clock, 0)
}
