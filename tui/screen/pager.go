package screen

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/style"
)

// pager scrolls through text, which it lays out again only when the content or the width changes.
type pager struct {
	write            func(*style.Builder)
	content          *style.Builder
	offset, pageSize int
}

// SetContent replaces the function that produces the content.
func (p *pager) SetContent(write func(*style.Builder)) { p.write, p.content = write, nil }

func (p *pager) scroll(lines int) tea.Cmd {
	p.offset += lines
	return nil
}

func (p *pager) overflows() bool { return p.content != nil && len(p.content.Lines) > p.pageSize }

// renderViewport returns the visible lines and a scroll position label.
func (p *pager) renderViewport(width, height int) (lines []style.Line, position style.Line) {
	if p.content == nil || p.content.Width != width {
		p.content = &style.Builder{Width: width}
		if p.write != nil {
			p.write(p.content)
		}
	}
	all := p.content.Lines
	p.pageSize, p.offset = height, max(min(p.offset, len(all)-height), 0)
	if len(all) > height {
		position = style.Faint.Textf("lines %d-%d of %s", p.offset+1, p.offset+height, format.Number(len(all)))
	}
	return style.FitBlock(all[p.offset:], width, height), position
}

// Page is a screen of scrollable text. It has no side borders, so that mouse selection can span lines.
type Page struct {
	Session
	pager
	Title        style.Line
	ExtraActions func() []keys.Action
}

// NewPage returns a page whose content write produces.
func NewPage(s Session, title string, write func(*style.Builder)) *Page {
	return &Page{Session: s, write: write, Title: style.Strong.Text(title), ExtraActions: func() []keys.Action { return nil }}
}

// View implements Screen.
func (p *Page) View(width, height int) []style.Line {
	text, position := p.renderViewport(width-2, height-2)
	margin := style.FitBlock(nil, 1, len(text))
	return slices.Concat(
		[]style.Line{style.HorizontalRule(p.Title, position, width)},
		style.JoinHorizontal(style.JoinHorizontal(margin, text), margin),
		[]style.Line{style.HorizontalRule(nil, nil, width)},
	)
}

// Actions implements Screen.
func (p *Page) Actions() []keys.Action { return p.ActionsFor(p) }

// ActionsFor returns the page's key bindings for owner, the screen that embeds the page.
func (p *Page) ActionsFor(owner Screen) []keys.Action {
	scroll := keys.Bind("space", "scroll", 0, func() tea.Cmd { return p.scroll(p.pageSize) }).If(p.overflows())
	return slices.Concat([]keys.Action{p.BackAction(owner), scroll}, p.ExtraActions(), keys.MoveActions(p.pageSize, p.scroll))
}
