package snapshot

import (
	"cmp"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/platform/units"
	"github.com/tidings/tidings/internal/platform/wallclock"
)

const (
	maxRotations        = 20
	maxRotationContacts = 100
	maxOverrides        = 500
	// The years of a schedule's times are limited, so that the interval between any two fits in a time.Duration.
	minScheduleYear, maxScheduleYear = 1970, 2200
)

// Schedule is a compiled on-call schedule.
type Schedule struct {
	catalog.Header
	Zone      *time.Location
	rotations []rotation
	Overrides []Shift // in the order of the definition
}

// Shift is a period in which one contact is on call. It excludes Until.
type Shift struct {
	Contact     string
	From, Until time.Time
}

// rotation has its times as readings of package wallclock.
type rotation struct {
	contacts []string
	start    time.Time
	shift    time.Duration
	hours    *hours // nil for all hours
}

// hours is a daily time window.
type hours struct {
	from, to time.Duration // since midnight; to is after from, so it may exceed 24 hours
	days     [7]bool       // by time.Weekday: whether a window starts on that day
}

func compileSchedule(env Env, def *catalog.Schedule) (*Schedule, error) {
	switch {
	case strings.ContainsAny(def.Name, catalog.RecipientSeparators):
		return nil, fieldErrorf("name", `cannot contain a comma or a semicolon, which separate the recipients in "to"`)
	case len(def.Rotations)+len(def.Overrides) == 0:
		return nil, fieldErrorf("rotations", "is required, unless the schedule has overrides")
	case len(def.Rotations) > maxRotations:
		return nil, fieldErrorf("rotations", "must have at most %d entries", maxRotations)
	case len(def.Overrides) > maxOverrides:
		return nil, fieldErrorf("overrides", "must have at most %d entries", maxOverrides)
	}
	zone, err := loadZone(env, def.Timezone)
	if err != nil {
		return nil, err
	}
	s := &Schedule{Header: def.Header, Zone: zone, rotations: make([]rotation, len(def.Rotations)), Overrides: make([]Shift, len(def.Overrides))}
	for i, entry := range def.Rotations {
		if s.rotations[i], err = compileRotation(entry, zone); err != nil {
			return nil, fielderror.Wrap(elementPath("rotations", i), err)
		}
	}
	for i, entry := range def.Overrides {
		if s.Overrides[i], err = CompileOverride(entry, zone); err != nil {
			return nil, fielderror.Wrap(elementPath("overrides", i), err)
		}
	}
	return s, nil
}

// loadZone returns the zone that an object's timezone field names, or the server's if name is empty.
func loadZone(env Env, name string) (*time.Location, error) {
	if name == "" {
		return env.Zone, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fieldErrorf("timezone", "%q is not a time zone such as Asia/Shanghai", name)
	}
	return zone, nil
}

func compileRotation(def catalog.Rotation, zone *time.Location) (r rotation, err error) {
	if len(def.Contacts) == 0 || len(def.Contacts) > maxRotationContacts {
		return r, fieldErrorf("contacts", "must have 1 to %d entries, not %d", maxRotationContacts, len(def.Contacts))
	}
	for i, contact := range def.Contacts {
		if strings.TrimSpace(contact) == "" {
			return r, fielderror.Wrap(elementPath("contacts", i), errRequired)
		}
	}
	r = rotation{contacts: def.Contacts, shift: def.Shift.Std()}
	if r.start, _, err = parseScheduleTime("start", def.Start, zone); err != nil {
		return r, err
	}
	if r.shift < time.Second || r.shift > maxWindow {
		return r, fieldErrorf("shift", "must be a duration such as 12h or 7d, at least 1s and at most %s", units.Duration(maxWindow))
	}
	if def.Hours != nil {
		r.hours, err = compileHours(def.Hours)
	}
	return r, fielderror.Wrap("hours", err)
}

func compileHours(def *catalog.Hours) (*hours, error) {
	h := new(hours)
	if def.From != "" || def.To != "" || len(def.Days) == 0 { // days alone select whole days
		var fromErr, toErr error
		h.from, fromErr = parseClock("from", def.From)
		h.to, toErr = parseClock("to", def.To)
		if err := cmp.Or(fromErr, toErr); err != nil {
			return nil, err
		}
	}
	if h.to <= h.from {
		h.to += units.Day
	}
	var err error
	h.days, err = parseWeekdays(def.Days)
	return h, err
}

// CompileOverride validates an override of a schedule in zone, and returns its period.
func CompileOverride(def catalog.Override, zone *time.Location) (Shift, error) {
	if strings.TrimSpace(def.Contact) == "" {
		return Shift{}, fielderror.Wrap("contact", errRequired)
	}
	_, from, fromErr := parseScheduleTime("from", def.From, zone)
	_, until, untilErr := parseScheduleTime("until", def.Until, zone)
	if err := cmp.Or(fromErr, untilErr); err != nil {
		return Shift{}, err
	}
	if !until.After(from) {
		return Shift{}, fieldErrorf("until", `must be after "from"`)
	}
	return Shift{def.Contact, from, until}, nil
}

// parseScheduleTime returns text as a reading of zone's clock and as an instant.
func parseScheduleTime(field, text string, zone *time.Location) (reading, instant time.Time, err error) {
	if text = strings.TrimSpace(text); text == "" {
		return reading, instant, fielderror.Wrap(field, errRequired)
	}
	reading, ok := units.ParseTime(text, time.UTC)
	if !ok || reading.Year() < minScheduleYear || reading.Year() > maxScheduleYear {
		return reading, instant, fieldErrorf(field, `%q is not a time such as "2027-01-04 09:00", in the years %d to %d`, text, minScheduleYear, maxScheduleYear)
	}
	if instant, hasOffset := units.ParseTime(text, nil); hasOffset {
		return wallclock.Read(instant, zone), instant.In(zone), nil
	}
	return reading, wallclock.Resolve(reading, zone), nil
}

// ParseTime parses text as the times of the schedule's definition are parsed. field is the path for errors.
func (s *Schedule) ParseTime(field, text string) (time.Time, error) {
	_, instant, err := parseScheduleTime(field, text, s.Zone)
	return instant, err
}

// Schedule returns the schedule of that name, or nil.
func (s *Snapshot) Schedule(name string) *Schedule { return s.schedules.getByName(name) }

// ScheduleByID returns the schedule with that id, or nil.
func (s *Snapshot) ScheduleByID(id int64) *Schedule { return s.schedules.get(id) }

// Schedules returns every schedule in order of name.
func (s *Snapshot) Schedules() []*Schedule { return s.schedules.list() }
