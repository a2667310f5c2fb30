package snapshot

import (
	"encoding/json/v2"
	"math/bits"
	"regexp"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/platform/units"
	"github.com/tidings/tidings/internal/platform/wallclock"
)

const (
	defaultGrace           = 5 * time.Minute
	maxHeartbeatFieldBytes = 16 << 10
)

// Heartbeat is a compiled heartbeat.
type Heartbeat struct {
	*catalog.Heartbeat
	Zone        *time.Location
	GracePeriod time.Duration      // Grace, or its default
	schedule    *cron.SpecSchedule // nil with Period
}

func compileHeartbeat(env Env, def *catalog.Heartbeat) (*Heartbeat, error) {
	switch {
	case strings.Contains(def.Name, "/") || strings.Trim(def.Name, ".") == "":
		return nil, fieldErrorf("name", `%q becomes a segment of the ping URL, so it cannot contain "/" or consist of dots`, def.Name)
	case def.SourceName == "":
		return nil, fielderror.Wrap("source_name", errRequired)
	case def.SourceName == message.BuiltinSource:
		return nil, fieldErrorf("source_name", "the built-in source has no API key to ping with")
	case def.Period == 0 && def.Cron == "":
		return nil, fieldErrorf("period", `is required, unless "cron" is set`)
	case def.Period != 0 && def.Cron != "":
		return nil, fieldErrorf("cron", `cannot be combined with "period"`)
	case def.Cron == "" && (def.Period.Std() < time.Second || def.Period.Std() > maxWindow):
		return nil, fieldErrorf("period", "must be at least 1s and at most %s", units.Duration(maxWindow))
	case def.Grace != nil && def.Grace.Std() > maxWindow:
		return nil, fieldErrorf("grace", "must be at most %s", units.Duration(maxWindow))
	}
	if encoded, err := json.Marshal(def.Fields); err != nil || len(encoded) > maxHeartbeatFieldBytes {
		return nil, fieldErrorf("fields", "must be at most %d bytes of JSON", maxHeartbeatFieldBytes)
	}
	zone, err := loadZone(env, def.Timezone)
	if err != nil {
		return nil, err
	}
	h := &Heartbeat{Heartbeat: def, Zone: zone, GracePeriod: defaultGrace}
	if def.Cron == "" {
		h.GracePeriod = min(defaultGrace, def.Period.Std())
	} else if h.schedule, err = parseCron(def.Cron, zone); err != nil {
		return nil, err
	}
	if def.Grace != nil {
		h.GracePeriod = def.Grace.Std()
	}
	return h, nil
}

// sundayAsSeven matches the day of the week 7, alone or at the end of a range. crontab accepts it, and the library does not.
var sundayAsSeven = regexp.MustCompile(`^(?:([0-6])-)?7$`)

func parseCron(text string, zone *time.Location) (*cron.SpecSchedule, error) {
	parts := strings.Fields(text)
	if strings.Contains(text, "TZ=") {
		return nil, fieldErrorf("cron", `cannot contain a time zone: set "timezone"`)
	}
	if len(parts) == 5 {
		days := strings.Split(parts[4], ",")
		for i, day := range days {
			if match := sundayAsSeven.FindStringSubmatch(day); match != nil && match[1] != "" {
				days[i] = match[1] + "-6,0"
			} else if match != nil {
				days[i] = "0"
			}
		}
		parts[4] = strings.Join(days, ",")
	}
	parsed, err := cron.ParseStandard(strings.Join(parts, " "))
	if err != nil {
		return nil, fieldErrorf("cron", `%q is not a cron expression such as "0 2 * * *": %w`, text, err)
	}
	schedule, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, fieldErrorf("cron", `@every is not supported: set "period"`)
	}
	schedule.Location = zone
	// The library searches five years, which include a February 29.
	if schedule.Next(time.Unix(0, 0)).IsZero() {
		return nil, fieldErrorf("cron", "%q matches no date", text)
	}
	return schedule, nil
}

// FindNextRun returns when the job is expected again after a run at t.
//
// Cron implementations differ in whether they run a fixed time of day that daylight saving time
// skips or repeats. To cause no false alarm, a skipped time is not expected, and a repeated one only once.
func (h *Heartbeat) FindNextRun(t time.Time) time.Time {
	if h.schedule == nil {
		return t.Add(h.Period.Std())
	}
	const hoursPerDay = 24
	isHourly := bits.OnesCount64(h.schedule.Hour) >= hoursPerDay
	next := h.schedule.Next(t)
	for !isHourly && wallclock.IsRepeated(next, h.Zone) {
		next = h.schedule.Next(next)
	}
	return next
}

// Heartbeat returns the heartbeat of that name, or nil.
func (s *Snapshot) Heartbeat(name string) *Heartbeat { return s.heartbeats.getByName(name) }

// HeartbeatByID returns the heartbeat with that id, or nil.
func (s *Snapshot) HeartbeatByID(id int64) *Heartbeat { return s.heartbeats.get(id) }

// Heartbeats returns every heartbeat, enabled or not, in order of name.
func (s *Snapshot) Heartbeats() []*Heartbeat { return s.heartbeats.list() }

// HasHeartbeats reports whether the catalog has any heartbeat.
func (s *Snapshot) HasHeartbeats() bool { return !s.heartbeats.byID.isEmpty() }
