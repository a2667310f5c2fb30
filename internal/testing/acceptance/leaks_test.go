package acceptance

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus/client"
	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store/storetest"
	"github.com/tidings/tidings/internal/testing/harness"
)

const (
	canary    = mock.Canary
	adminKey  = canary + "-admin-key-0123456789"
	viewerKey = canary + "-viewer-key-0123456789"
	sourceKey = canary + "-source-key"
)

func TestNoCredentialLeaks(t *testing.T) {
	t.Parallel()
	storetest.ForEachDatabase(t, func(t *testing.T, db config.Database) {
		mail, err := mock.StartMail(mock.MailOptions{})
		requireNoError(t, err)
		t.Cleanup(mail.Close)
		s := startServer(t, append(databaseEnv(db),
			"TIDINGS_SERVER_ADMIN_KEY="+adminKey, "TIDINGS_SERVER_VIEWER_KEY="+viewerKey, "TIDINGS_SECRET_KEY="+canary+"-secret-key-0123456789",
			"TIDINGS_SMTP_HOST=127.0.0.1", fmt.Sprint("TIDINGS_SMTP_PORT=", mail.Config()["port"]), "TIDINGS_SMTP_TLS=none",
			"TIDINGS_SMTP_USER=bot@example.com", "TIDINGS_SMTP_PASSWORD="+canary+"-default-password", "TIDINGS_RETRY_BACKOFF=1ms")...)
		s.Client = api.NewClient(s.URL, adminKey)
		scanner := newLeakScanner(t)
		stopWatching := scanner.watchFiles(filepath.Join(s.Dir, "data"))

		channels := buildFailingChannels(t, mail)
		var names []any
		for _, channel := range channels {
			names = append(names, channel["name"])
		}
		s.applyCatalog(`
sources:
  - {name: app, api_key: %s}
  - {name: gitlab, api_key: %s, preset: gitlab, secret: %s, rate_limit: 1}
templates:
  - {name: plain, content: "{{.Body}}", params: {thing1: hello}}
  - {name: failure, content: "{{.Body}}"}
channels: %s
rules:
  - {source_name: app, event: all, template_name: plain, channels: %s}
  - {source_name: gitlab, event: "*", template_name: plain, channels: [log]}
  - {source_name: tidings, event: "*", template_name: failure, channels: [log]}
`, sourceKey, canary+"-gitlab-key", canary+"-gitlab-secret", channels, names)

		triggerEdgeErrors(s, scanner)
		triggerAdminAPIErrors(s, scanner, channels)
		triggerStartupErrors(s, scanner, db)
		all := api.Filter{Source: "app", Event: "all"}
		s.waitForRecords(len(channels), all)
		s.waitForRecords(1, all, message.Pending, message.Retrying) // the nats channel has no subscriber
		scanReadEndpoints(s, scanner)

		requireNoError(t, s.Stop())
		stopWatching()
		output, err := os.ReadFile(s.Log)
		requireNoError(t, err)
		scanner.scanText("the output", string(output))
		if db.Host != "" {
			scanner.scanMySQL(db)
		}
		scanner.assertReadable("the output", "the API", "JetStream", "SQL")
	})
}

