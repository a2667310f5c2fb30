package acceptance

import (
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/app"
	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/harness"
)

var ackURLPattern = regexp.MustCompile(`http://[\w.:/]+/ack/[\w-]+`)

// ackCatalog takes the configs of a mail and a Slack channel.
const ackCatalog = `
sources: [{name: prometheus, api_key: prometheus, preset: alertmanager, split: alerts}]
contacts: [{name: wei, addresses: {email: wei@example.com}, timezone: Asia/Shanghai}]
templates: [{name: news, content: "News {{.UnsubscribeURL}}"}]
channels: [{name: mail, type: email, config: %s}, {name: ops, type: slack, config: %s, rate_limit: none}]
escalation_policies:
  - {name: database, steps: [{after: 0s, channels: [{name: mail, to: "contact:wei"}]}, {after: 10m, channels: [ops]}]}
rules:
  - name: database
    source_name: prometheus
    event: "*"
    template_name: preset:incident
    channels: [ops]
    incident: {group_by: [labels.cluster], group_wait: 0s, escalation_policy: database}
`

const markupSummary = `<img src=x onerror="document.title='script'"></div><script>document.body.remove()</script> **磁盘** < 5% free`

// buildAlertsWithMarkup returns a webhook body of Alertmanager whose text would break a page that does not escape or wrap it.
func buildAlertsWithMarkup() string {
	newAlert := func(name, severity, instance, summary string) map[string]any {
		labels := map[string]string{"alertname": name, "severity": severity, "instance": instance, "cluster": "shanghai-1"}
		return map[string]any{"status": "firing", "fingerprint": instance, "labels": labels, "annotations": map[string]string{"summary": summary}}
	}
	return encodeJSON(map[string]any{"status": "firing", "alerts": []any{
		newAlert("DiskFull", "critical", "db-1:9100", "/var/lib/mysql has 2% free"),
		newAlert("DiskFull", "critical", "db-2:9100", markupSummary),
		newAlert("ReplicationLag", "warning", strings.Repeat("long", 20), "The replica is 300 s behind"),
	}})
}

func TestAckPageOnPhone(t *testing.T) {
	s, requestedPaths := startProxiedServer(t)
	p, mail, chat := startPhone(t), startMockMail(t, mock.MailOptions{}), startMockProvider(t, *mock.Slack)
	s.applyCatalog(ackCatalog, mail.Config(), chat.Config())
	s.postAccepted("prometheus", buildAlertsWithMarkup())
	personalLink := ackURLPattern.FindString(waitForMails(t, mail, 1)[0].Text)
	groupLink := ackURLPattern.FindString(chat.waitForTexts(1)[0])

	p.open(personalLink)
	p.expectPage("incident", "Firing", "DiskFull", "3 of 3 firing", markupSummary, "instance=db-1:9100", "Escalates at", "UTC+08:00", "You act as wei")
	p.click("[value=acknowledge]")
	p.expectPage("incident-acknowledged", "Acknowledged by wei")
	assertContains(t, chat.waitForTexts(2)[1], "Acknowledged by wei")

	p.configure("zh-CN", "dark")
	p.open(groupLink)
	p.click("[value=unacknowledge]")
	p.click("[value=silence]")
	p.expectPage("incident-silenced-zh", "告警中", "已静默", "Silenced for 1h by link")

	p.configure("en", "light")
	p.click("[value=resolve]")
	p.expectPage("incident-resolved", "This incident is resolved")
	expectOnlyPages(t, requestedPaths, "/tidings/ack/")
}

