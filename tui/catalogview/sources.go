package catalogview

import (
	"cmp"
	"context"
	"strconv"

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

// NewSources returns the Sources tab.
func NewSources(d Dependencies) screen.Screen {
	type source = *catalog.Source
	return newList(d, listConfig[source]{
		emptyHint:      "A source is a system that sends events, such as Alertmanager, GitHub or a script. Each has a key of its own.",
		disableWarning: "Its requests will be rejected until it is enabled again.",
		deleteWarning:  "Its key stops working at once.",
		columns: []table.Column[source]{
			{Title: "ON", Width: 3, Cell: func(src source) style.Line { return format.OnOff(src.Status == catalog.Enabled) }},
			nameColumn[source](),
			{Title: "FORMAT", Width: 12, MaxWidth: 18, Cell: func(src source) style.Line { return format.OrDash(cmp.Or(src.Preset, string(src.ParseMode))) }},
			ruleCountColumn[source](d, 0),
			{Title: "LIMIT", Width: 8, Cell: func(src source) style.Line { return format.OrDash(formatRateLimit(src)) }},
			{Title: "SPLIT", Width: 8, MaxWidth: 20, DropOrder: 1, Cell: func(src source) style.Line { return format.OrDash(src.Split) }},
		},
		describe:   d.describeSource,
		edit:       d.editSource,
		isEnabled:  func(src source) bool { return src.Status == catalog.Enabled },
		setEnabled: d.setStatus[source],
		handle:     d.handleSendEvent,
		logFilter:  func(src source) api.Filter { return api.Filter{Source: src.Name} },
		extraActions: func(src source) []keys.Action {
			return []keys.Action{
				d.Action("t", "test event", keys.NeedsEditor, screen.SendEventMsg{Source: src.Name}),
				keys.BindSync("K", "new key", keys.NeedsEditor|keys.Destructive, func() { d.rotateKey(src) }),
			}
		},
	})
}

func formatRateLimit(src *catalog.Source) string {
	switch {
	case src.RateLimit == nil:
		return "default"
	case *src.RateLimit == 0:
		return "none"
	}
	return strconv.Itoa(*src.RateLimit) + "/s"
}

func (d Dependencies) describeSource(out *style.Builder, src *catalog.Source) {
	out.AddField("Posts to", style.Plain, d.NotifyURL())
	out.AddField("Used by", style.Plain, cmp.Or(format.Names(d.Catalog.RulesUsing(src)), "no rule yet"))
	out.AddField("Preset", style.Plain, src.Preset)
	out.AddField("Secret", style.Plain, src.Secret)
	out.AddField("Parsed as", style.Plain, string(src.ParseMode)+format.WithPrefix(" ", src.ParsePattern))
	out.AddField("Event name", style.Plain, cmp.Or(format.WithPrefix("from the header ", src.EventHeader), format.WithPrefix("from the field ", src.EventPath)))
	out.AddField("Unnamed", style.Plain, format.WithPrefix("events are called ", src.DefaultEvent))
	out.AddField("Split", style.Plain, format.WithPrefix("one event for each of ", src.Split))
	if src.Stream != nil {
		out.AddField("Consumes", style.Plain, "the stream "+src.Stream.Name+format.WithPrefix(" on ", src.Stream.Subject))
	}
	out.AddField("Changed", style.Faint, format.DateTime(src.UpdatedAt))
}

func (d Dependencies) editSource(source *catalog.Source, _ string) tea.Cmd {
	presets := make([]form.Option, len(d.Catalog.Presets))
	for i, preset := range d.Catalog.Presets {
		presets[i] = form.Option{Value: preset.Name, Note: preset.Description}
	}
	modes := []form.Option{
		{Value: string(catalog.ParseJSON), Note: "JSON, or a form"},
		{Value: string(catalog.ParseRegex), Note: "fields from a pattern's named groups"},
		{Value: string(catalog.ParseText), Note: "no fields, just .Body"},
	}
	e := d.editObject(source, func(f *form.Form) []form.Field {
		mode := catalog.ParseMode(f.Text("parse_mode"))
		return []form.Field{
			{Key: "name", Label: "Name", Required: true, Placeholder: "e.g. monitoring", Help: "The source's name in rules and in the log. No spaces or dots."},
			{Key: "preset", Label: "Preset", Kind: form.Choice, Options: presets, Placeholder: "none", Help: "A built-in integration that provides event names, signature verification and a template. Backspace clears it."},
			{Key: "secret", Label: "Signing secret", Kind: form.Secret, Hidden: f.Text("preset") == "", Help: "If set, requests without a valid signature are rejected."},
			{Key: "parse_mode", Label: "Parse as", Kind: form.Choice, Options: modes, Help: "How the request body is parsed into fields."},
			{Key: "parse_pattern", Label: "Pattern", Required: true, Hidden: mode != catalog.ParseRegex, Placeholder: `e.g. (?P<event>\w+): (?P<text>.*)`, Help: "Its named groups become fields, and the group called event names the event."},
			{Key: "split", Label: "Split", Placeholder: "e.g. alerts", Help: "A list in the body, whose elements each become an event, or \"lines\" for each line of text."},
			{Key: "rate_limit", Label: "Rate limit", Parse: form.ParseInt, Placeholder: "default", Help: "Requests per second, or 0 for no limit."},

			{Kind: form.Section, Label: "Event name", Help: "if neither the request nor a preset gives one"},
			{Key: "event_path", Label: "From field", Placeholder: "e.g. type"},
			{Key: "event_header", Label: "From header", Placeholder: "e.g. X-Event"},
			{Key: "default_event", Label: "Otherwise"},

			{Kind: form.Section, Label: "JetStream", Help: "also consume an external stream"},
			{Key: "stream.name", Label: "Stream", Placeholder: "e.g. ORDERS"},
			{Key: "stream.subject", Label: "Subject", Placeholder: "e.g. orders.>"},
		}
	})
	e.Submit = func() tea.Cmd {
		return d.saveObject(e, source, func(saved catalog.Object) tea.Cmd { return d.showKey(saved.(*catalog.Source)) })
	}
	return nil
}

func (d Dependencies) rotateKey(src *catalog.Source) {
	d.Confirm(screen.Confirmation{
		Title: "Give " + catalog.Describe(src) + " a new key?", Flags: keys.Destructive,
		Description: "The old key stops working at once, and requests that use it are rejected.",
		OnConfirm: func() tea.Cmd {
			return d.RunWithProgress("Generating a key", func(ctx context.Context) (*catalog.Source, error) { return d.ifUnchanged(src).RotateKey(ctx, src.ID) }, d.showKey)
		},
	})
}

// showKey shows a newly generated API key, if any, and clears it from src so that it is not cached.
func (d Dependencies) showKey(src *catalog.Source) tea.Cmd {
	key := src.APIKey
	src.APIKey = ""
	if key == "" {
		return nil
	}
	p := screen.NewPage(d.Session, "The key of "+catalog.Describe(src), func(out *style.Builder) {
		out.AddText(style.Warning, "Copy it now. It is stored only as a hash, so it cannot be shown again.")
		out.AddLine()
		out.AddText(style.Strong, key)
		out.AddHeading("Send an event with it")
		out.AddText(style.Plain, d.CurlCommand(key))
		out.AddHeading("For a sender that accepts only a URL")
		out.AddText(style.Plain, d.NotifyURL()+"?key="+key)
	})
	p.ExtraActions = func() []keys.Action {
		return []keys.Action{
			keys.BindSync("enter", "done", 0, func() { d.Close(p) }),
			keys.Bind("c", "copy key", 0, func() tea.Cmd { return d.CopyToClipboard("the key", key) }),
			keys.Bind("C", "copy command", 0, func() tea.Cmd { return d.CopyToClipboard("the command", d.CurlCommand(key)) }),
		}
	}
	d.Open(p)
	return nil
}
