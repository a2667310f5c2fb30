package tui

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/testing/apptest"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/screen"
)

// updateRuleAsBob changes the rule "disks" with the key of another user.
func updateRuleAsBob(t *testing.T, server *apptest.Server, fields screen.Document) {
	t.Helper()
	client := api.NewClient(server.URL, createKey(t, server, "bob", api.Editor, ""))
	if _, err := client.Update(t.Context(), catalog.Rules, 1, fields); err != nil {
		t.Fatal(err)
	}
}

func TestConflictShowsAndKeepsBothChanges(t *testing.T) {
	server := startDiskAlertServer(t)
	server.Create(catalog.Channels, `{"name":"pager","type":"log"}`)
	d := startConsole(t, server, apptest.AdminKey)
	d.press("3e").focusField("ref").press("{{.host}}")
	updateRuleAsBob(t, server, screen.Document{"channels": []string{"ops", "pager"}, "dedupe": screen.Document{"key": "{{.used}}", "window": "5m"}})
	d.press(save).waitForText("bob changed it", `Their change channels + {"enabled":true, "name":"pager"}`, "Your change ref + {{.host}}")
	d.press("3", esc).waitForText("Edit rule", "{{.host}}", "!Conflict")
	d.press(save).waitForText("enter save both").press(enter).waitForText("Saved rule")
	if rule := getObject[*catalog.Rule](t, server, "disks"); len(rule.Channels) != 2 || rule.Dedupe == nil || rule.Ref != "{{.host}}" {
		t.Errorf("expected both changes, got %+v", rule)
	}
}

func TestConflictInOneFieldRequiresOverwrite(t *testing.T) {
	server := startDiskAlertServer(t)
	d := startConsole(t, server, apptest.AdminKey)
	d.press("3e").focusField("ref").press("mine")
	updateRuleAsBob(t, server, screen.Document{"ref": "theirs", "priority": "high"})
	d.press(save).waitForText("You both changed ref", "+ theirs", "+ mine", "!save both")
	d.press("O").waitForText("Saved rule")
	if rule := getObject[*catalog.Rule](t, server, "disks"); rule.Ref != "mine" || rule.Priority != "high" {
		t.Errorf("expected ref mine and priority high, got %+v", rule)
	}
}

func TestDeletionOfChangedRuleIsRejected(t *testing.T) {
	server := startDiskAlertServer(t)
	d := startConsole(t, server, apptest.AdminKey)
	d.press("3x").waitForText("Delete rule")
	updateRuleAsBob(t, server, screen.Document{"priority": "high"})
	d.press("y").waitForText("Someone else has just changed it")
	getObject[*catalog.Rule](t, server, "disks")
}

func TestHistoryShowsActorAndReverts(t *testing.T) {
	server := startDiskAlertServer(t)
	updateRuleAsBob(t, server, screen.Document{"event": "disc"})
	d := startConsole(t, server, apptest.AdminKey)
	d.press("3h").waitForText("Audit log 2", "bob update rule disks event", "- disk", "+ disc")
	d.press("u").waitForText("Revert the rule disks", "- disc", "+ disk", "!later changes")
	d.press("y").waitForText("Reverted the rule disks.", "admin_key revert rule disks")
	if rule := getObject[*catalog.Rule](t, server, "disks"); rule.Event != "disk" {
		t.Errorf("event is %q after the revert, expected disk", rule.Event)
	}
	d.press("Gu").waitForText("Delete the rule disks?").press("n")
	d.press(esc, "f", tabKey, tabKey, "bob", enter).waitForText("Audit log 1 actor=bob")
}

func TestActionsOfHigherRolesAreNotOffered(t *testing.T) {
	for role, expectedByTab := range map[api.Role]map[string][]string{
		api.Viewer:    {"2": {"!resend", "!silence", "!replay"}, "3": {"!edit"}, "7": {"!edit"}},
		api.Responder: {"2": {"resend", "ignore", "silence", "!replay", "!delete"}, "3": {"!edit"}, "4": {"resend failed", "!test"}, "7": {"edit", "delete"}},
		api.Editor:    {"2": {"resend", "replay", "delete"}, "3": {"edit"}, "4": {"test"}},
	} {
		m := newPopulatedModel(t, 80)
		m.identity.Role = role
		for key, expectedLabels := range expectedByTab {
			m.Update(toMsg(key))
			for _, expected := range expectedLabels {
				label, isAbsent := strings.CutPrefix(expected, "!")
				if slices.ContainsFunc(m.availableActions(), func(a keys.Action) bool { return a.Label == label }) == isAbsent {
					t.Errorf("role %s on tab %s: expected %s", role, key, expected)
				}
			}
		}
	}
}

func TestTeamEditorUsesSharedObjects(t *testing.T) {
	server := startDiskAlertServer(t)
	d := startConsole(t, server, createKey(t, server, "anna", api.Editor, "db"))
	d.waitForText("!Pipeline", "!Five steps")
	d.press("3n", "mine", tabKey, "mon", enter).focusField("template_name").press("disk", enter, "ops", enter, save).waitForText("Saved rule")
	d.press("os", "y").waitForText("OFF ops")
	if rule := getObject[*catalog.Rule](t, server, "mine"); rule.Team != "db" || rule.SourceName != "monitor" {
		t.Errorf("expected a rule of team db for the source monitor, got %+v", rule)
	}
}

func TestCopyOfRuleKeepsIncidentAndTeam(t *testing.T) {
	server := startIncidentServer(t)
	startConsole(t, server, apptest.AdminKey).press("3/web", enter, "c", save).waitForText("Saved rule")
	if rule := getObject[*catalog.Rule](t, server, "web-copy"); rule.Team != "web" || rule.Incident == nil {
		t.Errorf("expected team web and an incident, got %+v", rule)
	}
}
