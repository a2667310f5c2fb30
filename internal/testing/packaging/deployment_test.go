package packaging

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/apptest"
	"github.com/tidings/tidings/internal/testing/harness"
)

func writeFile(t *testing.T, directory, name, content string) (path string) {
	path = filepath.Join(directory, name)
	requireNoError(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func TestSystemdUnitPassesVerification(t *testing.T) {
	skipUnlessInstalled(t, "systemd-analyze")
	unit := strings.Replace(readRepositoryFile("docs/deploy/tidings.service"), "/usr/local/bin/tidings", must(os.Executable()), 1) // it must exist
	output, err := exec.CommandContext(t.Context(), "systemd-analyze", "verify", writeFile(t, t.TempDir(), "tidings.service", unit)).CombinedOutput()
	if err != nil || strings.Contains(string(output), "tidings.service") { // an unknown key is only a warning
		t.Errorf("systemd-analyze verify: %v\n%s", err, output)
	}
}

// nginxProxy is nginx with the documented configuration, changed only in its addresses and file paths.
type nginxProxy struct {
	*harness.Process
	url, directory string
	client         *http.Client
}

func startNginx(t *testing.T, upstreamURL string) *nginxProxy {
	directory, address := t.TempDir(), fmt.Sprintf("127.0.0.1:%d", must(harness.FreePort()))
	issuer := httptest.NewTLSServer(http.NotFoundHandler()) // for its certificate, and a client that trusts it
	t.Cleanup(issuer.Close)
	certificate := issuer.TLS.Certificates[0]
	writeFile(t, directory, "certificate.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})))
	writeFile(t, directory, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey))})))

	site := strings.NewReplacer(
		"127.0.0.1:8080", strings.TrimPrefix(upstreamURL, "http://"), "listen 443", "listen "+address,
		"/etc/ssl/example.com", directory, "/var/log/nginx", directory,
	).Replace(readRepositoryFile("docs/deploy/nginx.conf"))
	for _, module := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		site += module + "_temp_path " + module + ";\n"
	}
	path := writeFile(t, directory, "nginx.conf", "daemon off; master_process off; pid nginx.pid; events {}\nhttp {\naccess_log off;\n"+site+"}")
	process, err := harness.Start(filepath.Join(directory, "output.log"), nil, "nginx", "-p", directory, "-c", path, "-e", "stderr")
	requireNoError(t, err)
	t.Cleanup(process.Kill)

	proxy := &nginxProxy{process, "https://" + address + "/tidings", directory, issuer.Client()}
	requireNoError(t, process.WaitUntil(t.Context(), "nginx listens", func() bool {
		response, err := proxy.client.Get(proxy.url + "/")
		return err == nil && response.Body.Close() == nil
	}))
	return proxy
}

