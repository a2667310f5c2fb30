package screen

import "github.com/tidings/tidings/tui/style"

// Thresholds for the position of the preview pane.
const (
	sidePaneMinWidth    = 190
	bottomPaneMinHeight = 18
)

// Renderer renders a block of width x height cells.
type Renderer func(width, height int) []style.Line

// RenderWithPreview renders preview beside or below main, or omits it, depending on the available size.
func (s Session) RenderWithPreview(width, height int, main, preview Renderer) []style.Line {
	switch {
	case s.PreviewHidden() || width < sidePaneMinWidth && height < bottomPaneMinHeight:
		return main(width, height)
	case width >= sidePaneMinWidth:
		sideWidth := min(width/3, 90)
		return style.JoinHorizontal(main(width-sideWidth, height), preview(sideWidth, height))
	}
	bottomHeight := max(height/4, 7)
	return append(main(width, height-bottomHeight), preview(width, bottomHeight)...)
}

// NewPreviewPane returns a Renderer for a titled box whose content write produces.
func NewPreviewPane(title string, write func(*style.Builder)) Renderer {
	return func(width, height int) []style.Line {
		out := style.Builder{Width: width - 4}
		write(&out)
		var note style.Line
		if len(out.Lines) > height-2 {
			note = style.Faint.Text("enter shows all")
		}
		return style.Box(style.Strong.Text(title), note, out.Lines, width, height)
	}
}

// RenderEmptyList renders the box of a list without rows, with a heading and an optional hint in its center.
func RenderEmptyList(title, note style.Line, heading, hint string, width, height int) []style.Line {
	out := style.Builder{Width: min(width-4, 76)}
	out.AddText(style.Strong, heading)
	if hint != "" {
		out.AddLine()
		out.AddText(style.Plain, hint)
	}
	return style.Box(title, note, style.Center(out.Lines, width-4, height-2), width, height)
}