func TestAckLinkActsOnlyByPostAndEndsWithItsIncident(t *testing.T) {
	s, _ := startProxiedServer(t)
	mail := startMockMail(t, mock.MailOptions{})
	s.applyCatalog(ackCatalog, mail.Config(), startMockProvider(t, *mock.Slack).Config())
	expectIncident := func(expected message.IncidentStatus) {
		t.Helper()
		page, err := s.Client.ListIncidents(t.Context(), api.IncidentFilter{}, 1, 1)
		requireNoError(t, err)
		if detail, err := s.Client.GetIncident(t.Context(), page.Data[0].ID); err != nil || detail.Status != expected {
			t.Errorf("the newest incident is %s, expected %s (%v)", detail.Status, expected, err)
		}
	}
	s.postAccepted("prometheus", buildAlertGroup("firing", "db-1"))
	s.waitForRecords(2, api.Filter{Event: "incident.firing"}, message.Success)
	link := ackURLPattern.FindString(waitForMails(t, mail, 1)[0].Text)

	expectStatus(t, http.StatusOK, http.MethodGet, link+"?action=acknowledge", "")
	expectStatus(t, http.StatusBadRequest, http.MethodPost, link, "")
	expectStatus(t, http.StatusBadRequest, http.MethodPost, link, "action=wake")
	expectStatus(t, http.StatusNotFound, http.MethodPost, link[:len(link)-2], "action=acknowledge")
	expectStatus(t, http.StatusNotFound, http.MethodPost, strings.Replace(link, "/ack/", "/unsubscribe/", 1), "")
	expectIncident(message.Firing)

	expectStatus(t, http.StatusOK, http.MethodPost, link, "action=acknowledge")
	entries, err := s.Client.ListAuditEntries(t.Context(), audit.Filter{Kind: audit.KindIncidents}, 0, 0)
	if err != nil || entries.Total != 1 || entries.Data[0].Actor != "contact:wei" {
		t.Errorf("the audit log has %+v, expected one entry of contact:wei (%v)", entries, err)
	}

	s.postAccepted("prometheus", buildAlertGroup("resolved", "db-1"))
	s.postAccepted("prometheus", buildAlertGroup("firing", "db-1"))
	s.waitForRecords(2, api.Filter{Event: "incident.firing", Channel: "mail"}, message.Success)
	if ended := expectStatus(t, http.StatusGone, http.MethodPost, link, "action=acknowledge"); strings.Contains(ended.body, "DiskFull") {
		t.Error("the link of a resolved incident still shows it")
	}
	expectIncident(message.Firing)
}

func TestLinksWorkWithoutDatabase(t *testing.T) {
	t.Parallel()
	broker, err := natsserver.NewServer(&natsserver.Options{
		Host: "127.0.0.1", Port: natsserver.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), MaxPayload: 8 << 20, NoSigs: true,
	})
	requireNoError(t, err)
	broker.Start()
	t.Cleanup(broker.Shutdown)
	waitUntil(t, func() (bool, string) { return broker.ReadyForConnections(time.Second), "NATS is not ready" })
	edgePort, err := harness.FreePort()
	requireNoError(t, err)
	startProcess := func(port int, roles ...string) *app.Service {
		cfg := config.Default()
		cfg.DataDir, cfg.SecretKey, cfg.NATS.URL, cfg.NATS.MaxBytes = t.TempDir(), "shared", broker.ClientURL(), 1<<30
		cfg.Server.AdminKey, cfg.Server.PublicURL, cfg.Server.VerdictTimeout = harness.AdminKey, fmt.Sprint("http://127.0.0.1:", edgePort), waitTimeout
		cfg.Server.Port = port
		process, err := app.Start(t.Context(), cfg, app.Options{Roles: roles, Log: slog.New(slog.DiscardHandler)})
		requireNoError(t, err)
		t.Cleanup(process.Stop)
		return process
	}
	withSQL := startProcess(0, app.Admin, app.Record)
	withoutSQL := startProcess(edgePort, app.Edge, app.Parse, app.Match, app.Render, app.Send)
	s := &server{&harness.Tidings{URL: withoutSQL.URL, Client: api.NewClient(withSQL.URL, harness.AdminKey)}, t}
	mail, chat := startMockMail(t, mock.MailOptions{}), startMockProvider(t, *mock.Slack)
	s.applyCatalog(ackCatalog, mail.Config(), chat.Config())
	s.applyCatalog(`
sources: [{name: shop, api_key: shop}]
rules: [{source_name: shop, event: "*", contact: wei, category: news, template_name: news, channels: [mail]}]`)
	withSQL.Stop()

	s.postAccepted("shop", "{}")
	expectStatus(t, http.StatusOK, http.MethodPost, unsubscribeURLPattern.FindString(waitForMails(t, mail, 1)[0].Text), "List-Unsubscribe=One-Click")
	s.expectSilenced("{}")

	s.postAccepted("prometheus", buildAlertGroup("firing", "db-1"))
	link := ackURLPattern.FindString(waitForMails(t, mail, 2)[1].Text)
	assertContains(t, expectStatus(t, http.StatusOK, http.MethodPost, link, "action=acknowledge").body, "Acknowledged by wei", "DiskFull")
	assertContains(t, expectStatus(t, http.StatusOK, http.MethodPost, link, "action=silence").body, "Silenced for 1h by wei")
}
