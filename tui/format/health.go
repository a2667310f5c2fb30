package format

import (
	"strings"
	"time"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/tui/style"
	"github.com/tidings/tidings/tui/table"
)

// HealthColumns returns the table columns for the health of a channel.
func HealthColumns[T any](stats func(T) api.ChannelStats) []table.Column[T] {
	return []table.Column[T]{
		{Title: "HEALTH", Width: 9, Cell: func(row T) style.Line { return renderHealth(stats(row).Health) }},
		{Title: "WAITING", Width: 7, AlignRight: true, Cell: func(row T) style.Line { return StyledNumber(stats(row).Backlog, style.Warning) }},
		{Title: "QUOTA LEFT", Width: 11, DropOrder: 1, Cell: func(row T) style.Line { return renderQuota(stats(row)) }},
		{Title: "LAST ERROR", Width: 18, MaxWidth: 200, DropOrder: 2, Cell: func(row T) style.Line {
			if stats(row).Health == api.Failing {
				return style.Plain.Text(stats(row).LastError)
			}
			return style.Faint.Text(stats(row).LastError)
		}},
	}
}

func renderHealth(health api.Health) style.Line {
	switch health {
	case api.Healthy:
		return style.Success.Text(string(health))
	case api.Failing:
		return style.Error.Text(strings.ToUpper(string(health)))
	case api.Throttled, api.Waiting, api.Disabled:
		return style.Warning.Text(string(health))
	}
	return style.Faint.Text(string(health))
}

func renderQuota(stats api.ChannelStats) style.Line {
	if stats.QuotaLeft == nil {
		return OrDash("")
	}
	textStyle := style.Plain
	if *stats.QuotaLeft == 0 {
		textStyle = style.Warning
	}
	return style.Join(textStyle.Textf("%d", *stats.QuotaLeft), style.Faint.Text(" of "+stats.RateLimit))
}

// WriteHealth writes a channel's last error, backlog and recent counts.
func WriteHealth(out *style.Builder, stats api.ChannelStats) {
	if stats.LastError != "" {
		textStyle := style.Faint
		if stats.Health == api.Failing {
			textStyle = style.Error
		}
		out.AddField("Last error", textStyle, ShortTime(stats.LastErrorAt)+"  "+stats.LastError)
	}
	if !stats.CircuitOpenedAt.IsZero() {
		out.AddField("Circuit", style.Error, "open since "+ShortTime(stats.CircuitOpenedAt)+"; only probes are sent")
	}
	if stats.Backlog > 0 {
		oldest := time.Duration(stats.OldestWaiting * float64(time.Second))
		out.AddField("Waiting", style.Warning, Number(stats.Backlog)+", the oldest for "+Duration(oldest))
	}
	out.AddField("Recent", style.Plain, Number(stats.Successes)+" sent, "+Count(stats.Failures, "failure"))
}
