package catalogview

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
	"github.com/tidings/tidings/tui/table"
)

// NewRules returns the Rules tab.
func NewRules(d Dependencies) screen.Screen {
	type rule = *catalog.Rule
	return newList(d, listConfig[rule]{
		emptyHint:      "A rule routes a source's events to channels, and sets their template, deduplication and caps.",
		disableWarning: "Events that match no other rule will not be delivered, and its open incidents are closed.",
		deleteWarning:  "Events that match no other rule will not be delivered.",
		columns: []table.Column[rule]{
			{Title: "ON", Width: 3, Cell: func(r rule) style.Line { return format.OnOff(r.Enabled) }},
			nameColumn[rule](),
			{Title: "SOURCE", Width: 10, MaxWidth: 16, Cell: func(r rule) style.Line { return format.OrDash(r.SourceName) }},
			{Title: "EVENT", Width: 10, MaxWidth: 20, Cell: func(r rule) style.Line { return format.OrDash(r.Event) }},
			{Title: "CHANNELS", Width: 18, MaxWidth: 36, Cell: func(r rule) style.Line { return format.OrDash(formatChannels(r)) }},
			{Title: "WHEN", Width: 18, MaxWidth: 60, DropOrder: 1, Cell: func(r rule) style.Line { return format.OrDash(formatRuleConditions(r)) }},
			{Title: "CONTROLS", Width: 13, MaxWidth: 24, DropOrder: 2, Cell: func(r rule) style.Line { return format.OrDash(formatControls(r)) }},
		},
		describe:  describeRule,
		edit:      d.editRule,
		isEnabled: func(r rule) bool { return r.Enabled },
		setEnabled: func(ctx context.Context, r rule, enabled bool) (catalog.Object, error) {
			return d.ifUnchanged(r).SetRuleEnabled(ctx, r.ID, enabled)
		},
		logFilter: func(r rule) api.Filter { return api.Filter{Rule: r.Name} },
		extraActions: func(r rule) []keys.Action {
			return []keys.Action{keys.BindSync("o", "channels", 0, func() { d.Open(newRuleChannels(d, r)) }).If(len(r.Channels) > 0)}
		},
	})
}

func formatChannels(r *catalog.Rule) string {
	names := make([]string, len(r.Channels))
	for i, channel := range r.Channels {
		names[i] = channel.Name
		if !channel.Enabled {
			names[i] += " (off)"
		}
	}
	return strings.Join(names, ", ")
}

func formatRuleConditions(r *catalog.Rule) string {
	when := formatConditions(r.Conditions)
	if r.Otherwise {
		return strings.TrimSuffix("no other rule matches and "+when, " and ")
	}
	return when
}

func formatControls(r *catalog.Rule) string {
	var used []string
	hasQuietHours := r.QuietHours != nil || slices.ContainsFunc(r.Channels, func(c catalog.RuleChannel) bool { return c.QuietHours != nil })
	for name, uses := range map[string]bool{"incident": r.Incident != nil, "dedupe": r.Dedupe != nil, "caps": r.Caps != nil, "delay": r.Delay != nil, "digest": r.Digest != nil, "quiet": hasQuietHours} {
		if uses {
			used = append(used, name)
		}
	}
	slices.Sort(used)
	return strings.Join(used, " ")
}

func formatDelay(d *catalog.Delay) string {
	text := cmp.Or(format.WithPrefix("until ", d.Until), d.Duration.String()) + format.WithPrefix(" for each ", d.Key)
	if d.Restart {
		text += ", restarted by a repeat"
	}
	return text + format.WithPrefix(", cancelled by ", strings.Join(d.CancelEvents, ", "))
}

