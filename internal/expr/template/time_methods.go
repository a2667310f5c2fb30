package template

import (
	"strconv"
	"time"

	"github.com/tidings/tidings/internal/expr/fields"
)

// timeMethods are the methods of time.Time that take arguments. Each is a helper whose last argument is the receiver.
var timeMethods = map[string]any{
	// Add keeps the offset that the sender wrote: templates add eight hours to a UTC time to print China's wall clock.
	"Add": func(r *renderer, duration, value any) any {
		shift := r.requireNanoseconds(duration)
		return r.transformTime(value, r.sourceZone, func(t time.Time) any { return keepWrittenOffset(t, value).Add(shift) })
	},
	"AddDate": func(r *renderer, years, months, days int, value any) any {
		return r.transformTime(value, r.sourceZone, func(t time.Time) any { return t.In(r.selectZone(value)).AddDate(years, months, days) })
	},
	"Sub": func(r *renderer, start, end any) any {
		if interval, ok := r.measureInterval(start, end); ok {
			return interval.String()
		}
		return nil
	},
	"Before": func(r *renderer, other, value any) bool {
		interval, _ := r.measureInterval(value, other)
		return interval > 0
	},
	"After": func(r *renderer, other, value any) bool {
		interval, _ := r.measureInterval(value, other)
		return interval < 0
	},
}

// keepWrittenOffset returns t, which was parsed from value, in the zone that value states. A Unix timestamp is in UTC.
func keepWrittenOffset(t time.Time, value any) time.Time {
	if _, isDate := fields.ToTime(value, time.UTC); !isDate {
		return t.UTC()
	}
	return t
}

// requireNanoseconds converts a time.Duration as Go templates write it, a number of nanoseconds, or text such as 8h.
func (r *renderer) requireNanoseconds(value any) time.Duration {
	if n, ok := r.parseNumber(value); ok && n.BigInt().IsInt64() {
		return time.Duration(n.IntPart())
	}
	return r.requireDuration(value)
}

// callDurationMethod emulates the methods of time.Duration on its text form, which Sub returns.
func callDurationMethod(value any, name string) any {
	text, _ := value.(string)
	duration, err := time.ParseDuration(text)
	unit := map[string]time.Duration{"Seconds": time.Second, "Minutes": time.Minute, "Hours": time.Hour}[name]
	if err != nil || unit == 0 {
		return nil
	}
	return fields.Number(strconv.FormatFloat(float64(duration)/float64(unit), 'f', -1, 64))
}

// callTimeMethod emulates the methods of time.Time that take no arguments, on a time or a time string.
func (r *renderer) callTimeMethod(value any, name string) any {
	t, ok := r.toTime(value, r.sourceZone)
	switch {
	case !ok:
		return callDurationMethod(value, name)
	case name == "IsZero":
		return t.IsZero()
	case t.IsZero():
		return nil
	}
	switch t = t.In(r.selectZone(value)); name {
	case "UTC":
		return t.UTC()
	case "Local":
		return t.In(r.zone)
	case "Unix":
		return fields.NumberFromInt(t.Unix())
	case "UnixMilli":
		return fields.NumberFromInt(t.UnixMilli())
	case "Year":
		return fields.NumberFromInt(int64(t.Year()))
	case "Month":
		return t.Month().String()
	case "Day":
		return fields.NumberFromInt(int64(t.Day()))
	case "Weekday":
		return t.Weekday().String()
	case "Hour":
		return fields.NumberFromInt(int64(t.Hour()))
	case "Minute":
		return fields.NumberFromInt(int64(t.Minute()))
	case "Second":
		return fields.NumberFromInt(int64(t.Second()))
	default:
		return nil
	}
}
