package tui

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
)

const (
	minWidth, minHeight = 60, 16
	maxNoticeLines      = 4
)

// View implements tea.Model.
func (m *model) View() string {
	output := style.Render(m.render())
	if m.noColor {
		output = style.StripColor(output)
	}
	if m.ascii {
		output = style.ToASCII(output)
	}
	return output
}

func (m *model) render() []style.Line {
	if m.width < minWidth || m.height < minHeight {
		out := style.Builder{Width: m.width}
		out.AddText(style.Plain, fmt.Sprintf("The console needs %dx%d. This terminal is %dx%d.", minWidth, minHeight, m.width, m.height))
		return style.Center(out.Lines, m.width, m.height)
	}
	footer, overflow := m.renderFooter()
	hints, _ := keys.RenderHints(overflow, m.width)
	status := []style.Line{hints} // without a notice, the status line shows the keys that do not fit in the footer
	if current := m.currentNotice(); current.Text != "" {
		out := style.Builder{Width: m.width - 1}
		prefix := style.Space(1)
		if current.Style == style.Error {
			prefix = style.Error.Text(" ! ")
		}
		out.AddIndented(prefix, current.Style, current.Text)
		status = out.Lines
	}
	status = style.FitBlock(status, m.width, min(max(len(status), 1), maxNoticeLines))
	header := []style.Line{m.renderHeader(), m.renderTabBar().Fit(m.width)}
	body := m.Active().View(m.width, m.height-len(header)-len(status)-1)
	return slices.Concat(header, body, status, []style.Line{footer})
}

func (m *model) currentNotice() screen.NoticeMsg {
	switch pollErr := m.stats.Err; {
	case m.notice.Text != "" || pollErr == nil:
		return m.notice.NoticeMsg
	case api.StatusOf(pollErr) == http.StatusUnauthorized:
		return screen.NoticeMsg{Style: style.Error, Text: "Disconnected: the server rejects this API key. Restart the console with a valid key."}
	case m.stats.UpdatedAt.IsZero():
		return screen.NoticeMsg{Style: style.Error, Text: "Disconnected, retrying: " + pollErr.Error()}
	default:
		return screen.NoticeMsg{Style: style.Error, Text: fmt.Sprintf("Disconnected; this view is %s old. Retrying: %s", format.Duration(time.Since(m.stats.UpdatedAt)), pollErr)}
	}
}

// renderFooter renders the available key bindings, and returns those that do not fit.
func (m *model) renderFooter() (style.Line, []keys.Action) {
	var local, global []keys.Action
	for _, a := range m.availableActions() {
		switch {
		case a.Has(keys.HelpOnly):
		case a.Has(keys.Global):
			global = append(global, a)
		default:
			local = append(local, a)
		}
	}
	right, _ := keys.RenderHints(global, m.width)
	left, rest := keys.RenderHints(local, m.width-right.Width())
	return style.Justify(left, right, m.width), rest
}
