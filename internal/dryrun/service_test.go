package dryrun_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/apptest"
)

func TestPreviewMatchesServerDecision(t *testing.T) {
	s := apptest.Start(t)
	key := s.Create(catalog.Sources, `{"name":"app"}`).(*catalog.Source).APIKey
	s.Create(catalog.Templates, `{"name":"t","content":"{{.host}} is down"}`)
	s.Create(catalog.Channels, `{"name":"ops","type":"log"}`)
	s.Create(catalog.Rules, `{"source_name":"app","event":"*","template_name":"t","channels":["ops"],
		"dedupe":{"key":"{{.host}}","window":"1h"},"caps":[{"limit":2,"per":"1h"}]}`)

	for i, step := range []struct{ host, status, response string }{
		{"a", "pending", `"accepted":true`},
		{"a", "duplicate", `"reason":"duplicate"`},
		{"b", "pending", `"accepted":true`},
		{"c", "capped", `"reason":"cap reached"`},
	} {
		body := fmt.Sprintf(`{"host":%q}`, step.host)
		preview := s.Request(http.MethodPost, api.Prefix+"/preview", apptest.ViewerKey, `{"source_name":"app","body":`+body+`}`)
		if !strings.Contains(preview.Body, `"status":"`+step.status+`"`) || !strings.Contains(preview.Body, step.host+" is down") {
			t.Fatalf("step %d: the preview is %s", i, preview.Body)
		}
		if response := s.Notify(key, body); response.Status != http.StatusAccepted && !strings.Contains(response.Body, step.response) {
			t.Fatalf("step %d: the response is %s", i, response.Body)
		}
		s.WaitForRecords(i+1, api.Filter{})
		if i == 0 {
			s.Restart()
		}
	}

	capped := s.WaitForRecords(1, api.Filter{}, message.Capped)[0]
	got, err := s.Client.Preview(t.Context(), api.PreviewRequest{EventID: capped.EventID})
	if err != nil || got.Events[0].Rules[0].Status != message.Capped {
		t.Errorf("the stored event: got %+v, %v", got, err)
	}
}
