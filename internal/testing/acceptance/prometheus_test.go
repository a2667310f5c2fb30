package acceptance

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/harness"
)

// startPrometheus scrapes the gauge disk_free_percent, and posts the alerts DiskFull and Watchdog to s.
func (s *server) startPrometheus(freePercent *atomic.Int32) {
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		fmt.Fprintln(w, "disk_free_percent", freePercent.Load())
	}))
	s.t.Cleanup(exporter.Close)
	directory, address := s.t.TempDir(), reserveAddress(s.t)
	for name, text := range map[string]string{
		"prometheus.yml": `
global: {scrape_interval: 500ms, evaluation_interval: 500ms, external_labels: {cluster: eu}}
rule_files: [rules.yml]
scrape_configs: [{job_name: node, static_configs: [{targets: ["` + exporter.Listener.Addr().String() + `"]}]}]
alerting:
  alertmanagers:
    - static_configs: [{targets: ["` + strings.TrimPrefix(s.URL, "http://") + `"]}]
      authorization: {credentials: prometheus}
`,
		// The range keeps the alert firing if a scrape times out on a busy machine.
		"rules.yml": `
groups:
  - name: test
    rules:
      - {alert: DiskFull, expr: "last_over_time(disk_free_percent[1m]) < 10", annotations: {summary: "{{ $value }}% free"}}
      - {alert: Watchdog, expr: "vector(1)"}
`,
	} {
		requireNoError(s.t, os.WriteFile(filepath.Join(directory, name), []byte(text), 0o600))
	}
	channeltest.RunProgram(s.t, []string{address}, "prometheus", "--web.listen-address="+address, "--storage.tsdb.path="+filepath.Join(directory, "data"),
		"--config.file="+filepath.Join(directory, "prometheus.yml"), "--rules.alert.resend-delay=3s") // endsAt is four resend delays ahead
}

// waitForField polls a path of the server until a field of its JSON has the expected text, and returns the response.
func (s *server) waitForField(path, field, expected string) (response httpResponse) {
	s.t.Helper()
	waitUntil(s.t, func() (bool, string) {
		response = sendRequest(s.t.Context(), http.MethodGet, s.URL+path, harness.AdminKey, "")
		return response.jsonField(field) == expected, fmt.Sprintf("%s of %s is not %s: %s", field, path, expected, response.body)
	})
	return response
}

func TestPrometheusAlertEscalatesIsAcknowledgedAndResolves(t *testing.T) {
	s := startServer(t)
	s.applyCatalog(`
sources: [{name: prometheus, api_key: prometheus, preset: alertmanager, split: alerts}]
channels: [{name: chat, type: log}, {name: primary, type: log}, {name: secondary, type: log}, {name: manager, type: log}]
heartbeats: [{name: prometheus, source_name: prometheus, period: 1h, alert_name: Watchdog}]
escalation_policies:
  - {name: database, steps: [{after: 0s, channels: [primary]}, {after: 1s, channels: [secondary]}, {after: 1h, channels: [manager]}]}
rules:
  - source_name: prometheus
    event: "*"
    conditions: [{field: labels.alertname, op: eq, value: DiskFull}]
    template_name: "preset:incident"
    channels: [chat]
    incident: {group_by: [labels.cluster], group_wait: 0s, group_interval: 0s, escalation_policy: database}
`)
	var freePercent atomic.Int32
	freePercent.Store(7)
	s.startPrometheus(&freePercent)
	expectLatestMessage := func(channel string, count int, parts ...string) {
		t.Helper()
		latest := s.waitForRecords(count, api.Filter{Channel: channel}, message.Success)[0]
		assertContains(t, latest.Title+"\n"+latest.Content, parts...)
	}
	for _, channel := range []string{"chat", "primary", "secondary"} {
		expectLatestMessage(channel, 1, "Firing", "DiskFull", "7% free")
	}
	s.waitForField(api.Prefix+"/heartbeats/1/status", "status", "up")
	path := api.Prefix + "/incidents/" + s.waitForField(api.Prefix+"/incidents", "data.0.escalation_step", "2").jsonField("data.0.id")

	freePercent.Store(3)
	s.waitForField(path, "alerts.0.summary", "3% free")
	if response := sendRequest(t.Context(), http.MethodPost, s.URL+path+"/acknowledge", harness.AdminKey, ""); response.status != http.StatusOK {
		t.Fatalf("acknowledge returned %d %s", response.status, response.body)
	}
	expectLatestMessage("chat", 2, "Acknowledged by admin", "3% free")
	if next := s.waitForField(path, "status", "acknowledged").jsonField("next_step_at"); next != "" {
		t.Errorf("an escalation step is still due at %s", next)
	}

	freePercent.Store(80)
	expectLatestMessage("chat", 3, "Resolved", "DiskFull")
	expectLatestMessage("primary", 2, "Resolved")
	expectLatestMessage("secondary", 2, "Resolved")
	s.waitForField(path, "status", "resolved")
	s.waitForField("/api/v2/alerts", "#.labels.alertname", `["Watchdog"]`)
	s.waitForRecords(0, api.Filter{Channel: "manager"})
}
