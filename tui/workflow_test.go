package tui

import (
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/apptest"
	"github.com/tidings/tidings/tui/screen"
)

func TestSetupGuideEndsInDeliveredMessage(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	d := startConsole(t, server, apptest.AdminKey)

	d.waitForText("Press enter to add a channel").press(enter, "ops", tabKey, "log", enter, save)
	d.waitForText("Press enter to add a source").press(enter, "监控", save)
	d.waitForText("Copy it now", "Authorization: Bearer tsk_").press(enter)
	d.waitForText("Press enter to write a template", "!tsk_").press(enter, "short").waitForText("hello from tidings").press(save)
	d.waitForText("Press enter to add a rule").press(enter, save)
	d.waitForText("Press enter to send a test event").press(enter).waitForText("sends rule 监控/*").press(save)
	d.waitForText("[2 Messages]")
	server.WaitForRecords(1, api.Filter{}, message.Success) // delivery may finish before the feed subscribes
	d.press(tea.KeyCtrlR).waitForText("success 监控 ops hello from 监控")
	if !strings.Contains(server.Output.String(), "hello from 监控") {
		t.Errorf("the channel output lacks the message: %s", server.Output)
	}
	d.press("1").waitForText("Channels 1", "!Five steps")
}

func TestLogSearchShowsSuppressionReason(t *testing.T) {
	server := startDiskAlertServer(t)
	server.Create(catalog.Silences, `{"name":"disk swap","conditions":[{"field":"host","op":"eq","value":"db-2"}]}`)
	sendDiskEvent(server, "db-2", "71")
	sendDiskEvent(server, "db-2", "97")
	sendDiskEvent(server, "db-1", "95")
	server.WaitForRecords(3, api.Filter{}, message.Success, message.Silenced, message.Filtered)
	d := startConsole(t, server, apptest.AdminKey)

	d.press("2").waitForText("Disk 95% on db-1").press("/DB-2", enter)
	d.waitForText("Messages 2 /DB-2", `silenced by "disk swap"`, "!db-1")
	d.press(down).waitForText("used gte 90 does not hold: used is 71", `"host":"db-2"`)
	d.press(enter).waitForText("Result with the current rules", `"used": 71`)
}

func TestResendDeliversFailedRecordsAfterSecretIsFixed(t *testing.T) {
	server := startDiskAlertServer(t)
	robot := mock.Start(mock.DingTalk)
	t.Cleanup(robot.Close)
	config := robot.Config()
	secret := config["secret"].(string)
	config["secret"] = "SECwrong"
	server.Create(catalog.Channels, screen.Document{"name": "robot", "type": "dingtalk", "config": config})
	server.Create(catalog.Rules, `{"source_name":"monitor","event":"*","template_name":"disk","channels":["robot"]}`)
	sendDiskEvent(server, "db-1", "50")
	sendDiskEvent(server, "db-2", "60")
	server.WaitForRecords(2, api.Filter{}, message.Failed)
	d := startConsole(t, server, apptest.AdminKey)

	d.press("4", down).waitForText("robot dingtalk FAILING").press("t").waitForText("The test of robot failed")
	d.press("e", tabKey, tabKey, secret).waitForText("Secret •••", "!"+mock.Canary).press(tea.KeyCtrlT)
	d.waitForText("robot accepted the test message", "Press r").waitForText("robot dingtalk ok").press("r")
	d.waitForText("Resend 2 messages?", "This reaches robot (2)").press("y").waitForText("Resent 2 messages")
	server.WaitForRecords(2, api.Filter{}, message.Success)
	d.press("m").waitForText("success monitor robot Disk 50% on db-1", "success monitor robot Disk 60% on db-2")
	if actual := len(robot.Delivered()); actual != 3 {
		t.Errorf("the mock provider received %d messages, expected the test and the two that had failed", actual)
	}
}

func TestConsoleReconnectsAfterServerRestart(t *testing.T) {
	server := startDiskAlertServer(t)
	d := startConsole(t, server, apptest.AdminKey)
	sendDiskEvent(server, "before", "91")
	d.press("2").waitForText("on before")

	server.Stop()
	d.waitForText("Disconnected; this view is", "on before")
	d.withUpdatesBlocked(func() {
		server.Restart()
		sendDiskEvent(server, "meanwhile", "92")
		server.WaitForRecords(2, api.Filter{}, message.Success)
	})
	d.waitForText("following", "on meanwhile", "on before", "!Disconnected")
	sendDiskEvent(server, "after", "93")
	d.waitForText("success monitor ops Disk 93% on after")
}

func TestViewerKeyDisablesWriteActions(t *testing.T) {
	server := startDiskAlertServer(t)
	sendDiskEvent(server, "db-1", "95")
	server.WaitForRecords(1, api.Filter{}, message.Success)
	d := startConsole(t, server, apptest.ViewerKey)

	d.press("2").waitForText("read-only", "success monitor ops Disk 95% on db-1", "!resend")
	d.press("?").waitForText("copy id", "!resend", "!delete").press(esc, "r").waitForText("requires the role responder", "!Resend 1")
	d.press("3").waitForText("disks", "!n new").press("s").waitForText("requires the role editor")
	d.press(enter).waitForText("used gte 90", "!edit")
}

func TestRunFailsWhenKeyIsInvalid(t *testing.T) {
	server := startDiskAlertServer(t)
	if err := Run(t.Context(), api.NewClient(server.URL, "wrong")); api.StatusOf(err) != 401 {
		t.Errorf("got %v, expected HTTP 401", err)
	}
}
