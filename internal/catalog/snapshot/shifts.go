package snapshot

import (
	"iter"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/platform/units"
	"github.com/tidings/tidings/internal/platform/wallclock"
)

// maxBoundaries limits the work of one call of [Schedule.Shifts]. It covers a year of hourly shifts with room to spare.
const maxBoundaries = 20_000

// ListOnCall returns the names of the contacts that are on call at t. It is empty in a gap of the schedule.
func (s *Schedule) ListOnCall(t time.Time) []string {
	if contact, _ := s.findContact(t, t); contact != "" {
		return []string{contact}
	}
	return nil
}

// Shifts yields the shifts between from and until in order, clipped to that period. Consecutive shifts of one contact
// are merged. A gap is a shift with an empty Contact. The sequence ends early if the schedule has very short shifts.
func (s *Schedule) Shifts(from, until time.Time) iter.Seq[Shift] {
	return func(yield func(Shift) bool) {
		current := Shift{From: from.In(s.Zone), Until: from.In(s.Zone)}
		for range maxBoundaries {
			if !current.Until.Before(until) {
				break
			}
			contact, end := s.findContact(current.Until, until)
			if contact != current.Contact {
				if current.Until.After(current.From) && !yield(current) {
					return
				}
				current = Shift{Contact: contact, From: current.Until}
			}
			current.Until = end.In(s.Zone)
		}
		if current.Until.After(current.From) {
			yield(current)
		}
	}
}

// findContact returns who is on call at t, or "", and a time after t, at most limit, until which that does not change.
func (s *Schedule) findContact(t, limit time.Time) (contact string, end time.Time) {
	end = limit
	for _, override := range slices.Backward(s.Overrides) {
		switch {
		case t.Before(override.From):
			end = minTime(end, override.From)
		case t.Before(override.Until):
			return override.Contact, minTime(end, override.Until)
		}
	}
	reading := wallclock.Read(t, s.Zone)
	for _, r := range slices.Backward(s.rotations) {
		contact, boundary := r.findContact(reading)
		if end = minTime(end, wallclock.Resolve(boundary, s.Zone)); contact != "" {
			return contact, end
		}
	}
	return "", end
}

// findContact returns who is on call at a reading of the clock, or "", and the next reading at which that may change.
func (r *rotation) findContact(reading time.Time) (contact string, boundary time.Time) {
	if reading.Before(r.start) {
		return "", r.start
	}
	index := reading.Sub(r.start) / r.shift
	contact, boundary = r.contacts[int64(index)%int64(len(r.contacts))], r.start.Add(index*r.shift).Add(r.shift)
	if r.hours == nil {
		return contact, boundary
	}
	// The latest window to start is the only one that can be open.
	windowStart := reading.Add(-r.hours.from).Truncate(units.Day).Add(r.hours.from)
	windowEnd := windowStart.Add(r.hours.to - r.hours.from)
	if r.hours.days[windowStart.Weekday()] && reading.Before(windowEnd) {
		return contact, minTime(boundary, windowEnd)
	}
	return "", windowStart.Add(units.Day)
}

func minTime(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
