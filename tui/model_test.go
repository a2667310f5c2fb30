package tui

import (
	"strings"
	"testing"
)

func TestMessagesReachTheTabThatHandlesThem(t *testing.T) {
	for _, c := range []struct{ name, keys, expected string }{
		{"overview edits a channel", "1e", `Edit channel "运营群"`},
		{"overview opens the test form", "1T", `Test channel "运营群"`},
		{"overview tests a channel", "1t", "Sending a test message to 运营群"},
		{"overview resends", "1r", "Counting…"},
		{"overview filters the log", "1F", "status=failed"},
		{"rules filter the log", "3m", "rule=low-stock"},
		{"log creates a silence", "2z", "New silence"},
		{"log sends an event", "2t", "Send a test event"},
		{"sources send an event", "6t", "Send a test event"},
		// The keys arrive in one KeyMsg, so the form must be open before the next rune is handled.
		{"text typed after a shortcut reaches the form", "2nx1q", "x1q"},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := newPopulatedModel(t, 100)
			m.Update(toMsg(c.keys))
			if output := m.View(); !strings.Contains(output, c.expected) {
				t.Errorf("expected %q after keys %q:\n%s", c.expected, c.keys, output)
			}
		})
	}
}
