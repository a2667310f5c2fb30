package acceptance

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
)

func TestAlertmanagerAlertIsDeliveredToNtfyAndMailpit(t *testing.T) {
	s := startServer(t)
	writeFile := func(name, text string) string {
		path := filepath.Join(s.Dir, name)
		requireNoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	alertmanager, ntfy, smtp, mailbox := reserveAddress(t), reserveAddress(t), reserveAddress(t), reserveAddress(t)
	channeltest.RunProgram(t, []string{ntfy}, "ntfy", "serve", "--config", writeFile("ntfy.yml", ""), "--listen-http", ntfy)
	channeltest.RunProgram(t, []string{smtp, mailbox}, "mailpit", "--smtp", smtp, "--listen", mailbox,
		"--database", writeFile("mail.db", ""), "--smtp-disable-rdns", "--disable-version-check")
	channeltest.RunProgram(t, []string{alertmanager}, "prometheus-alertmanager", "--web.listen-address="+alertmanager,
		"--cluster.listen-address=", "--storage.path="+s.Dir, "--config.file="+writeFile("alertmanager.yml", `
route: {receiver: tidings, group_wait: 0s, group_interval: 1s}
receivers:
  - name: tidings
    webhook_configs:
      - url: `+s.URL+`/api/v1/notify
        send_resolved: true
        http_config: {authorization: {credentials: alertmanager}}
`))
	host, port, _ := net.SplitHostPort(smtp)
	s.applyCatalog(`
sources: [{name: alertmanager, api_key: alertmanager, preset: alertmanager}]
channels:
  - {name: phone, type: ntfy, config: {server: %s, topic: ops}}
  - {name: mail, type: email, config: {host: %s, port: %s, tls: none, from: tidings@example.com, to: [ops@example.com]}}
rules: [{source_name: alertmanager, event: "*", template_name: "preset:alertmanager", channels: [phone, mail]}]
`, "http://"+ntfy, host, port)

	startsAt := time.Now().Add(-time.Minute)
	for _, step := range []struct {
		status string
		endsAt time.Time
	}{{"firing", startsAt.Add(time.Hour)}, {"resolved", startsAt.Add(time.Second)}} {
		alert := fmt.Sprintf(`[{"labels":{"alertname":"DiskFull","instance":"db_2"},"annotations":{"summary":"磁盘 < 5%% free"},
			"startsAt":%s,"endsAt":%s}]`, encodeJSON(startsAt), encodeJSON(step.endsAt))
		waitUntil(t, func() (bool, string) {
			got := sendRequest(t.Context(), http.MethodPost, "http://"+alertmanager+"/api/v2/alerts", "", alert, "Content-Type", "application/json")
			return got.status == http.StatusOK, "Alertmanager returned " + got.body
		})
		s.waitForRecords(2, api.Filter{Event: step.status}, message.Success)

		push := sendRequest(t.Context(), http.MethodGet, "http://"+ntfy+"/ops/json?poll=1&since=latest", "", "")
		mail := sendRequest(t.Context(), http.MethodGet, "http://"+mailbox+"/api/v1/message/latest", "", "")
		for _, got := range [][2]string{{push.jsonField("title"), push.jsonField("message")}, {mail.jsonField("Subject"), mail.jsonField("Text")}} {
			assertContains(t, strings.ToLower(got[0]), step.status, "diskfull")
			assertContains(t, got[1], "db_2", "磁盘 < 5% free")
		}
	}
}

func TestAlertmanagerBurstIsNotRateLimited(t *testing.T) {
	s := startServer(t, "TIDINGS_RATE_LIMIT_DEFAULT=100")
	s.applyCatalog(`
sources: [{name: alertmanager, api_key: alertmanager, preset: alertmanager}]
channels: [{name: out, type: log}]
rules: [{source_name: alertmanager, event: firing, template_name: "preset:alertmanager", channels: [out]}]
`)
	runConcurrently(150, func(i int) {
		s.postAccepted("alertmanager", fmt.Sprintf(`{"status":"firing","alerts":[{"status":"firing","labels":{"alertname":"Down%d"}}]}`, i))
	})
	s.waitForRecords(150, api.Filter{}, message.Success)
}