// buildFailingChannels returns a channel of each type for each provider failure mode. Each URL also contains credentials.
func buildFailingChannels(t *testing.T, mail *mock.MailServer) (channels []map[string]any) {
	addChannel := func(kind, failureMode string, config map[string]any) {
		channels = append(channels, map[string]any{"name": kind + failureMode, "type": kind, "config": config, "rate_limit": "none"})
	}
	echo := func(status int) func(*mock.Request) mock.Response {
		return func(r *mock.Request) mock.Response {
			return mock.Response{Status: status, Header: map[string]string{"Location": r.Target}, Body: fmt.Sprint(r.Target, r.Header, r.Body)}
		}
	}
	addCredentials := func(url string) string { return strings.Replace(url, "//", "//user:"+canary+"-login@", 1) }
	urlsByFailureMode := map[string]string{"-dead": "http://" + reserveAddress(t)}
	for failureMode, handler := range map[string]func(*mock.Request) mock.Response{
		"-echo": echo(http.StatusOK), "-redirect": echo(http.StatusFound), "-forbidden": echo(http.StatusForbidden), "-error": echo(http.StatusBadGateway),
		"-reset": func(*mock.Request) mock.Response { return mock.Response{Reset: true} },
		"-hang":  func(*mock.Request) mock.Response { return mock.Response{Hang: true} },
	} {
		urlsByFailureMode[failureMode] = startMockProvider(t, mock.Provider{Handle: handler}).URL
	}
	urlsByFailureMode["-no-tls"] = strings.Replace(urlsByFailureMode["-echo"], "http", "https", 1)
	for kind, provider := range mock.Providers {
		addChannel(kind, "", startMockProvider(t, *provider).Config())
		for failureMode, url := range urlsByFailureMode {
			if addChannel(kind, failureMode, provider.Config(addCredentials(url))); failureMode == "-hang" {
				channels[len(channels)-1]["timeout"] = "50ms"
			}
		}
	}

	mail.RejectNextRecipient(550, fmt.Sprint("you logged in with ", mail.Config()["password"]))
	for failureMode, change := range map[string]map[string]any{
		"": nil, "-again": nil, "-wrong-login": {"password": canary + "-wrong"},
		"-no-tls": {"tls": "implicit"}, "-no-starttls": {"tls": "starttls"},
	} {
		config := mail.Config()
		maps.Copy(config, change)
		addChannel("email", failureMode, config)
	}
	for failureMode, url := range urlsByFailureMode {
		if failureMode == "-hang" {
			continue
		}
		addChannel("webhook", "-proxy"+failureMode, map[string]any{"url": urlsByFailureMode["-dead"], "proxy": addCredentials(url)})
		addChannel("webhook", "-template"+failureMode, map[string]any{"url": url + "/" + canary + "path/{{.Source}}?e={{.Event}}&key=" + canary + "key"})
		for name, settings := range map[string]map[string]any{
			"-proxy":  {"proxy": addCredentials(url)},
			"-oauth2": {"password": nil, "oauth2": mock.OAuth2.Config(url)},
		} {
			config := mail.Config()
			maps.Copy(config, settings)
			config["command_timeout"] = "50ms" // an HTTP server that accepts CONNECT sends no greeting
			addChannel("email", name+failureMode, config)
		}
	}
	addChannel("email", "-defaults", map[string]any{"to": "ops@example.com"})
	addChannel("nats", "", map[string]any{"password": canary + "-subscriber"})
	addChannel("log", "", nil)
	return channels
}

func triggerEdgeErrors(s *server, scanner *leakScanner) {
	ctx, notify := s.t.Context(), s.URL+api.Prefix+"/notify"
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte("user:"+sourceKey))
	s.postAccepted(sourceKey, `{"event":"all","note":"`+controlMarker+`"}`)
	for _, got := range []httpResponse{
		sendRequest(ctx, http.MethodPost, notify+"?key="+sourceKey, "", `{"cut":`),
		sendRequest(ctx, http.MethodPost, notify+"?access_token="+sourceKey, "", `{}`, "Content-Encoding", "gzip"),
		sendRequest(ctx, http.MethodPost, notify+"?key="+sourceKey+strings.Repeat("x", 17<<10), "", `{}`),
		sendRequest(ctx, http.MethodPost, notify+"x?key="+sourceKey, "", `{}`),
		sendRequest(ctx, http.MethodGet, notify+"?key="+sourceKey, "", ""),
		s.postEvent("", `{}`, "Authorization", basic),
		s.postEvent(canary+"-unknown", `{}`),
		s.postEvent(sourceKey, strings.Repeat(" ", 5*mebibyte)),
		s.postEvent(canary+"-gitlab-key", `{}`, "X-Gitlab-Token", canary+"-wrong"),
		s.postEvent(canary+"-gitlab-key", `{}`, "X-Gitlab-Token", canary+"-gitlab-secret"),
		s.postEvent(canary+"-gitlab-key", `{}`, "X-Gitlab-Token", canary+"-gitlab-secret"), // exceeds the rate limit
	} {
		if scanner.scanText("the edge", got.body); got.status == 0 {
			s.t.Error(got.body)
		}
	}

	for _, credentials := range []nats.Option{nats.UserInfo("app", canary+"-wrong"), nats.UserInfo(sourceKey, "app"), nats.Token(sourceKey)} {
		if conn, err := nats.Connect(s.NATSURL, credentials); err == nil {
			conn.Close()
			s.t.Error("NATS accepted invalid credentials")
		}
	}
	sendRequest(ctx, http.MethodPost, strings.Replace(s.NATSURL, "nats", "http", 1)+"/?key="+sourceKey, "", `{}`) // the wrong port
	s.connectNATS("nats", canary+"-subscriber")
	_, err := s.connectNATS("app", sourceKey).Notify(ctx, client.Event{Source: "app", Data: `{"cut":`})
	scanner.scanText("the edge", fmt.Sprint(err))
}