func describeRule(out *style.Builder, r *catalog.Rule) {
	out.AddField("Events", style.Plain, r.Event+" from "+r.SourceName)
	out.AddField("When", style.Plain, formatRuleConditions(r))
	out.AddField("Channels", style.Plain, cmp.Or(formatChannels(r), "none"))
	out.AddField("Template", style.Plain, r.TemplateName)
	if i := r.Incident; i != nil {
		grouping := cmp.Or(format.WithPrefix("one per ", strings.Join(i.GroupBy, ", ")), "one per alert")
		out.AddField("Incident", style.Plain, grouping+format.WithPrefix(", escalated by ", i.EscalationPolicy))
	}
	if d := r.Dedupe; d != nil {
		out.AddField("Dedupe", style.Plain, fmt.Sprintf("one per %s in %s%s", d.Key, d.Window, format.WithPrefix(", or on a change of ", d.State)))
	}
	for _, c := range r.Caps {
		out.AddField("Cap", style.Plain, fmt.Sprintf("%s per %s%s%s", c.Limit, c.Per, format.WithPrefix(" for each ", c.Key), format.WithPrefix(", shared as ", c.Name)))
	}
	if r.Delay != nil {
		out.AddField("Delay", style.Plain, formatDelay(r.Delay))
	}
	if d := r.Digest; d != nil {
		out.AddField("Digest", style.Plain, fmt.Sprintf("every %s%s%s", d.Window, format.WithPrefix(" for each ", d.Key), format.WithPrefix(", with template ", d.TemplateName)))
	}
	if quiet := r.QuietHours; quiet != nil {
		out.AddField("Quiet", style.Plain, quiet.From+" to "+quiet.To+format.WithPrefix(" on ", strings.Join(quiet.Days, ", "))+format.WithPrefix(" in ", quiet.Timezone))
	}
	out.AddField("Bypass", style.Plain, formatConditions(r.Bypass))
	out.AddField("Priority", style.Plain, r.Priority)
	out.AddField("Contact", style.Plain, r.Contact)
	out.AddField("Category", style.Plain, r.Category)
	out.AddField("Ref", style.Plain, r.Ref)
	out.AddField("Changed", style.Faint, format.DateTime(r.UpdatedAt))
}

// ruleChannels lists a rule's channels, to enable or disable them individually.
type ruleChannels struct {
	Dependencies
	rule  *catalog.Rule
	table *table.Table[catalog.RuleChannel]
}

func newRuleChannels(d Dependencies, rule *catalog.Rule) *ruleChannels {
	type entry = catalog.RuleChannel
	return &ruleChannels{d, rule, table.New(func(c entry) string { return c.Name }, []table.Column[entry]{
		{Title: "ON", Width: 3, Cell: func(c entry) style.Line { return format.OnOff(c.Enabled) }},
		{Title: "CHANNEL", Width: 14, MaxWidth: 32, Cell: func(c entry) style.Line { return format.OrDash(c.Name) }},
		{Title: "TEMPLATE", Width: 14, MaxWidth: 32, Cell: func(c entry) style.Line { return format.OrDash(cmp.Or(c.TemplateName, rule.TemplateName)) }},
		{Title: "TO", Width: 14, MaxWidth: 80, Cell: func(c entry) style.Line { return format.OrDash(c.To) }},
	}...)}
}

// syncTable shows the cached version of the rule, which another client may have changed.
func (r *ruleChannels) syncTable() {
	r.rule = cmp.Or(r.Catalog.Find[*catalog.Rule](r.rule.Name), r.rule)
	r.table.SetRows(r.rule.Channels)
}

func (r *ruleChannels) Actions() []keys.Action {
	r.syncTable()
	return append([]keys.Action{r.BackAction(r), keys.Bind("s space", "on/off", keys.NeedsEditor, r.toggleEnabled).If(len(r.rule.Channels) > 0)}, r.table.MoveActions()...)
}

func (r *ruleChannels) toggleEnabled() tea.Cmd {
	entry, _ := r.table.Current()
	rule := r.rule
	toggle := func() tea.Cmd {
		return r.RunWithProgress("Updating", func(ctx context.Context) (*catalog.Rule, error) {
			return r.ifUnchanged(rule).SetRuleChannelEnabled(ctx, rule.ID, entry.ID, !entry.Enabled)
		}, func(saved *catalog.Rule) tea.Cmd {
			r.Catalog.Collections[catalog.Rules].Put(saved)
			return nil
		})
	}
	if !entry.Enabled {
		return toggle()
	}
	r.Confirm(screen.Confirmation{
		Title: fmt.Sprintf("Disable channel %q in %s?", entry.Name, catalog.Describe(rule)), Description: "The rule will send nothing to it.", OnConfirm: toggle,
	})
	return nil
}

func (r *ruleChannels) View(width, height int) []style.Line {
	r.syncTable()
	return style.Box(style.Strong.Text("Channels of "+catalog.Describe(r.rule)), nil, r.table.View(width-4, height-2), width, height)
}
