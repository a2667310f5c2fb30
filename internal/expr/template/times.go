package template

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a container image may have no time zone database

	"github.com/shopspring/decimal"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

var timeHelpers = map[string]any{
	// now returns the event time, so that rendering is deterministic.
	"now": (*renderer).getEventTime,

	"datetime": func(r *renderer, value any) any {
		return r.transformTime(value, r.sourceZone, func(t time.Time) any { return r.locale.formatDateTime(t.In(r.zone)) })
	},
	"date": func(r *renderer, layout string, value any) any {
		return r.formatDate(layout, value, r.selectZone(value))
	},
	"dateInZone": (*renderer).formatDate,
	"inZone": func(r *renderer, zone *time.Location, value any) any {
		return r.transformTime(value, r.sourceZone, func(t time.Time) any { return t.In(zone) })
	},
	"toTime": func(r *renderer, zone *time.Location, value any) any {
		return r.transformTime(value, zone, func(t time.Time) any { return t.In(r.zone) })
	},
	"toDate": func(r *renderer, layout, text string) any {
		if t, err := time.ParseInLocation(layout, text, r.sourceZone); err == nil {
			return t
		}
		return text
	},
	"dateModify": func(r *renderer, change string, value any) any {
		shift := r.requireDuration(change)
		return r.transformTime(value, r.sourceZone, func(t time.Time) any { return t.In(r.selectZone(value)).Add(shift) })
	},
	"unixEpoch": func(r *renderer, value any) any {
		return r.transformTime(value, r.sourceZone, func(t time.Time) any { return fields.NumberFromInt(t.Unix()) })
	},

	"duration": func(r *renderer, value any) any {
		if d, ok := r.toDuration(value); ok {
			return formatDuration(d)
		}
		return value
	},
	"between": (*renderer).formatInterval,
	"ago":     func(r *renderer, value any) any { return r.formatInterval(value, r.getEventTime()) },
}

// A number outside these years is more likely a duration, a spreadsheet's day number or an ID than a Unix timestamp.
const minUnixYear, maxUnixYear = 1974, 2200

// RenderTime renders the line and parses the text as a time or a Unix timestamp. A time without a UTC offset is in the zone in which times are printed.
func (l *Line) RenderTime(set *fields.Set) (time.Time, error) {
	r := newRenderer(set)
	defer r.release()
	r.printsOffset, r.locale = true, nil
	text, err := r.renderLine(l, message.Plain)
	if err != nil {
		return time.Time{}, err
	}
	text = strings.TrimSpace(text)
	t, _ := r.parseTime(text, r.zone)
	if t.IsZero() {
		return time.Time{}, fmt.Errorf("%q is not a time such as 2027-03-01T09:00:00Z, or a Unix timestamp", abbreviateText(40, text))
	}
	return t, nil
}

func (r *renderer) getEventTime() time.Time { return r.set.Event().Time.In(r.zone) }

func loadZone(name string) *time.Location {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" {
		abortf("%q is not a time zone such as Asia/Shanghai", abbreviateText(40, name))
	}
	return zone
}

// selectZone returns the zone of a time.Time value, and the zone in which times are printed for any other value.
func (r *renderer) selectZone(value any) *time.Location {
	if t, ok := value.(time.Time); ok {
		return t.Location()
	}
	return r.zone
}

// toTime converts a time string or a Unix timestamp. A string without a UTC offset is interpreted in zone. It returns
// the zero time for the values that senders use for "unset": blank, year 1, or 0.
func (r *renderer) toTime(value any, zone *time.Location) (t time.Time, ok bool) {
	if isBlank(value) {
		return time.Time{}, true
	}
	r.chargeSteps(2 * callSteps)
	if zone == r.sourceZone && isDateOnly(value) {
		zone = r.zone // a date is the same day for every recipient
	}
	return r.parseTime(value, zone)
}

func (r *renderer) parseTime(value any, zone *time.Location) (time.Time, bool) {
	if t, isDate := fields.ToTime(value, zone); isDate && t.Year() <= 1 {
		return time.Time{}, true
	} else if isDate {
		return t, true
	}
	if fields.EstimateSize(value) > maxDigits {
		return time.Time{}, false
	}
	if n, isNumber := fields.ToDecimal(value); isNumber && n.Width() <= maxDigits {
		number := decimal.RequireFromString(n.String())
		if t, ok := convertUnixTime(number); ok && !r.resemblesDateAndHour(number.String(), t) {
			return t, true
		}
	}
	return time.Time{}, false
}

