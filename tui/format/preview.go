package format

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/tui/style"
)

// WriteDecisions writes each rule's decision for the previewed events, and the rendered messages if withMessages is set.
func WriteDecisions(out *style.Builder, preview api.Preview, withMessages bool) {
	out.AddText(style.Error, preview.Error)
	for _, event := range preview.Events {
		if len(event.Rules) == 0 {
			out.AddText(style.Warning, fmt.Sprintf("This source has no rules, so the event %q is not delivered.", event.Event))
		}
		for _, rule := range event.Rules {
			decision := Status(rule.Status)
			if rule.Status == message.Pending {
				decision = style.Success.Text("sends")
			}
			out.AddIndented(decision.Fit(12), style.Plain, "rule "+rule.Rule+WithPrefix(": ", rule.Reason))
			if withMessages && rule.Status == message.Pending {
				for _, m := range rule.Messages {
					WriteMessage(out, m)
				}
			}
		}
		if event.More > 0 {
			out.AddText(style.Faint, "and "+Count(event.More, "more rule"))
		}
	}
}

// WriteMessage writes a message as rendered for its channel.
func WriteMessage(out *style.Builder, m api.PreviewMessage) {
	if m.Channel != "" {
		out.AddLine(style.Heading.Text(m.Channel), style.Faint.Text("  "+m.ChannelType+WithPrefix(" to ", m.To)))
	}
	border := style.Border.Text("│ ")
	if m.Dialect == "" && m.Title != FirstLine(m.Content) {
		out.AddIndented(border, style.Strong, m.Title)
	}
	for _, line := range style.Plain.Wrap(cmp.Or(m.Dialect, m.Content), out.Width-2) {
		out.AddLine(border, line)
	}
	out.AddField("Link", style.Plain, m.Link)
	WriteParams(out, m.Params)
	for _, attachment := range m.Attachments {
		out.AddField("File", style.Plain, attachment.String())
	}
	out.AddText(style.Warning, WithPrefix("Not in this event: ", Names(m.Missing)))
	out.AddText(StatusStyle(m.Status), m.Reason)
}

// WriteParams writes template parameters, sorted by name.
func WriteParams(out *style.Builder, params map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(params)) {
		out.AddField(name, style.Plain, params[name])
	}
}
