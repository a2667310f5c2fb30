package tui

import (
	"encoding/json"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/testing/apptest"
	"github.com/tidings/tidings/tui/screen"
)

// focusField moves the focus to the field at path, as repeated tab presses would.
func (d *driver) focusField(path string) *driver {
	return d.press(screen.CallbackMsg(func() tea.Cmd {
		d.model.Active().(*screen.Editor).Focus(path)
		return nil
	}))
}

func TestSaveKeepsObjectWhenFormIsUnedited(t *testing.T) {
	server := startDiskAlertServer(t)
	objects := []catalog.Object{
		server.Create(catalog.Sources, `{"name":"full-source","preset":"github","secret":"hunter2hunter2","rate_limit":0,"split":"items",
			"default_event":"other","event_path":"a.b","event_header":"X-Event","status":0}`),
		server.Create(catalog.Templates, `{"name":"full-template","content":"\ta {{.b}}\n","title":"t","link":"{{.url}}","params":{"k":"{{.v}}"},"format":"text"}`),
		server.Create(catalog.Channels, `{"name":"full-channel","type":"log","rate_limit":"5/1m","backoff":[],"timeout":"3s","max_age":"7d",
			"ordered":false,"concurrency":3,"merge_backlog":false,"redrive":false,"fallback":"ops","status":0}`),
		server.Create(catalog.Rules, `{"name":"full-rule","source_name":"monitor","event":"a.*","template_name":"disk","enabled":false,"otherwise":true,"priority":"high","ref":"{{.id}}",
			"channels":[{"name":"ops","enabled":false,"template_name":"full-template","to":"{{.to}}"}],
			"conditions":[{"field":"a","op":"in","value":[1.50,"x"]},{"field":"b","op":"eq","value":false},{"field":"c","op":"lt","value_field":"d"}],
			"dedupe":{"key":"{{.a}}","window":"30m","state":"{{.s}}"},"caps":[{"name":"n","key":"{{.k}}","limit":10,"per":"day"}],
			"digest":{"key":"{{.t}}","window":"5m","template_name":"disk"},"bypass":[{"field":"s","op":"exists"}],
			"quiet_hours":{"from":"22:00","to":"08:00","days":["sat","sun"],"timezone":"Asia/Shanghai"}}`),
		server.Create(catalog.Rules, `{"name":"delay-rule","source_name":"monitor","event":"a","template_name":"disk","channels":["ops"],
			"delay":{"key":"{{.a}}","duration":"1h","restart":true,"cancel_events":["b","c.*"]}}`),
		server.Create(catalog.Silences, `{"name":"full-silence","comment":"c","source_name":"monitor","event":"e","channels":["ops"],
			"conditions":[{"field":"a","op":"eq","value":0}],"from":"2090-01-01T00:00:00.5+08:00","until":"2091-01-01T00:00:00Z"}`),
	}
	certificateServer := httptest.NewTLSServer(nil)
	certificateServer.Close()
	objects = append(objects, server.Create(catalog.Channels, screen.Document{"name": "full-mail", "type": "email", "config": map[string]any{
		"host": "127.0.0.1", "user": "bot@example.com", "proxy": "socks5://user:password@127.0.0.1:1", "oauth2": mock.OAuth2.Config("http://127.0.0.1:1"),
		"tls_ca": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateServer.Certificate().Raw})),
	}}))
	for name, provider := range mock.Providers {
		objects = append(objects, server.Create(catalog.Channels, screen.Document{"name": "full-" + name + "-1", "type": name, "config": provider.Config("http://127.0.0.1:1")}))
	}
	tabs := map[catalog.Kind]string{catalog.Rules: "3", catalog.Channels: "4", catalog.Templates: "5", catalog.Sources: "6", catalog.Silences: "7"}
	d := startConsole(t, server, apptest.AdminKey)
	for _, obj := range objects {
		before, _ := server.Client.Get(t.Context(), obj.Kind(), obj.Head().ID)
		d.press(tabs[obj.Kind()], "/", clearLine, obj.Head().Name, enter)
		d.press(enter, "e").waitForText("Edit " + catalog.Describe(obj)).press(save).waitForText("Saved " + catalog.Describe(obj))
		after, _ := server.Client.Get(t.Context(), obj.Kind(), obj.Head().ID)
		if !reflect.DeepEqual(catalog.EditableFields(before), catalog.EditableFields(after)) {
			t.Errorf("%s changed\nfrom %v\n  to %v", catalog.Describe(obj), catalog.EditableFields(before), catalog.EditableFields(after))
		}
	}
}

func TestFormShowsValidationErrorAtField(t *testing.T) {
	server := startDiskAlertServer(t)
	d := startConsole(t, server, apptest.AdminKey)

	d.press("3e").focusField("caps").press("10", tabKey, clearLine, "weekly").focusField("dedupe.key").press("{{.host}}", tabKey, "30m").focusField("name").press(save)
	d.waitForText(`10 weekly`, `Per: must be "day" or a duration`)
	d.press(esc).waitForText("Discard unsaved changes?").press("n", clearLine, "1h", save).waitForText("Saved rule").press(enter).waitForText("Cap 10 per 1h")
	rule := getObject[*catalog.Rule](t, server, "disks")
	actual, _ := json.Marshal([]any{rule.Dedupe, rule.Caps})
	if expected := `[{"key":"{{.host}}","window":"30m"},[{"limit":10,"per":"1h"}]]`; string(actual) != expected {
		t.Errorf("dedupe and caps are %s, expected %s", actual, expected)
	}
	d.press("c", clearLine, "disks", save).waitForText("Name: ", "disks", "New rule")
}

