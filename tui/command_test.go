package tui

import (
	"strings"
	"testing"
)

func TestCommandPromptOpensViewByName(t *testing.T) {
	for expected, inputs := range map[string][]any{
		"[7 Silences]":           {":sil", enter},
		"[4 Channels]":           {":NNEL", enter},
		"[6 Sources]":            {":s", down, up, enter},
		": templates":            {":te", tabKey},
		`No view is named "xyz"`: {":xyz", enter},
		"[3 Rules]":              {"3:sil", esc},
	} {
		m := newPopulatedModel(t, 80)
		for _, input := range inputs {
			m.Update(toMsg(input))
		}
		if output := m.View(); !strings.Contains(output, expected) {
			t.Errorf("expected %q after keys %v:\n%s", expected, inputs, output)
		}
	}
}

func TestTabBarShowsEveryActiveView(t *testing.T) {
	for _, width := range []int{minWidth, 80, 140} {
		m := newPopulatedModel(t, width)
		for _, tab := range m.tabs {
			m.Update(toMsg(":" + tab.name))
			m.Update(toMsg(enter))
			output := m.View()
			tabBar := strings.Split(output, "\n")[1]
			if problem := checkFrame(output, width, m.height); problem != "" || !strings.Contains(tabBar, tab.name+"]") {
				t.Errorf("view %s at width %d: %s\n%s", tab.name, width, problem, output)
			}
		}
	}
}
