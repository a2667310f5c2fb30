package catalogview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
	"github.com/tidings/tidings/tui/table"
)

// NewSchedules returns the Schedules view.
func NewSchedules(d Dependencies) screen.Screen {
	type schedule = *catalog.Schedule
	live := &liveState[api.OnCall]{
		session: d.Session, getID: func(onCall api.OnCall) int64 { return onCall.ScheduleID },
		load: func(ctx context.Context) ([]api.OnCall, error) { return d.Client.ListOnCall(ctx, "") },
	}
	return newList(d, listConfig[schedule]{
		emptyHint: "A schedule says which contact is on call. Rules and escalation steps reach that contact as schedule:NAME.",
		columns: []table.Column[schedule]{
			nameColumn[schedule](),
			{Title: "ON CALL", Width: 12, MaxWidth: 32, Cell: func(s schedule) style.Line { return renderOnCall(live.getState(s.ID)) }},
			{Title: "UNTIL", Width: 16, Cell: func(s schedule) style.Line { return format.OrDash(formatShiftTime(live.getState(s.ID).Until)) }},
			{Title: "NEXT", Width: 12, MaxWidth: 32, DropOrder: 1, Cell: func(s schedule) style.Line {
				return format.OrDash(strings.Join(cmp.Or(live.getState(s.ID).Next, &api.Shift{}).Contacts, ", "))
			}},
		},
		describe: func(out *style.Builder, s schedule) {
			live.writeError(out)
			d.describeSchedule(out, s, live.getState(s.ID))
		},
		edit:    d.editSchedule,
		refresh: live.refresh,
		extraActions: func(s schedule) []keys.Action {
			return []keys.Action{keys.BindSync("o", "override", keys.NeedsResponder, func() { d.openOverrideForm(s) })}
		},
	})
}

func renderOnCall(onCall api.OnCall) style.Line {
	if onCall.Contacts != nil && len(onCall.Contacts) == 0 {
		return style.Error.Text("NOBODY")
	}
	return format.OrDash(strings.Join(onCall.Contacts, ", "))
}

// formatShiftTime formats t in the local time zone. The zero time yields the empty string.
func formatShiftTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format("Mon Jan 02 15:04")
}

func (d Dependencies) describeSchedule(out *style.Builder, schedule *catalog.Schedule, onCall api.OnCall) {
	if onCall.Contacts != nil {
		out.AddField("On call", style.Plain, cmp.Or(strings.Join(onCall.Contacts, ", "), "nobody")+format.WithPrefix(" until ", formatShiftTime(onCall.Until)))
	}
	if next := onCall.Next; next != nil {
		out.AddField("Next", style.Plain, strings.Join(next.Contacts, ", ")+" from "+formatShiftTime(next.From)+format.WithPrefix(" until ", formatShiftTime(next.Until)))
	}
	out.AddField("Time zone", style.Plain, cmp.Or(schedule.Timezone, d.Identity().Timezone))
	for _, rotation := range schedule.Rotations {
		text := fmt.Sprintf("%s, %s each from %s", strings.Join(rotation.Contacts, " then "), rotation.Shift, rotation.Start)
		if rotation.Hours != nil {
			text += ", only " + formatHours(*rotation.Hours)
		}
		out.AddField("Rotation", style.Plain, text)
	}
	for _, override := range schedule.Overrides {
		if !override.HasEnded(time.Now()) {
			out.AddField("Override", style.Plain, override.Contact+" from "+override.From+" until "+override.Until)
		}
	}
	out.AddField("Calendar", style.Plain, fmt.Sprintf("%s%s/schedules/%d/calendar.ics", d.Client.URL, api.Prefix, schedule.ID))
	out.AddField("Changed", style.Faint, format.DateTime(schedule.UpdatedAt))
}

