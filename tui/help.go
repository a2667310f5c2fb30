package tui

import (
	"slices"

	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
)

// openHelp lists actions, the key bindings of the active screen.
func openHelp(s screen.Session, actions []keys.Action) {
	p := screen.NewPage(s, "Keys", func(out *style.Builder) {
		const columnWidth = 38
		for _, group := range []struct {
			title string
			flag  keys.Flag
		}{{"This view", 0}, {"Movement", keys.Movement}, {"Everywhere", keys.Global}} {
			members := slices.DeleteFunc(slices.Clone(actions), func(a keys.Action) bool {
				return a.Flags&(keys.Movement|keys.Global) != group.flag
			})
			out.AddHeading(group.title)
			columns := min(max(out.Width/columnWidth, 1), 3)
			lines := make([]style.Line, (len(members)+columns-1)/columns)
			for i, a := range members {
				entry := style.Join(style.Space(2), a.RenderKeys(2).Fit(13), style.Plain.Text(a.Label))
				lines[i%len(lines)] = style.Join(lines[i%len(lines)], entry.Fit(columnWidth))
			}
			out.Lines = append(out.Lines, lines...)
		}
	})
	p.ExtraActions = func() []keys.Action {
		return []keys.Action{keys.BindSync("?", "back", keys.HelpOnly, func() { s.Close(p) })}
	}
	s.Open(p)
}
