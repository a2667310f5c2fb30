package overview

import (
	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/tui/cache"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
)

// guide lists the setup steps of a new server. It is stateless: progress is derived from the catalog and the log.
type guide struct {
	screen.Session
	catalog *cache.Catalog
	feed    *cache.Feed
}

type setupStep struct {
	label, description string
	done               bool
	start              tea.Msg // sent to begin the step
}

func (g guide) steps() []setupStep {
	has := func(kind catalog.Kind) bool {
		items := g.catalog.Collections[kind].Entries
		return len(items) > 0 && !cache.IsBuiltIn(items[0])
	}
	hasPresetTemplate := has(catalog.Sources) && g.catalog.Collections[catalog.Sources].Entries[0].Object.(*catalog.Source).Preset != ""
	return []setupStep{
		{"add a channel", "where messages go", has(catalog.Channels), screen.EditMsg{Object: catalog.New(catalog.Channels)}},
		{"add a source", "who sends events", has(catalog.Sources), screen.EditMsg{Object: catalog.New(catalog.Sources)}},
		{"write a template", "how messages are rendered", has(catalog.Templates) || has(catalog.Rules) || hasPresetTemplate, screen.EditMsg{Object: catalog.New(catalog.Templates)}},
		{"add a rule", "which events go where", has(catalog.Rules), screen.EditMsg{Object: catalog.New(catalog.Rules)}},
		{"send a test event", "and watch it arrive", !g.feed.IsLogEmpty(), screen.SendEventMsg{}},
	}
}

// nextStep returns the first incomplete step. It returns nil if there is none, the catalog is loading,
// or the key cannot edit the whole catalog.
func (g guide) nextStep() *setupStep {
	for _, collection := range g.catalog.Collections {
		if !collection.Loaded || !g.CanEdit() || g.Identity().Team != "" {
			return nil
		}
	}
	for _, step := range g.steps() {
		if !step.done {
			return &step
		}
	}
	return nil
}

func (g guide) View(width, height int) []style.Line {
	next := g.nextStep()
	var out style.Builder
	for i, step := range g.steps() {
		state, textStyle := style.Faint.Textf("  %d.  ", i+1), style.Plain
		switch {
		case step.label == next.label:
			state, textStyle = style.Heading.Textf("> %d.  ", i+1), style.Heading
		case step.done:
			state, textStyle = style.Success.Text("done  "), style.Faint
		}
		out.AddLine(state, textStyle.Text(format.Capitalize(step.label)).Fit(20), style.Faint.Text(step.description))
	}
	out.AddLine()
	out.AddLine(style.Plain.Text("Press "), style.Heading.Text("enter"), style.Plain.Text(" to "+next.label+"."))
	return style.Box(style.Strong.Text("Five steps to a delivered message"), nil, style.Center(out.Lines, width-4, height-2), width, height)
}
