// Package overview is the Overview tab: pipeline rates, channel health and the setup guide.
package overview

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/tui/cache"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
	"github.com/tidings/tidings/tui/table"
)

const pipelineHeight = 6

// overview shows the pipeline, and below it the channels' health or, on a new server, the setup guide.
type overview struct {
	screen.Session
	catalog *cache.Catalog
	stats   *cache.Stats
	guide   guide
	table   *table.Table[api.ChannelStats]
}

// New returns the Overview tab.
func New(session screen.Session, catalogCache *cache.Catalog, stats *cache.Stats, feed *cache.Feed) screen.Screen {
	type channel = api.ChannelStats
	return &overview{session, catalogCache, stats, guide{session, catalogCache, feed}, table.New(func(c channel) string { return c.Name }, slices.Concat([]table.Column[channel]{
		{Title: "NAME", Width: 14, MaxWidth: 24, Cell: func(c channel) style.Line { return format.OrDash(c.Name) }},
		{Title: "TYPE", Width: 10, DropOrder: 3, Cell: func(c channel) style.Line { return format.OrDash(c.Type) }},
		{Title: "SENT", Width: 7, AlignRight: true, Cell: func(c channel) style.Line { return format.StyledNumber(c.Successes, style.Plain) }},
		{Title: "ERRORS", Width: 6, AlignRight: true, Cell: func(c channel) style.Line { return format.StyledNumber(c.Failures, style.Error) }},
	}, format.HealthColumns(func(c channel) channel { return c }))...)}
}

// syncTable fills the table, with unhealthy channels first.
func (o *overview) syncTable() {
	order := []api.Health{api.Waiting, api.Throttled, api.Failing}
	channels := slices.Clone(o.stats.Latest.Channels)
	slices.SortStableFunc(channels, func(a, b api.ChannelStats) int { return slices.Index(order, b.Health) - slices.Index(order, a.Health) })
	o.table.SetRows(channels)
}

func (o *overview) Actions() []keys.Action {
	if next := o.guide.nextStep(); next != nil {
		return []keys.Action{o.Action("enter n", next.label, keys.NeedsEditor, next.start)}
	}
	o.syncTable()
	var actions []keys.Action
	if stats, found := o.table.Current(); found {
		actions = append(actions, o.Action("enter m", "messages", 0, screen.ShowLogMsg{Filter: api.Filter{Channel: stats.Name}}))
		if channel := o.catalog.Find[*catalog.Channel](stats.Name); channel != nil {
			actions = append(actions, o.Action("e", "edit", keys.NeedsEditor, screen.EditMsg{Object: channel}))
			actions = append(actions, o.ChannelActions(channel)...)
		}
	}
	actions = append(actions, o.Action("F", "failures", 0, screen.ShowLogMsg{Filter: api.Filter{Statuses: screen.FailureStatuses}}))
	return append(actions, o.table.MoveActions()...)
}

func (o *overview) View(width, height int) []style.Line {
	note := style.Faint.Text("version " + o.Identity().Version)
	if scheduled := o.stats.Latest.Held; scheduled > 0 {
		note = style.Warning.Text(format.Number(scheduled) + " scheduled (delays, digests, quiet hours)")
	}
	var lines []style.Line
	if o.Identity().Team == "" { // the server gives a team no stage statistics
		lines = style.Box(style.Strong.Text("Pipeline"), note, o.renderPipeline(width-4), width, pipelineHeight)
		height -= pipelineHeight
	}
	if o.guide.nextStep() != nil {
		return append(lines, o.guide.View(width, height)...)
	}
	o.syncTable()
	stats, found := o.table.Current()
	if !found || height < 14 || o.PreviewHidden() {
		return append(lines, o.renderChannels(width, height)...)
	}
	const healthHeight = 5
	out := style.Builder{Width: width - 4}
	format.WriteHealth(&out, stats)
	return slices.Concat(lines, o.renderChannels(width, height-healthHeight), style.Box(style.Strong.Text(stats.Name), nil, out.Lines, width, healthHeight))
}

func (o *overview) renderChannels(width, height int) []style.Line {
	title := style.Join(style.Strong.Text("Channels"), style.Faint.Text("  "+format.Number(len(o.table.Rows()))))
	switch {
	case o.stats.UpdatedAt.IsZero():
		return screen.RenderEmptyList(title, nil, "Loading…", "", width, height)
	case len(o.table.Rows()) == 0 && o.Identity().Team != "":
		heading := "Team " + o.Identity().Team + " has no channels of its own."
		return screen.RenderEmptyList(title, nil, heading, "Press 8 for its incidents, or 2 for its messages.", width, height)
	case len(o.table.Rows()) == 0:
		return screen.RenderEmptyList(title, nil, "No channels yet.", "", width, height)
	}
	return style.Box(title, nil, o.table.View(width-4, height-2), width, height)
}

// renderPipeline renders the stages side by side, each with its rate, rate history and backlog.
func (o *overview) renderPipeline(width int) []style.Line {
	const gap = 3
	stages := o.stats.Latest.Stages
	lines := make([]style.Line, pipelineHeight-2)
	for i, stage := range stages {
		cardWidth := (width+gap)/len(stages) - gap
		backlog, textStyle := formatCompact(float64(stage.Backlog))+" waiting", style.Faint
		if len(backlog) >= cardWidth+gap {
			backlog = strings.TrimSuffix(backlog, "ing")
		}
		if stage.Backlog > 0 {
			textStyle = style.Warning
		}
		card := []style.Line{
			style.Heading.Text(stage.Name),
			style.Join(style.Strong.Text(formatCompact(stage.Rate)), style.Faint.Text("/s")),
			style.Sparkline(o.stats.Rates[stage.Name], cardWidth),
			textStyle.Text(backlog),
		}
		if i < len(stages)-1 {
			card[0] = style.Join(card[0], style.Space(1), style.Arrow(cardWidth+gap-2-card[0].Width()))
		}
		lines = style.JoinHorizontal(lines, style.FitBlock(card, cardWidth+gap, len(card)))
	}
	for i := range lines {
		lines[i], _ = lines[i].Split(width)
	}
	return lines
}

// formatCompact formats n with a k or M suffix, such as 12k.
func formatCompact(n float64) string {
	switch {
	case n >= 1e6:
		return fmt.Sprintf("%.1fM", n/1e6)
	case n >= 1e4:
		return fmt.Sprintf("%.0fk", n/1e3)
	case n >= 1e3:
		return fmt.Sprintf("%.1fk", n/1e3)
	case n >= 10 || n == float64(int(n)):
		return fmt.Sprintf("%.0f", n)
	}
	return fmt.Sprintf("%.1f", n)
}
