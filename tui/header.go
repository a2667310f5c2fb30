package tui

import (
	"strings"
	"time"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/style"
)

// renderHeader renders the server and the API key at the left, and the counts that need attention at the right.
func (m *model) renderHeader() style.Line {
	_, address, _ := strings.Cut(m.session.Client.URL, "://")
	address = address[strings.LastIndex(address, "@")+1:]
	connection := style.Join(style.Success.Text(" ● "), style.Plain.Text(address))
	if m.stats.Err != nil {
		connection = style.Error.Text(" ● disconnected from " + address)
	}
	return style.Justify(style.Join(connection, m.renderIdentity()), m.renderCounts(), m.width)
}

func (m *model) renderIdentity() style.Line {
	role := string(m.identity.Role)
	if m.identity.Role == api.Viewer {
		role = "read-only"
	}
	return style.Faint.Text("  " + m.identity.Name + " (" + role + format.WithPrefix(", ", m.identity.Team) + ")")
}

func (m *model) renderCounts() (line style.Line) {
	if count := m.stats.Latest.Incidents.Firing; count > 0 {
		line = style.Join(line, style.Error.Text(" "+format.Number(count)+" FIRING "))
	}
	if count := m.countActiveSilences(); count > 0 {
		line = style.Join(line, style.Warning.Text(" "+format.Count(count, "silence")+" "))
	}
	if count := m.stats.TotalBacklog(); count > 0 {
		line = style.Join(line, style.Warning.Text(" "+format.Number(count)+" waiting "))
	}
	return line
}

func (m *model) countActiveSilences() (count int) {
	now := time.Now()
	for _, entry := range m.catalog.Collections[catalog.Silences].Entries {
		silence := entry.Object.(*catalog.Silence)
		if !now.Before(silence.From) && (silence.Until.IsZero() || now.Before(silence.Until)) {
			count++
		}
	}
	return count
}