func triggerAdminAPIErrors(s *server, scanner *leakScanner, channels []map[string]any) {
	expectRejected := func(method, path, key, body string) {
		got := sendRequest(s.t.Context(), method, s.URL+api.Prefix+path, key, body)
		if scanner.scanText("the API", got.body); got.status < http.StatusBadRequest {
			s.t.Errorf("%s %s %s returned %d", method, path, body, got.status)
		}
	}
	expectRejected(http.MethodGet, "/stats", canary+"-wrong", "")
	expectRejected(http.MethodGet, "/stats?key="+adminKey, adminKey, "")
	expectRejected(http.MethodDelete, "/rules/1", viewerKey, "")
	for _, source := range []string{
		`{"name":"copy","api_key":"` + sourceKey + `"}`, `{"name":"a","api_key":"` + canary + `\n key"}`, `{"name":"a","api_key":["` + canary + `"]}`,
		`{"name":"a","secret":"` + canary + `"}`, `{"name":"a","preset":"standard-webhooks","secret":"whsec_` + canary + `!"}`,
		`{"name":"a","secret":"` + canary + `" "preset"}`,
	} {
		expectRejected(http.MethodPost, "/sources", adminKey, source)
	}
	for _, channel := range channels {
		if channel["name"] != channel["type"] {
			continue
		}
		// Corrupt each secret setting. If the value is still valid, the dry run's diff is scanned instead of an error.
		for name, value := range channel["config"].(map[string]any) {
			if !strings.Contains(encodeJSON(value), canary) {
				continue
			}
			for _, corrupted := range []any{fmt.Sprint("%zz ", value, "\n."), []any{value}, map[string]any{"bad name": fmt.Sprint(value)}} {
				config := maps.Clone(channel["config"].(map[string]any))
				config[name] = corrupted
				body := encodeJSON(map[string]any{"channels": []any{map[string]any{"name": channel["name"], "type": channel["type"], "config": config}}})
				scanner.scanText("the API", sendRequest(s.t.Context(), http.MethodPost, s.URL+api.Prefix+"/catalog/apply?dry_run=true", adminKey, body).body)
			}
		}
	}
	runConcurrently(len(channels), func(i int) {
		path := fmt.Sprintf("%s/channels/%d/test", api.Prefix, i+1)
		got := sendRequest(s.t.Context(), http.MethodPost, s.URL+path, adminKey, `{"params":{"thing1":"hello"}}`)
		if scanner.scanText("the API", got.body); got.status != http.StatusOK {
			s.t.Errorf("%s returned %d %s", path, got.status, got.body)
		}
	})
}

