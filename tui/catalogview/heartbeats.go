package catalogview

import (
	"cmp"
	"context"
	"net/url"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/report"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
	"github.com/tidings/tidings/tui/table"
)

// NewHeartbeats returns the Heartbeats view.
func NewHeartbeats(d Dependencies) screen.Screen {
	type heartbeat = *catalog.Heartbeat
	live := &liveState[api.HeartbeatStatus]{
		session: d.Session, load: d.Client.ListHeartbeatStatuses, getID: func(status api.HeartbeatStatus) int64 { return status.ID },
	}
	return newList(d, listConfig[heartbeat]{
		emptyHint:      "A heartbeat expects a ping from each run of a job, and emits heartbeat.down when a run is missed or fails.",
		deleteWarning:  "Missed runs will no longer be reported.",
		disableWarning: "Missed runs will not be reported until it is enabled again.",
		columns: []table.Column[heartbeat]{
			nameColumn[heartbeat](),
			{Title: "STATUS", Width: 8, Cell: func(h heartbeat) style.Line { return renderHeartbeatState(live.getState(h.ID).Status) }},
			{Title: "LAST PING", Width: 11, Cell: func(h heartbeat) style.Line { return format.OrDash(formatRelativeTime(live.getState(h.ID).LastPingAt)) }},
			{Title: "NEXT DUE", Width: 11, Cell: func(h heartbeat) style.Line { return format.OrDash(formatRelativeTime(live.getState(h.ID).NextDueAt)) }},
			{Title: "RUNS", Width: 12, MaxWidth: 32, DropOrder: 1, Cell: func(h heartbeat) style.Line { return style.Plain.Text(formatTiming(h)) }},
		},
		describe: func(out *style.Builder, h heartbeat) {
			live.writeError(out)
			d.describeHeartbeat(out, h, live.getState(h.ID))
		},
		edit:      d.editHeartbeat,
		refresh:   live.refresh,
		isEnabled: func(h heartbeat) bool { return h.Enabled },
		setEnabled: func(ctx context.Context, h heartbeat, enabled bool) (catalog.Object, error) {
			return d.ifUnchanged(h).Update(ctx, catalog.Heartbeats, h.ID, screen.Document{"enabled": enabled})
		},
		logFilter: func(h heartbeat) api.Filter { return api.Filter{Source: h.SourceName, Search: h.Name} },
	})
}

// renderHeartbeatState shows problems in upper case, so that they stand out without color.
func renderHeartbeatState(state report.HeartbeatState) style.Line {
	switch state {
	case report.HeartbeatUp:
		return style.Success.Text("up")
	case report.HeartbeatLate:
		return style.Warning.Text("LATE")
	case report.HeartbeatDown:
		return style.Error.Text("DOWN")
	}
	return style.Faint.Text(cmp.Or(string(state), "-"))
}

// formatRelativeTime returns text such as "in 5m" or "2h ago". The zero time yields the empty string.
func formatRelativeTime(t time.Time) string {
	switch remaining := time.Until(t); {
	case t.IsZero():
		return ""
	case remaining > 0:
		return "in " + format.Duration(remaining)
	default:
		return format.Duration(-remaining) + " ago"
	}
}

func formatTiming(h *catalog.Heartbeat) string { return cmp.Or(h.Cron, "every "+h.Period.String()) }

func (d Dependencies) describeHeartbeat(out *style.Builder, h *catalog.Heartbeat, status api.HeartbeatStatus) {
	out.AddField("Down", style.Error, status.Reason+format.WithPrefix(", since ", format.DateTime(status.DownSince)))
	out.AddField("Started", style.Plain, format.DateTime(status.StartedAt))
	out.AddField("Deadline", style.Plain, format.DateTime(status.DeadlineAt))
	out.AddField("Succeeded", style.Plain, format.DateTime(status.LastSuccessAt))
	out.AddField("Ping", style.Plain, d.Client.URL+api.Prefix+"/ping/"+url.PathEscape(h.Name))
	out.AddField("Source", style.Plain, h.SourceName)
	out.AddField("Runs", style.Plain, formatTiming(h)+format.WithPrefix(" in ", h.Timezone))
	if h.Grace != nil {
		out.AddField("Grace", style.Plain, h.Grace.String())
	}
	out.AddField("Alert", style.Plain, h.AlertName)
	if status.LastRunMS > 0 {
		out.AddField("Last run", style.Plain, format.Duration(time.Duration(status.LastRunMS)*time.Millisecond))
	}
	out.AddField("Changed", style.Faint, format.DateTime(h.UpdatedAt))
}

func (d Dependencies) editHeartbeat(h *catalog.Heartbeat, _ string) tea.Cmd {
	d.editObject(h, func(*form.Form) []form.Field {
		return []form.Field{
			{Key: "name", Label: "Name", Required: true, Help: "The job pings /api/v1/ping/NAME."},
			{Key: "source_name", Label: "Source", Kind: form.Choice, Required: true, Options: d.Catalog.Options(catalog.Sources), Help: "Its key sends the pings, and its rules get the events."},
			{Key: "period", Label: "Period", Placeholder: "e.g. 1h", Help: "The time between runs."},
			{Key: "cron", Label: "Or cron", Placeholder: "e.g. 0 2 * * *", Help: "The times of the runs, in place of a period."},
			{Key: "timezone", Label: "Time zone", Placeholder: d.Identity().Timezone, Help: "The zone of cron, such as Asia/Shanghai."},
			{Key: "grace", Label: "Grace", Placeholder: "5m, or a shorter period", Help: "How long after it is due a run may finish."},
			{Key: "fields", Label: "Fields", Kind: form.Pairs, Help: "Added to its events.", Columns: []form.Field{
				{Key: "name", Label: "Field", Placeholder: "+ add a field", Weight: 1},
				{Key: "value", Label: "Value", Weight: 2, Format: formatConditionValue},
			}},
			{Key: "alert_name", Label: "Alert", Placeholder: "e.g. Watchdog", Help: "Each time Prometheus posts this firing alert to the source, that is a ping."},
			{Key: "enabled", Label: "Enabled", Kind: form.Toggle},
		}
	})
	return nil
}