// sendRequest sends request, which is a method and a path below the prefix.
func (p *nginxProxy) sendRequest(t *testing.T, request, key, body string) (status int, responseBody string) {
	method, path, _ := strings.Cut(request, " ")
	r := must(http.NewRequestWithContext(t.Context(), method, p.url+path, strings.NewReader(body)))
	if key != "" {
		r.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := p.client.Do(r)
	requireNoError(t, err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func TestNginxExposesOnlyPublicRoutes(t *testing.T) {
	skipUnlessInstalled(t, "nginx")
	s := apptest.Start(t, func(cfg *config.Config) { cfg.Server.PublicURL = "https://example.com/tidings" })
	const prometheusKey = "key-of-prometheus"
	document := buildRelayCatalog(newReceiver(t).config("/"))
	document["sources"] = []object{{"name": "app", "api_key": sourceKey}, {"name": "prometheus", "api_key": prometheusKey, "preset": "alertmanager"}}
	document["heartbeats"] = []object{{"name": "nightly backup", "source_name": "app", "period": "24h"}}
	must(s.Client.Apply(t.Context(), document, api.ApplyOptions{}))
	proxy := startNginx(t, s.URL)

	for _, public := range []struct{ request, key, body string }{
		{"POST /api/v1/notify?key=" + sourceKey, "", `{"text": "a", "padding": "` + strings.Repeat("x", 2<<20) + `"}`},
		{"POST /api/v1/notify/batch", sourceKey, "[" + buildEventBody("a", "b") + "]"},
		{"GET /api/v1/ping/nightly%20backup/0", sourceKey, ""},
		{"POST /api/v2/alerts", prometheusKey, `[{"labels": {"alertname": "DiskFull"}}]`},
	} {
		if status, body := proxy.sendRequest(t, public.request, public.key, public.body); status != http.StatusOK {
			t.Errorf("%s: %d %s", public.request, status, body)
		}
	}
	const token = "token-of-a-link"
	for _, path := range []string{"/unsubscribe/" + token, "/ack/" + token} {
		if _, body := proxy.sendRequest(t, "GET "+path, "", ""); body != s.Request(http.MethodGet, path, "", "").Body {
			t.Errorf("%s is not the server's page: %s", path, body)
		}
	}
	for _, request := range []string{
		"GET /api/v1/rules", "POST /api/v1/catalog/apply", "GET /api/v2/alerts", "GET /api/v2/alerts/groups", "POST /api/v2/silences",
		"GET /metrics", "GET /readyz", "GET /debug/pprof/cmdline", "GET /api/v1/ping/../rules", "GET /ack/%2e%2e/api/v1/rules",
	} {
		if status, body := proxy.sendRequest(t, request, apptest.AdminKey, ""); status < http.StatusForbidden || !strings.Contains(body, "<center>nginx") {
			t.Errorf("nginx did not reject %s: %d %.200s", request, status, body)
		}
	}

	readLog := func(name string) string { return string(must(os.ReadFile(filepath.Join(proxy.directory, name)))) }
	logs := readLog("tidings-access.log") + readLog("tidings-error.log") + proxy.Output()
	if !strings.Contains(logs, "/api/v1/notify 200") || strings.Contains(logs, sourceKey) || strings.Contains(logs, token) {
		t.Errorf("the logs must have the request, and no key or token:\n%s", logs)
	}
}

var (
	metricName    = regexp.MustCompile(`\b(tidings_\w+)\{`)
	queriedLabels = regexp.MustCompile(`by \((.*?)\)`)
)

func listDashboardQueries(t *testing.T) (queries []string) {
	dashboard := readRepositoryFile("docs/deploy/grafana-dashboard.json")
	for _, query := range gjson.Get(dashboard, "panels.#.targets.#.expr|@flatten").Array() {
		queries = append(queries, query.Str)
	}
	if !gjson.Valid(dashboard) || len(queries) == 0 {
		t.Fatal("the dashboard is not JSON with queries")
	}
	return queries
}

func TestDashboardQueriesUseExportedSeries(t *testing.T) {
	s := apptest.Start(t)
	must(s.Client.Apply(t.Context(), buildRelayCatalog(newReceiver(t).config("/")), api.ApplyOptions{}))
	s.Notify(sourceKey, buildEventBody("a", "b"))
	s.WaitForRecords(1, api.Filter{}, message.Success)
	for _, query := range listDashboardQueries(t) {
		names := metricName.FindAllStringSubmatch(query, -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", query)
		}
		labels := []string{""}
		if grouping := queriedLabels.FindStringSubmatch(query); grouping != nil {
			labels = strings.Split(strings.ReplaceAll(grouping[1], "instance", ""), ", ") // Prometheus adds instance
		}
		for _, name := range names {
			for _, label := range labels {
				series := regexp.MustCompile(`(?m)^` + name[1] + `[ {]`)
				if label != "" {
					series = regexp.MustCompile(`(?m)^` + name[1] + `\{(.*,)?` + label + `=`)
				}
				bustest.WaitUntil(t, "/metrics matches "+series.String(), func() bool { // some gauges are sampled periodically
					return series.MatchString(s.Request(http.MethodGet, "/metrics", apptest.ViewerKey, "").Body)
				})
			}
		}
	}
}

func TestDashboardQueriesAreValidPromQL(t *testing.T) {
	skipUnlessInstalled(t, "promtool")
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for index, query := range listDashboardQueries(t) {
		rules += fmt.Sprintf("  - {record: query_%d, expr: %q}\n", index, strings.ReplaceAll(query, "$__rate_interval", "5m"))
	}
	if output, err := exec.CommandContext(t.Context(), "promtool", "check", "rules", writeFile(t, t.TempDir(), "rules.yaml", rules)).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
