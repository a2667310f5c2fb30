package catalogview

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
	"github.com/tidings/tidings/tui/table"
)

// NewEscalationPolicies returns the view of escalation policies.
func NewEscalationPolicies(d Dependencies) screen.Screen {
	type policy = *catalog.EscalationPolicy
	return newList(d, listConfig[policy]{
		emptyHint: "An escalation policy notifies one step after another, until an incident is acknowledged or resolved.",
		columns: []table.Column[policy]{
			nameColumn[policy](),
			{Title: "STEPS", Width: 24, MaxWidth: 100, Cell: func(p policy) style.Line { return format.OrDash(formatSteps(p.Steps)) }},
			{Title: "REPEAT", Width: 6, AlignRight: true, DropOrder: 1, Cell: func(p policy) style.Line { return format.StyledNumber(p.Repeat, style.Plain) }},
			ruleCountColumn[policy](d, 2),
		},
		describe: func(out *style.Builder, p policy) {
			for i, step := range p.Steps {
				out.AddField(fmt.Sprint("Step ", i+1), style.Plain, fmt.Sprintf("after %s: %s", step.After, formatStepChannels(step)))
			}
			if p.Repeat > 0 {
				out.AddField("Repeat", style.Plain, format.Count(p.Repeat, "more time"))
			}
			out.AddField("Used by", style.Plain, cmp.Or(format.Names(d.Catalog.RulesUsing(p)), "no rule yet"))
			out.AddField("Changed", style.Faint, format.DateTime(p.UpdatedAt))
		},
		edit: d.editEscalationPolicy,
	})
}

func formatSteps(steps []catalog.EscalationStep) string {
	parts := make([]string, len(steps))
	for i, step := range steps {
		var names []string
		for _, channel := range step.Channels {
			names = append(names, channel.Name)
		}
		if parts[i] = strings.Join(names, " and "); step.After > 0 {
			parts[i] += " after " + step.After.String()
		}
	}
	return strings.Join(parts, ", ")
}

func formatStepChannels(step catalog.EscalationStep) string {
	parts := make([]string, len(step.Channels))
	for i, channel := range step.Channels {
		if parts[i] = channel.Name + format.WithPrefix(" to ", channel.To); !channel.Enabled {
			parts[i] += " (off)"
		}
	}
	return strings.Join(parts, "; ")
}

func (d Dependencies) editEscalationPolicy(policy *catalog.EscalationPolicy, _ string) tea.Cmd {
	d.editObject(policy, func(*form.Form) []form.Field {
		var recipients []form.Option
		for _, name := range d.Catalog.UserDefinedNames(catalog.Schedules) {
			recipients = append(recipients, form.Option{Value: "schedule:" + name})
		}
		return []form.Field{
			{Key: "name", Label: "Name", Required: true},
			{Key: "steps", Label: "Steps", Kind: form.Rows, Required: true, ToRows: flattenSteps, FromRows: groupSteps, Columns: []form.Field{
				{Key: "name", Label: "Channel", Kind: form.Choice, Placeholder: "+ add a step", Weight: 7, Options: d.Catalog.Options(catalog.Channels)},
				{Key: "after", Label: "After", Placeholder: "same", Weight: 3, Default: "0s", Help: "The wait since the previous step, such as 10m. If it is empty, the channel joins the step above."},
				{Key: "to", Label: "To", Placeholder: "its own", Weight: 10, Options: recipients, Help: "Recipients, such as schedule:NAME or contact:NAME."},
				{Key: "template_name", Label: "Template", Kind: form.Choice, Placeholder: "the rule's", Weight: 6, Options: d.Catalog.Options(catalog.Templates), Help: "Backspace clears it."},
				{Key: "enabled", Label: "On", Kind: form.Toggle, Weight: 3, Default: form.FormatValue(true)},
			}},
			{Key: "repeat", Label: "Repeat", Placeholder: "0", Parse: form.ParseInt, Help: "How many more times the steps run."},
		}
	})
	return nil
}

// flattenSteps returns one row per channel. Only the first row of each step has "after".
func flattenSteps(steps []any) (rows []any) {
	for _, item := range steps {
		step := item.(screen.Document)
		channels, _ := step["channels"].([]any)
		for i, channel := range channels {
			row := maps.Clone(channel.(screen.Document))
			if i == 0 {
				row["after"] = step["after"]
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// groupSteps is the inverse of flattenSteps.
func groupSteps(rows []any) (steps []any) {
	for _, item := range rows {
		channel := item.(screen.Document)
		if after := channel["after"]; after != nil || steps == nil {
			steps = append(steps, screen.Document{"after": after, "channels": []any{}})
		}
		delete(channel, "after")
		step := steps[len(steps)-1].(screen.Document)
		step["channels"] = append(step["channels"].([]any), channel)
	}
	return steps
}
