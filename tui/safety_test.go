package tui

import (
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/apptest"
)

func TestSilenceWithoutConditionsAsksFirst(t *testing.T) {
	server := startDiskAlertServer(t)
	d := startConsole(t, server, apptest.AdminKey)
	d.press("7n", save).waitForText("Silence everything?").press("n").waitForText("New silence", "!Silence everything?", "!1 silence")
	d.press(save, "y").waitForText("Saved silence", "1 silence")
}

func TestDisablingAsksFirst(t *testing.T) {
	server := startDiskAlertServer(t)
	d := startConsole(t, server, apptest.AdminKey)
	for input, question := range map[string]string{"3s": `Disable rule "disks"?`, "4s": `Disable channel "ops"?`, "6s": `Disable source "monitor"?`, "3os": `Disable channel "ops" in rule "disks"?`} {
		d.press(input).waitForText(question).press("s").waitForText("!"+question, "!OFF")
	}
	d.press("3sy").waitForText("OFF disks").press("s").waitForText("on disks")
}

func TestEnterPicksOnlySuggestion(t *testing.T) {
	server := startDiskAlertServer(t)
	server.Notify(monitorKey, `{"event":"disk","data":{"severity":"critical","used":95}}`)
	server.WaitForRecords(1, api.Filter{}, message.Success)
	d := startConsole(t, server, apptest.AdminKey)
	d.press("2n").waitForText("severity critical").press("sev", enter, save).waitForText("Saved rule")
	if conditions := getObject[*catalog.Rule](t, server, "monitor/disk").Conditions; len(conditions) != 1 || conditions[0].Field != "severity" {
		t.Errorf("expected a condition on severity, got %+v", conditions)
	}
}

func TestLogHidesFilteredRecordsOfRoutedEvents(t *testing.T) {
	server := startDiskAlertServer(t)
	server.Create(catalog.Rules, `{"name":"web-team","source_name":"monitor","event":"disk","template_name":"disk","channels":["ops"],
		"conditions":[{"field":"host","op":"eq","value":"web-1"}]}`)
	d := startConsole(t, server, apptest.AdminKey)
	server.Notify(monitorKey, `{"event":"disk","data":{"name":"DiskFull","host":"db-1","used":95}}`)
	server.WaitForRecords(1, api.Filter{}, message.Filtered)
	d.press("2").waitForText("Messages 1", "success")
	d.press("p", tea.WindowSizeMsg{Width: 140, Height: 24}, "v").waitForText("Messages 2", "DiskFull", "web-team")
	d.press("v").waitForText("Messages 1")
	d.press("3Gm").waitForText("rule=web-team", "filtered monitor")
}

func TestLogFiltersByEventFields(t *testing.T) {
	server := startDiskAlertServer(t)
	sendDiskEvent(server, "db-1", "95")
	sendDiskEvent(server, "db-2", "91")
	server.WaitForRecords(2, api.Filter{}, message.Success)
	d := startConsole(t, server, apptest.AdminKey)
	d.press("2f").focusField("where").press("nonsense", enter).waitForText("is not a condition")
	d.press(clearLine, "used>90", down, "host=db-2", enter).waitForText("Messages 1 used>90 host=db-2", "on db-2", "!on db-1")
}
