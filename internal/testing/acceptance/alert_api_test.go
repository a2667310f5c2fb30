package acceptance

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/harness"
)

const plainAlertCatalog = `
sources: [{name: prometheus, api_key: prometheus, preset: alertmanager}]
channels: [{name: out, type: log}]
rules: [{name: ops, source_name: prometheus, event: "*", template_name: "preset:alertmanager", channels: [out]}]
`

// runAmtool runs amtool with key as the password in the server's URL, and returns its output.
func (s *server) runAmtool(key string, args ...string) string {
	s.t.Helper()
	if _, err := exec.LookPath("amtool"); err != nil {
		s.t.Skip("amtool is not installed")
	}
	url := strings.Replace(s.URL, "://", "://tidings:"+key+"@", 1)
	command := exec.CommandContext(s.t.Context(), "amtool", append([]string{"--alertmanager.url=" + url, "--no-version-check"}, args...)...)
	output, err := command.CombinedOutput()
	if err != nil {
		s.t.Fatalf("amtool %v: %v: %s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

func TestAmtoolQueriesAlertsAndManagesSilences(t *testing.T) {
	s := startServer(t)
	s.applyCatalog(plainAlertCatalog)
	amtool := func(args ...string) string { return s.runAmtool(harness.AdminKey, args...) }
	expectJSON := func(path, expected string, args ...string) {
		t.Helper()
		if output := amtool(append(args, "--output=json")...); gjson.Get(output, path).Raw != expected {
			t.Errorf("amtool %v: expected %s at %s in %s", args, expected, path, output)
		}
	}
	id := amtool("silence", "add", "DiskFull", `instance=~"db-\d"`, "env!=test", "--author=anna", "--comment=upgrade", "--duration=1h")
	s.runAmtool("prometheus", "alert", "add", "DiskFull", "instance=db-2", "--annotation=summary=full")
	s.runAmtool("prometheus", "alert", "add", "DiskFull", "instance=web-1", "--annotation=summary=nearly full")
	s.waitForRecords(1, api.Filter{}, message.Silenced)
	s.waitForRecords(1, api.Filter{}, message.Success)

	assertContains(t, amtool("alert", "query"), "DiskFull", "nearly full", "active")
	expectJSON("#.labels.instance", `["web-1"]`, "alert", "query", "DiskFull", "--receiver=ops")
	expectJSON("#.status.silencedBy.0", `["`+id+`"]`, "alert", "query", "--silenced", "instance=~db.*")
	assertContains(t, amtool("silence", "query"), id, `alertname="DiskFull"`, `env!="test"`, "anna", "upgrade")
	expectJSON("#.id", `["`+id+`"]`, "silence", "query", "DiskFull")
	expectJSON("#", "0", "silence", "query", "alertname=Other")
	assertContains(t, amtool("silence", "update", id, "--duration=2h", "--comment=longer"), id)
	exportPath := filepath.Join(s.Dir, "silences.json")
	requireNoError(t, os.WriteFile(exportPath, []byte(amtool("silence", "query", "--output=json")), 0o600))

	amtool("silence", "expire", id)
	expectJSON("#", "0", "silence", "query")
	expectJSON("#.comment", `["longer"]`, "silence", "query", "--expired")
	expectJSON("#", "2", "alert", "query")
	amtool("silence", "import", exportPath)
	expectJSON("#.createdBy", `["anna"]`, "silence", "query")
	assertContains(t, amtool("config", "show"), "Tidings")
}

func TestPostedAlertsSurviveKill(t *testing.T) {
	s := startServer(t)
	s.applyCatalog(plainAlertCatalog)
	post := func(name string, endsAt time.Time) {
		body := fmt.Sprintf(`[{"labels":{"alertname":%q},"endsAt":%s}]`, name, encodeJSON(endsAt))
		if got := sendRequest(t.Context(), http.MethodPost, s.URL+"/api/v2/alerts", "prometheus", body); got.status != http.StatusOK {
			t.Fatalf("the post returned %d %s", got.status, got.body)
		}
	}
	post("Survivor", time.Time{})
	post("Control", time.Time{})
	s.killAndRestart()
	post("Survivor", time.Time{})
	post("Control", time.Now().Add(time.Second))
	assertContains(t, s.waitForRecords(1, api.Filter{Event: "resolved"}, message.Success)[0].Title, "Control")
	s.waitForRecords(2, api.Filter{Event: "firing"}, message.Success)
}
