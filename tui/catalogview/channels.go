package catalogview

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
	"github.com/tidings/tidings/tui/table"
)

// NewChannels returns the Channels tab.
func NewChannels(d Dependencies) screen.Screen {
	type channel = *catalog.Channel
	stats := func(c channel) api.ChannelStats { return d.Stats.Channels[c.ID] }
	return newList(d, listConfig[channel]{
		emptyHint:      "A channel is a destination for messages: a chat robot, a mailbox, a phone or a webhook.",
		disableWarning: "It will deliver no messages until it is enabled again.",
		deleteWarning:  "Its queued messages will fail.",
		columns: slices.Concat([]table.Column[channel]{
			{Title: "ON", Width: 3, Cell: func(c channel) style.Line { return format.OnOff(c.Status == catalog.Enabled) }},
			nameColumn[channel](),
			{Title: "TYPE", Width: 10, Cell: func(c channel) style.Line { return format.OrDash(c.Type) }},
			ruleCountColumn[channel](d, 3),
		}, format.HealthColumns(stats)),
		describe:     func(out *style.Builder, c channel) { d.describeChannel(out, c, stats(c)) },
		edit:         d.editChannel,
		isEnabled:    func(c channel) bool { return c.Status == catalog.Enabled },
		setEnabled:   d.setStatus[channel],
		logFilter:    func(c channel) api.Filter { return api.Filter{Channel: c.Name} },
		extraActions: d.ChannelActions,
		handle:       d.handleTestChannel,
	})
}

func (d Dependencies) describeChannel(out *style.Builder, c *catalog.Channel, stats api.ChannelStats) {
	format.WriteHealth(out, stats)
	out.AddField("Used by", style.Plain, cmp.Or(format.Names(d.Catalog.RulesUsing(c)), "no rule yet"))
	for _, key := range slices.Sorted(maps.Keys(c.Config)) {
		value := form.FormatValue(c.Config[key])
		if pairs, ok := c.Config[key].(screen.Document); ok {
			value = strings.Join(slices.Sorted(maps.Keys(pairs)), ", ")
		}
		out.AddField(settingLabel(key), style.Plain, value)
	}
	fields := catalog.EditableFields(c)
	for _, field := range d.deliveryFields(api.ChannelType{}, c.Name) {
		out.AddField(field.Label, style.Plain, form.FormatValue(fields[field.Key]))
	}
	out.AddField("Changed", style.Faint, format.DateTime(c.UpdatedAt))
}