func TestListCopiesTogglesAndDeletesObjects(t *testing.T) {
	server := startDiskAlertServer(t)
	d := startConsole(t, server, apptest.AdminKey)

	d.press("4x").waitForText(`used by 1 rule: disks`).press("c", save).waitForText("> on ops-copy")
	d.press("3e").focusField("channels[0]").press(down, "ops-copy", enter, save).waitForText("Channels ops, ops-copy")
	d.press("o", down, space).press("y").waitForText("OFF ops-copy").press(esc).waitForText("ops, ops-copy (off)")
	if channels := getObject[*catalog.Rule](t, server, "disks").Channels; !channels[0].Enabled || channels[1].Enabled {
		t.Errorf("the rule's channels are %+v, expected only the first one on", channels)
	}
	d.press("c", save).waitForText("Rules 2").press("asy").waitForText("Switched off 2 rules", "OFF disks", "OFF disks-copy")
	d.press("x").waitForText(`Delete rule "disks-copy"?`).press("y").waitForText("Rules 1")

	server.Create(catalog.Rules, `{"name":"made elsewhere","source_name":"monitor","event":"x","template_name":"disk"}`)
	d.waitForText("made elsewhere")

	d.press("6K").waitForText("The old key stops working").press("y").waitForText("Copy it now")
	if actual := server.Notify(monitorKey, `{}`).Status; actual != 401 {
		t.Errorf("the old key gets %d, expected 401", actual)
	}
}

func TestTemplatePreviewUpdatesOnEdit(t *testing.T) {
	server := startDiskAlertServer(t)
	server.Notify(monitorKey, `{"event":"disk","data":{"host":"db-2","used":95,"alerts":[{"labels":{"app.io/name":"pg"}}]}}`)
	server.WaitForRecords(1, api.Filter{})
	d := startConsole(t, server, apptest.AdminKey)

	const action = `{{(index (index .alerts 0).labels "app.io/name")}}`
	d.press(tea.WindowSizeMsg{Width: 160, Height: 40}, "5e").waitForText("ops log", "Disk 95% on db-2", action+" pg")
	d.press(" in "+action+"{{.zone}}").waitForText("Disk 95% on db-2 in pg", "Not in this event: zone")
	d.press("{{nope}}").waitForText(`function "nope" not defined`).press(save).waitForText("Content: ")
}

func TestExternalEditorReplacesTemplateContent(t *testing.T) {
	if _, err := exec.LookPath("cp"); err != nil {
		t.Skip("cp is required as the mock editor")
	}
	saved := filepath.Join(t.TempDir(), "saved")
	if err := os.WriteFile(saved, []byte("\uFEFFline one\r\n\tline two\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("VISUAL", "cp "+saved)
	server := apptest.Start(t)
	d := startConsole(t, server, apptest.AdminKey)

	d.press("5nmine", tea.KeyCtrlO).waitForText("line two").press(save).waitForText("Saved template")
	if actual := getObject[*catalog.Template](t, server, "mine").Content; actual != "line one\n\tline two" {
		t.Errorf("the content is %q", actual)
	}
}

func TestChannelTestPromptsWhenRecipientIsMissing(t *testing.T) {
	server := startDiskAlertServer(t)
	provider := mock.Start(mock.Twilio)
	t.Cleanup(provider.Close)
	config := provider.Config()
	delete(config, "to")
	server.Create(catalog.Channels, screen.Document{"name": "sms", "type": "twilio", "config": config})
	d := startConsole(t, server, apptest.AdminKey)

	d.press("4Gt").waitForText("To: is required").press("+15005550009", enter).waitForText("sms accepted the test message")
	if actual := provider.Delivered(); len(actual) != 1 || actual[0].Response.To != "+15005550009" {
		t.Errorf("the provider delivered %+v", actual)
	}
}

func TestChannelTestPromptsForProviderTemplateParams(t *testing.T) {
	server := startDiskAlertServer(t)
	provider := mock.Start(mock.AliyunSMS)
	t.Cleanup(provider.Close)
	server.Create(catalog.Channels, screen.Document{"name": "sms", "type": "aliyun_sms", "config": provider.Config()})
	d := startConsole(t, server, apptest.AdminKey)

	d.press("4Gt").waitForText("> Params").press("code", tabKey, "4711", enter).waitForText("sms accepted the test message")
	if actual := provider.Delivered(); len(actual) != 1 || !strings.Contains(actual[0].Response.DisplayedText, "4711") {
		t.Errorf("the provider delivered %+v", actual)
	}
}

func TestRuleFormPreservesConditionGroups(t *testing.T) {
	server := startDiskAlertServer(t)
	const conditions = `[{"any":[{"field":"used","op":"gte","value":90},{"all":[{"field":"disks.*.full","op":"eq","value":true}]}]},{"field":"host","op":"exists"}]`
	if _, err := server.Client.Update(t.Context(), catalog.Rules, 1, screen.Document{"conditions": json.RawMessage(conditions)}); err != nil {
		t.Fatal(err)
	}
	startConsole(t, server, apptest.AdminKey).press("3").waitForText("(used gte 90 or (disks.*.full eq true)) and host exists").
		press("e", "-2", save).waitForText(`Saved rule "disks-2"`)
	if saved, _ := json.Marshal(getObject[*catalog.Rule](t, server, "disks-2").Conditions); string(saved) != conditions {
		t.Errorf("conditions = %s, expected %s", saved, conditions)
	}
}