func (d Dependencies) editSchedule(schedule *catalog.Schedule, _ string) tea.Cmd {
	d.editObject(schedule, func(*form.Form) []form.Field {
		return []form.Field{
			{Key: "name", Label: "Name", Required: true, Help: "Recipients refer to it as schedule:NAME."},
			{Key: "timezone", Label: "Time zone", Placeholder: d.Identity().Timezone, Help: "The zone of the times below, such as Asia/Shanghai."},
			{Key: "rotations", Label: "Rotations", Kind: form.Rows, Columns: []form.Field{
				{Key: "contacts", Label: "Contacts", Placeholder: "+ add contacts", Weight: 16, Parse: form.NewListParser(catalog.RecipientSeparators), Help: "Contact names with commas between them, in the order of their shifts. A later rotation takes precedence."},
				{Key: "start", Label: "Start", Weight: 19, Required: true, Default: time.Now().Format(time.DateOnly) + " 09:00", Help: "When the first shift begins."},
				{Key: "shift", Label: "Shift", Weight: 7, Required: true, Default: "7d", Help: "The length of a shift, such as 12h or 7d."},
				{Key: "hours", Label: "Hours", Placeholder: "all", Weight: 18, Parse: parseHours, Format: formatHoursField, Help: "Such as: 09:00-18:00 mon, tue. Times or days may stand alone."},
			}},
			{Key: "overrides", Label: "Overrides", Kind: form.Rows, Columns: []form.Field{
				{Key: "contact", Label: "Contact", Placeholder: "+ add a contact", Weight: 16, Help: "Who is on call in place of the rotations."},
				{Key: "from", Label: "From", Weight: 19, Required: true, Help: "Such as 2027-01-09 09:00."},
				{Key: "until", Label: "Until", Weight: 19, Required: true, Help: "Such as 2027-01-10 09:00."},
				{Key: "ad_hoc", Label: "Keep", Kind: form.Toggle, Weight: 6, Default: form.FormatValue(true), Help: "Keep it when a catalog file is applied."},
			}},
		}
	})
	return nil
}

func (d Dependencies) openOverrideForm(schedule *catalog.Schedule) {
	e := d.OpenEditor("Override "+catalog.Describe(schedule), "save", nil, func(*form.Form) []form.Field {
		return []form.Field{
			{Key: "contact", Label: "Contact", Required: true, Options: form.Options(listRotationContacts(schedule)...), Help: "Who takes over."},
			{Key: "from", Label: "From", Placeholder: "now", Help: "A time in the schedule's zone, such as 2027-01-09 09:00."},
			{Key: "until", Label: "Until", Placeholder: "the end of the shift", Help: "A time, or a duration such as 4h."},
		}
	})
	e.Submit = func() tea.Cmd {
		return e.SubmitWith(func(ctx context.Context, doc screen.Document) (catalog.Override, error) {
			override := catalog.Override{Contact: form.FormatValue(doc["contact"]), From: form.FormatValue(doc["from"]), Until: form.FormatValue(doc["until"])}
			return d.Client.AddOverride(ctx, schedule.ID, override)
		}, func(added catalog.Override) tea.Cmd {
			d.ShowSuccess(fmt.Sprintf("%s is on call from %s until %s.", added.Contact, format.TimeField(added.From), format.TimeField(added.Until)))
			return nil
		})
	}
}

func listRotationContacts(schedule *catalog.Schedule) (names []string) {
	for _, rotation := range schedule.Rotations {
		names = append(names, rotation.Contacts...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

var hoursSyntax = regexp.MustCompile(`^(?:([\d:]+)\s*-\s*([\d:]+))?([\pL,，\s]*)$`)

// parseHours is the inverse of formatHours.
func parseHours(text string) (any, error) {
	match := hoursSyntax.FindStringSubmatch(text)
	if match == nil {
		return nil, errors.New("must be times, days or both, such as: 09:00-18:00 mon, tue")
	}
	days, err := form.ParseList(match[3])
	return screen.Document{"from": match[1], "to": match[2], "days": days}, err
}

func formatHours(hours catalog.Hours) string {
	return strings.TrimSpace(hours.From + format.WithPrefix("-", hours.To) + " " + strings.Join(hours.Days, ", "))
}

func formatHoursField(value any) string {
	hours, _ := value.(screen.Document)
	return formatHours(catalog.Hours{From: form.FormatValue(hours["from"]), To: form.FormatValue(hours["to"]), Days: []string{form.FormatValue(hours["days"])}})
}