func triggerStartupErrors(s *server, scanner *leakScanner, db config.Database) {
	files := []string{
		"secret_key: " + canary + ": [", "server: {admin_key: [" + canary + "]}", "smtp: {pasword: " + canary + "}", "smtp: {password: *" + canary + "}",
		"secret_key: " + adminKey + "\nnats: {url: 'nats://user:" + canary + "%zz@127.0.0.1:port'}",
		"secret_key: " + adminKey + "\nnats: {url: '" + strings.Replace(s.NATSURL, "//", "//user:"+canary+"@", 1) + "'}",
	}
	if db.Host != "" {
		files = append(files, fmt.Sprintf("database: {host: %s, port: %d, user: nobody, password: %s, database: %s}", db.Host, db.Port, canary, db.Database))
	}
	path, _ := buildProgram()
	for _, text := range files {
		serve := exec.CommandContext(s.t.Context(), path, "serve", "--config", "tidings.yaml")
		serve.Dir = s.t.TempDir()
		requireNoError(s.t, os.WriteFile(filepath.Join(serve.Dir, "tidings.yaml"), []byte(text), 0o600))
		output, err := serve.CombinedOutput()
		if scanner.scanText("the startup error", string(output)); err == nil {
			s.t.Errorf("the server started with %s", text)
		}
	}
}

func scanReadEndpoints(s *server, scanner *leakScanner) {
	paths := []string{
		"/sources", "/channels?page_size=500", "/catalog/export", "/channel-types", "/stats", "/whoami", "/message-logs?page_size=500",
	}
	records, err := s.Client.Logs(s.t.Context(), api.Filter{Source: "app"}, 1, api.MaxPageSize)
	requireNoError(s.t, err)
	for _, record := range records.Data {
		paths = append(paths, "/message-logs/"+record.ID)
		if record.Channel == "log" || record.Channel == "" {
			paths = append(paths, "/events/"+record.EventID)
		}
	}
	for _, path := range paths {
		got := sendRequest(s.t.Context(), http.MethodGet, s.URL+api.Prefix+path, adminKey, "")
		if scanner.scanText("the API", got.body); got.status != http.StatusOK {
			s.t.Errorf("%s returned %d %s", path, got.status, got.body)
		}
	}
	preview := sendRequest(s.t.Context(), http.MethodPost, s.URL+api.Prefix+"/preview", viewerKey, `{"source_name":"app","body":{"event":"all"}}`)
	assertContains(s.t, preview.body, "dingtalk-hang")
	scanner.scanText("the preview", preview.body)
	metrics := sendRequest(s.t.Context(), http.MethodGet, s.URL+"/metrics", viewerKey, "")
	assertContains(s.t, metrics.body, "dingtalk-hang")
	scanner.scanText("the metrics", metrics.body)

	path, _ := buildProgram()
	export, err := exec.CommandContext(s.t.Context(), path, "export", "--url", s.URL, "--key", adminKey).CombinedOutput()
	requireNoError(s.t, err)
	scanner.scanText("the export", string(export))
}

func TestWrongSecretKeyFailsStartupWithoutDataLoss(t *testing.T) {
	t.Parallel()
	storetest.ForEachDatabase(t, func(t *testing.T, db config.Database) {
		s := startServer(t, databaseEnv(db)...)
		robot := startMockProvider(t, *mock.DingTalk)
		robot.QueueResponses(mock.Response{Hang: true})
		s.applyCatalog(`
sources: [{name: app, api_key: app}]
templates: [{name: plain, content: waiting}]
channels: [{name: ops, type: dingtalk, config: %s}]
rules: [{source_name: app, event: "*", template_name: plain, channels: [ops]}]
`, robot.Config())
		s.postAccepted("app", `{}`)
		waitUntil(t, func() (bool, string) { return len(robot.Exchanges()) > 0, "the robot was never called" })
		s.Kill()

		path, _ := buildProgram()
		wrong, err := harness.StartTidings(t.Context(), path, s.Dir, append(databaseEnv(db), "TIDINGS_SECRET_KEY=another-key-0123456789"))
		if err == nil {
			wrong.Kill()
			t.Fatal("the server started")
		}
		assertContains(t, err.Error(), "exit status 1", "secret_key is not the key")

		requireNoError(t, s.Restart(t.Context()))
		s.waitForRecords(1, api.Filter{}, message.Success)
	})
}
