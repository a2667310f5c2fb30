package packaging

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/apptest"
)

const peopleSourceKey = "people-key"

// writePeople stores what format 3 added: a contact, an opt-out, a schedule, an open incident and their audit entries.
func writePeople(t *testing.T, s *apptest.Server) {
	must(s.Client.Apply(t.Context(), object{
		"sources":   []object{{"name": "people", "api_key": peopleSourceKey}},
		"contacts":  []object{{"name": "primary", "display_name": "Primary", "addresses": object{"email": "primary@example.com"}}},
		"templates": []object{{"name": "greeting", "content": "Hello {{.Contact.display_name}}"}},
		"channels":  []object{{"name": "console", "type": "log"}},
		"schedules": []object{{"name": "always", "rotations": []object{{"contacts": []string{"primary"}, "start": "2026-01-05 09:00", "shift": "7d"}}}},
		"rules": []object{
			{"source_name": "people", "event": "greet", "contact": "primary", "template_name": "greeting", "channels": []string{"console"}},
			{"source_name": "people", "event": "alert", "template_name": "preset:incident", "channels": []string{"console"}, "incident": object{"alert_key": "{{.title}}"}},
		},
	}, api.ApplyOptions{}))
	if response := s.Request(http.MethodPost, "/api/v1/opt-outs", apptest.AdminKey, `{"category": "news", "contact": "primary"}`); response.Status != http.StatusCreated {
		t.Fatalf("the opt-out got %d %s", response.Status, response.Body)
	}
	s.Notify(peopleSourceKey, `{"event": "alert", "title": "Disk full"}`)
	s.WaitForRecords(1, api.Filter{Source: "people", Channel: "console"}, message.Success)
}

func checkPeople(t *testing.T, s *apptest.Server) {
	for path, expected := range map[string]string{
		"/opt-outs?contact=primary": `"category":"news"`, "/schedules/1/on-call": `["primary"]`,
		"/incidents?status=firing": "Disk full", "/audit-logs?name=always": `"action":"create"`,
	} {
		if response := s.Request(http.MethodGet, api.Prefix+path, apptest.AdminKey, ""); !strings.Contains(response.Body, expected) {
			t.Fatalf("%s returned %d %s, expected %s", path, response.Status, response.Body, expected)
		}
	}
	incidents := s.Request(http.MethodGet, api.Prefix+"/incidents", apptest.AdminKey, "").JSON["data"].([]any)
	acknowledgePath := fmt.Sprintf("%s/incidents/%s/acknowledge", api.Prefix, incidents[0].(object)["id"])
	if response := s.Request(http.MethodPost, acknowledgePath, apptest.AdminKey, ""); response.JSON["status"] != "acknowledged" {
		t.Errorf("acknowledging the stored incident got %d %s", response.Status, response.Body)
	}
	s.Notify(peopleSourceKey, `{"event": "alert", "title": "Disk full"}`)
	if record := s.WaitForRecords(1, api.Filter{Source: "people"}, message.Duplicate)[0]; !strings.Contains(record.ErrorMsg, "already fires") {
		t.Errorf("the stored alert, when it fired again, got the reason %q", record.ErrorMsg)
	}
	s.Notify(peopleSourceKey, `{"event": "greet"}`)
	if record := s.WaitForRecords(1, api.Filter{Event: "greet"}, message.Success)[0]; record.Content != "Hello Primary" {
		t.Errorf("the stored contact was greeted with %q", record.Content)
	}
}
