package tui

import (
	"encoding/json"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/apptest"
	"github.com/tidings/tidings/tui/logview"
)

func TestLogPausesWhenCursorMoves(t *testing.T) {
	server := startDiskAlertServer(t)
	d := startConsole(t, server, apptest.AdminKey)
	d.press("2").waitForText("No messages yet", "curl")
	sendDiskEvent(server, "first", "91")
	sendDiskEvent(server, `\u001b[2J第二`, "92")
	d.waitForText("following", "on first", "on �[2J第二").press("j")
	sendDiskEvent(server, "third", "93")
	d.waitForText("paused, 1 new", "!third").press("s").waitForText("following", "third")
	server.WaitForRecords(3, api.Filter{}) // search reads the stored log, which lags the live stream
	d.press("/nowhere", enter).waitForText("No messages match").press(esc).waitForText("Messages 3")
}

func TestPaginationReachesOldestRecord(t *testing.T) {
	server := startDiskAlertServer(t)
	sendDiskEvent(server, "oldest", "91")
	// The events split from one body share a timestamp and span more than two pages.
	server.Create(catalog.Sources, `{"name":"batch","api_key":"the-key-of-the-batch","split":"items"}`)
	server.Notify("the-key-of-the-batch", `{"items":[`+strings.Repeat(`{"n":1},`, 449)+`{"n":1}]}`)
	server.WaitForRecords(451, api.Filter{})
	d := startConsole(t, server, apptest.AdminKey)

	d.press("2G").waitUntil("a second page", func(m *model) bool { return m.tabs[1].screen.(*logview.Log).LoadedCount() == 400 })
	d.press("G").waitUntil("the last page", func(m *model) bool { return m.tabs[1].screen.(*logview.Log).LoadedCount() == 451 })
	d.press("G").waitForText("on oldest")
}

func TestLogResendsReplaysAndDeletesRecords(t *testing.T) {
	server := startDiskAlertServer(t)
	server.Create(catalog.Channels, `{"name":"spare","type":"log"}`)
	for _, host := range []string{"a", "b", "c"} {
		sendDiskEvent(server, host, "95")
	}
	server.WaitForRecords(3, api.Filter{}, message.Success)
	d := startConsole(t, server, apptest.AdminKey)

	d.press("2r").waitForText("Resend 1 message?", "This reaches ops.").press("n").waitForText("!Resend 1")
	d.press("ry").waitForText("after 1 resend")
	bustest.WaitUntil(t, "the resent record reaches a final status", func() bool {
		return server.WaitForRecords(3, api.Filter{}, message.Success)[0].ResendCount == 1
	})
	d.waitForText("!pending")
	d.press(space, space, "ospare", enter, enter).waitForText("Resend 2 messages?", "This reaches spare.").press("y").waitForText("Resent 2 messages")
	server.WaitForRecords(2, api.Filter{Channel: "spare"}, message.Success)
	d.press("sG", enter).waitForText("Attempts", "Payload").press(esc, "g", enter).waitForText("The event's 2 records").press(esc)

	d.press("aR").waitForText("Replay 3 events?", "This reaches ops (3).").press("y").waitForText("Replayed 3 events")
	server.WaitForRecords(6, api.Filter{Channel: "ops"}, message.Success)

	d.press("sf", tabKey, tabKey, tabKey, "spare", enter, enter).waitForText("Messages 2 channel=spare")
	d.press("ax").waitForText("Delete 2 messages?").press("y", enter).waitForText("Delete 2 messages?")
	d.press(clearLine, "delete", enter).waitForText("Deleted 2 messages", "No messages match")
	d.press(esc).waitForText("Messages 6").press("xy").waitForText("Messages 5")
	server.WaitForRecords(5, api.Filter{})
}

func TestLogIgnoresPendingRecord(t *testing.T) {
	server := startDiskAlertServer(t)
	d := startConsole(t, server, apptest.AdminKey)
	d.press("4sy").waitForText("OFF ops").press("s").waitForText("on ops")
	server.Create(catalog.Channels, `{"name":"absent","type":"nats","config":{"password":"nobody-subscribes"}}`)
	server.Create(catalog.Rules, `{"source_name":"monitor","event":"*","template_name":"disk","channels":["absent"]}`)
	sendDiskEvent(server, "db-1", "10")
	server.WaitForRecords(1, api.Filter{}, message.Pending)

	d.press("2fpending", enter, save).waitForText("Messages 1 status=pending")
	d.press("i").waitForText("No further attempts are made for absent").press("y").waitForText("ignored monitor absent")
	d.press("s").waitForText("No messages match")
}

func TestLogCreatesRuleFromUnmatchedEvent(t *testing.T) {
	server := startDiskAlertServer(t)
	server.Notify(monitorKey, `{"event":"load","data":{"host":"db-2","cpu":{"busy":0.90}}}`)
	server.WaitForRecords(1, api.Filter{}, message.Unmatched) // the form fetches the event only once
	d := startConsole(t, server, apptest.AdminKey)

	d.press("2").waitForText("unmatched", "n new rule").press("n").waitForText("host db-2", "cpu.busy 0.90")
	d.press(down, down, enter, "gte", enter, save).waitForText(`Saved rule "monitor/load"`)
	actual, _ := json.Marshal(getObject[*catalog.Rule](t, server, "monitor/load").Conditions)
	if expected := `[{"field":"cpu.busy","op":"gte","value":"0.90"}]`; string(actual) != expected {
		t.Errorf("the conditions are %s, expected %s", actual, expected)
	}
	d.press("R").waitForText("This reaches ops.")
}

func TestLogCreatesSilenceFromRecord(t *testing.T) {
	server := startDiskAlertServer(t)
	sendDiskEvent(server, "db-1", "95")
	sendDiskEvent(server, "db-2", "96")
	server.WaitForRecords(2, api.Filter{}, message.Success)
	d := startConsole(t, server, apptest.AdminKey)

	d.press("2z").waitForText("Silences host eq db-2", "matched 1 of the latest 2 events")
	d.press(save).waitForText("Saved silence", "1 silence")
	sendDiskEvent(server, "db-2", "97")
	server.WaitForRecords(1, api.Filter{}, message.Silenced)
	d.press("7").waitForText("1h left host eq db-2").press("s").waitForText("ended")
	sendDiskEvent(server, "db-2", "98")
	server.WaitForRecords(3, api.Filter{}, message.Success)
	d.press(tea.KeyCtrlR).waitForText("Reloaded", "ended")
}