// resemblesDateAndHour reports whether digits, such as 2026030410, is also a date with an hour, and that is nearer to the event than unixTime.
func (r *renderer) resemblesDateAndHour(digits string, unixTime time.Time) bool {
	const layout = "2006010215"
	date, err := time.Parse(layout, digits)
	return err == nil && len(digits) == len(layout) && date.Sub(r.getEventTime()).Abs() < unixTime.Sub(r.getEventTime()).Abs()
}

// isDateOnly reports whether value is too short to hold a time of day after a date.
func isDateOnly(value any) bool {
	if _, isTime := value.(time.Time); isTime || fields.EstimateSize(value) > len("September 30, 2006") {
		return false
	}
	text := fields.ToScalarText(value)
	_, isNumber := fields.ToDecimal(value)
	return !strings.Contains(text, ":") && !strings.Contains(text, "T") && (!isNumber || len(text) == len("20060102"))
}

// convertUnixTime infers the unit (s, ms, µs or ns) from the magnitude: 1e11 seconds is the year 5138.
func convertUnixTime(n decimal.Decimal) (time.Time, bool) {
	if n.IsZero() {
		return time.Time{}, true
	}
	for range 4 {
		if n.Abs().LessThan(decimal.New(1, 11)) {
			t := time.Unix(n.IntPart(), n.Sub(truncateFraction(n)).Shift(9).IntPart())
			if t.Year() < minUnixYear || t.Year() > maxUnixYear {
				break
			}
			return t, true
		}
		n = n.Shift(-3)
	}
	return time.Time{}, false
}

// transformTime applies change to a time. It returns nil for an unset time, and a non-time value unchanged.
func (r *renderer) transformTime(value any, zone *time.Location, change func(time.Time) any) any {
	switch t, ok := r.toTime(value, zone); {
	case !ok:
		return value
	case t.IsZero():
		return nil
	default:
		return change(t)
	}
}

func (r *renderer) formatDate(layout string, value any, zone *time.Location) any {
	return r.transformTime(value, r.sourceZone, func(t time.Time) any { return r.locale.formatTime(t.In(zone), layout) })
}

func (r *renderer) formatInterval(from, to any) any {
	if interval, ok := r.measureInterval(from, to); ok {
		return formatDuration(interval)
	}
	return nil
}

// measureInterval returns 0 and false unless both values are times.
func (r *renderer) measureInterval(from, to any) (time.Duration, bool) {
	start, _ := r.toTime(from, r.sourceZone)
	end, _ := r.toTime(to, r.sourceZone)
	if start.IsZero() || end.IsZero() {
		return 0, false
	}
	return end.Sub(start), true
}

func (r *renderer) requireDuration(value any) time.Duration {
	duration, ok := r.toDuration(value)
	if !ok {
		abortf("%s is not a duration such as 30m or -1d", r.quoteValue(value))
	}
	return duration
}

// toDuration converts a number of seconds, or text such as 90m or -1d.
func (r *renderer) toDuration(value any) (time.Duration, bool) {
	if seconds, ok := r.parseNumber(value); ok {
		nanoseconds := seconds.Shift(9).BigInt()
		return time.Duration(nanoseconds.Int64()), nanoseconds.IsInt64()
	}
	text, negative := strings.CutPrefix(strings.TrimPrefix(r.toText(value), "+"), "-")
	d, err := units.ParseDuration(text)
	if negative {
		d = -d
	}
	return d, err == nil
}

// formatDuration formats the two largest units: 2d 3h, 14m, 1m 3s, 250ms.
func formatDuration(d time.Duration) string {
	if d < 0 {
		return "-" + formatDuration(d.Abs())
	}
	sizes, names := []time.Duration{units.Day, time.Hour, time.Minute, time.Second}, "dhms"
	count := func(d time.Duration, unit int) string {
		return strconv.FormatInt(int64(d/sizes[unit]), 10) + names[unit:unit+1]
	}
	for unit, size := range sizes[:len(sizes)-1] {
		switch rest := d % size; {
		case d < size:
		case rest < sizes[unit+1]:
			return count(d, unit)
		default:
			return count(d, unit) + " " + count(rest, unit+1)
		}
	}
	if d < time.Second {
		return d.Round(time.Microsecond).String()
	}
	return d.Round(time.Second / 10).String()
}
