// Package wallclock converts between instants and the readings of a time zone's clock.
//
// A reading is a time.Time in UTC that has the zone's date and time of day, so arithmetic on it ignores daylight
// saving time: 09:00 plus 24 hours is always 09:00. The clock never runs backwards. It stands still while the zone
// repeats an hour, so each reading is reached exactly once.
package wallclock

import "time"

// maxOffset exceeds every UTC offset, and therefore half of every change of offset.
const maxOffset = 16 * time.Hour

// Read returns the highest reading that zone's clock has shown up to t.
func Read(t time.Time, zone *time.Location) time.Time {
	t = t.In(zone)
	reading := toReading(t)
	if transition, _ := t.ZoneBounds(); !transition.IsZero() {
		if before := toReading(transition.Add(-time.Nanosecond)); before.After(reading) {
			return before
		}
	}
	return reading
}

// Resolve returns the first instant at which zone's clock shows reading or, if the clock skips it, a later reading.
// time.Date leaves both cases unspecified.
func Resolve(reading time.Time, zone *time.Location) time.Time {
	for t := reading.Add(-maxOffset).In(zone); ; {
		remaining := reading.Sub(toReading(t))
		if remaining <= 0 {
			return t
		}
		if _, transition := t.ZoneBounds(); transition.After(t) {
			remaining = min(remaining, transition.Sub(t))
		}
		t = t.Add(remaining)
	}
}

// IsRepeated reports whether zone's clock showed the date and time of t before, because it was set back.
func IsRepeated(t time.Time, zone *time.Location) bool {
	return Read(t, zone).After(toReading(t.In(zone)))
}

func toReading(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.Add(time.Duration(offset) * time.Second).UTC()
}
