package tui

import (
	"cmp"
	"slices"

	"github.com/tidings/tidings/tui/auditview"
	"github.com/tidings/tidings/tui/catalogview"
	"github.com/tidings/tidings/tui/contactview"
	"github.com/tidings/tidings/tui/incidentview"
	"github.com/tidings/tidings/tui/logview"
	"github.com/tidings/tidings/tui/overview"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
)

// tab is a top-level view.
type tab struct {
	key    string // the digit that opens it; without one, it is in the tab bar only while it is active
	name   string
	screen screen.Screen
}

// newTabs registers the views. The tab bar, the digit keys, the help screen and the : command derive from this list.
func (m *model) newTabs() []tab {
	dependencies := catalogview.Dependencies{Session: m.session, Catalog: m.catalog, Stats: m.stats}
	return []tab{
		{"1", "Overview", overview.New(m.session, m.catalog, m.stats, m.feed)},
		{"2", "Messages", logview.New(m.session, m.catalog, m.stats, m.feed)},
		{"3", "Rules", catalogview.NewRules(dependencies)},
		{"4", "Channels", catalogview.NewChannels(dependencies)},
		{"5", "Templates", catalogview.NewTemplates(dependencies)},
		{"6", "Sources", catalogview.NewSources(dependencies)},
		{"7", "Silences", catalogview.NewSilences(dependencies)},
		{"8", "Incidents", incidentview.New(m.session)},
		{"", "Contacts", contactview.New(m.session)},
		{"", "Schedules", catalogview.NewSchedules(dependencies)},
		{"", "Escalation policies", catalogview.NewEscalationPolicies(dependencies)},
		{"", "Heartbeats", catalogview.NewHeartbeats(dependencies)},
		{"", "Audit", auditview.New(m.session)},
	}
}

// abbreviations of tab names, with which every tab that has a key fits in 80 columns.
var abbreviations = map[string]string{"Messages": "Msgs", "Channels": "Chans", "Templates": "Tmpls", "Sources": "Srcs"}

// renderTabBar renders the active tab and as many of the tabs with a key as fit. An ellipsis stands for the others.
func (m *model) renderTabBar() style.Line {
	var labels []style.Line
	activeIndex := 0
	for i, t := range m.tabs {
		if i == m.tabIndex {
			activeIndex = len(labels)
		}
		if i == m.tabIndex || t.key != "" {
			labels = append(labels, m.renderTabLabel(t, i == m.tabIndex))
		}
	}
	for {
		bar := style.Join(labels...)
		if len(labels) < len(m.tabs) {
			bar = style.Join(bar, style.Faint.Text(" …"))
		}
		if bar.Width() <= m.width || len(labels) == 1 {
			return bar
		}
		last := len(labels) - 1
		if last == activeIndex {
			last, activeIndex = last-1, last-1
		}
		labels = slices.Delete(labels, last, last+1)
	}
}

func (m *model) renderTabLabel(t tab, isActive bool) style.Line {
	switch {
	case isActive && t.key == "":
		return style.Heading.Textf(" [%s]", t.name)
	case isActive:
		return style.Heading.Textf(" [%s %s]", t.key, t.name)
	case m.width < 80:
		return style.Faint.Textf(" %s %.3s", t.key, t.name)
	case m.width < 90:
		return style.Join(style.Faint.Textf(" %s ", t.key), style.Plain.Text(cmp.Or(abbreviations[t.name], t.name)))
	case m.width < 130:
		return style.Join(style.Faint.Textf(" %s ", t.key), style.Plain.Text(t.name))
	}
	return style.Join(style.Faint.Textf("  %s ", t.key), style.Plain.Text(t.name+" "))
}
