package admin

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/platform/icalendar"
	"github.com/tidings/tidings/internal/platform/units"
)

const (
	// shiftHorizon is how far ahead shifts are computed.
	shiftHorizon = 366 * units.Day
	// calendarHistory is how far back a calendar reaches.
	calendarHistory = 31 * units.Day
)

// findSchedule returns the schedule that the path parameter id identifies.
func (a *Admin) findSchedule(r *request) (*snapshot.Schedule, error) {
	key, err := r.parseObjectKey(catalog.Schedules, "id")
	if err != nil {
		return nil, err
	}
	schedule := a.opts.Replica.Snapshot().ScheduleByID(key.ID)
	if schedule == nil || !r.principal.CanAccess(schedule.Team) {
		return nil, errkind.NotFoundf("there is no schedule with id %d", key.ID)
	}
	return schedule, nil
}

// parseScheduleTime parses text in the zone of schedule. The empty text is the current time.
func parseScheduleTime(schedule *snapshot.Schedule, field, text string) (time.Time, error) {
	if text == "" {
		return time.Now().In(schedule.Zone).Truncate(time.Second), nil
	}
	t, err := schedule.ParseTime(field, text)
	// An unescaped + in a query string arrives as a space.
	if index := strings.LastIndexByte(text, ' '); err != nil && index >= 0 {
		if t, offsetErr := schedule.ParseTime(field, text[:index]+"+"+text[index+1:]); offsetErr == nil {
			return t, nil
		}
	}
	if err != nil {
		return t, errkind.Invalid(err)
	}
	return t, nil
}

func (a *Admin) getOnCall(r *request) (any, error) {
	schedule, err := a.findSchedule(r)
	if err != nil {
		return nil, err
	}
	at, err := parseScheduleTime(schedule, "at", r.query.Get("at"))
	if err != nil {
		return nil, err
	}
	return describeOnCall(schedule, at), nil
}

func (a *Admin) listOnCall(r *request) (any, error) {
	schedules := slices.DeleteFunc(a.opts.Replica.Snapshot().Schedules(), func(s *snapshot.Schedule) bool { return !r.principal.CanAccess(s.Team) })
	return r.listPage(func(offset, limit int) ([]api.OnCall, int, error) {
		page := []api.OnCall{}
		for _, schedule := range slicePage(schedules, offset, limit) {
			at, err := parseScheduleTime(schedule, "at", r.query.Get("at"))
			if err != nil {
				return nil, 0, err
			}
			page = append(page, describeOnCall(schedule, at))
		}
		return page, len(schedules), nil
	})
}

func describeOnCall(schedule *snapshot.Schedule, at time.Time) api.OnCall {
	onCall := api.OnCall{ScheduleID: schedule.ID, Schedule: schedule.Name, At: at, Contacts: append([]string{}, schedule.ListOnCall(at)...)}
	// Each end is taken from the start of the following shift, because the last shift is clipped to the horizon.
	for shift := range schedule.Shifts(at, at.Add(shiftHorizon)) {
		if shift.From.Equal(at) {
			continue
		}
		if onCall.Next != nil {
			onCall.Next.Until = shift.From
			break
		}
		if onCall.Until.IsZero() {
			onCall.Until = shift.From
		}
		if shift.Contact != "" {
			onCall.Next = &api.Shift{Contacts: []string{shift.Contact}, From: shift.From}
		}
	}
	return onCall
}

// addOverride adds an ad hoc override. It defaults to the rest of the shift in which it begins.
func (a *Admin) addOverride(r *request) (any, error) {
	schedule, err := a.findSchedule(r)
	if err != nil {
		return nil, err
	}
	var override catalog.Override
	if err := r.decodeBody(&override); err != nil {
		return nil, err
	}
	from, err := parseScheduleTime(schedule, "from", override.From)
	if err != nil {
		return nil, err
	}
	if duration, err := units.ParseDuration(override.Until); err == nil {
		override.Until = from.Add(duration).Format(time.RFC3339)
	} else if override.Until == "" {
		end := describeOnCall(schedule, from).Until
		if end.IsZero() {
			return nil, errkind.Invalid(fielderror.Wrap("until", errors.New("is required, because the shift does not end within a year")))
		}
		override.Until = end.Format(time.RFC3339)
	}
	override.From, override.AdHoc = from.Format(time.RFC3339), true
	shift, err := snapshot.CompileOverride(override, schedule.Zone)
	if err != nil {
		return nil, errkind.Invalid(err)
	}
	override.Until = shift.Until.Format(time.RFC3339)
	r.http.SetStatusCode(http.StatusCreated)
	return override, a.opts.Catalog.AddOverride(r.ctx, schedule.ID, override)
}

var calendarPath = regexp.MustCompile(`^` + api.Prefix + `/schedules/\d+/calendar\.ics$`)

// isCalendarPath reports whether the request may have its API key in the query, because calendar programs cannot set a header.
func isCalendarPath(ctx *fasthttp.RequestCtx) bool {
	return calendarPath.Match(ctx.URI().PathOriginal())
}

func (a *Admin) getCalendar(r *request) (any, error) {
	schedule, err := a.findSchedule(r)
	if err != nil {
		return nil, err
	}
	calendar := icalendar.Calendar{Name: "On call: " + schedule.Name}
	today, contact := time.Now().Truncate(units.Day), r.query.Get("contact")
	for shift := range schedule.Shifts(today.Add(-calendarHistory), today.Add(shiftHorizon)) {
		if shift.Contact == "" || contact != "" && shift.Contact != contact {
			continue
		}
		calendar.Events = append(calendar.Events, icalendar.Event{
			UID:     formatShiftUID(schedule, shift),
			Summary: shift.Contact + " on call: " + schedule.Name,
			Start:   shift.From, End: shift.Until, ModifiedAt: schedule.UpdatedAt,
		})
	}
	body := calendar.Encode()
	r.http.SetContentType(icalendar.ContentType)
	r.http.SetBodyStream(bytes.NewReader(body), len(body))
	return nil, nil
}

// formatShiftUID returns an ID that a later download repeats, so that a calendar updates the event instead of adding one.
func formatShiftUID(schedule *snapshot.Schedule, shift snapshot.Shift) string {
	return fmt.Sprintf("%d-%d-%d@tidings", schedule.CreatedAt.UnixMilli(), schedule.ID, shift.From.Unix())
}
