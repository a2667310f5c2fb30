package acceptance

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/internal/testing/harness"
)

// quietPeriod is two of the timelines' group intervals. A slow machine can make a test miss an extra notification in it, but not fail.
const quietPeriod = 2 * time.Second

// timeline is a sequence of requests, which Alertmanager and Tidings each get at their own pace.
// After its first notification a group changes by one alert per step, so the notifications do not depend on timing.
type timeline struct {
	name           string
	repeatInterval string // 1h if empty
	omitsResolved  bool
	steps          []timelineStep
}

// timelineStep is an action and the number of notifications to wait for. With 0, the step waits for quietPeriod.
type timelineStep struct {
	run               func(*timelineRun)
	notificationCount int
}

// An alert is written as "alertname instance cluster summary", of which the last two are optional.
var timelines = []timeline{
	{name: "grouping", steps: []timelineStep{
		{fireAlerts("Disk 1 eu", "Disk 2 us", "Load 1 eu"), 2},
		{fireAlerts("Disk 3 eu"), 1},
		{fireAlerts("Disk 1 eu", "Disk 3 eu changed"), 0},
		{resolveAlerts("Disk 1 eu"), 1},
		{resolveAlerts("Disk 2 us"), 1},
		{resolveAlerts("Disk 3 eu changed"), 1},
		{resolveAlerts("Disk 3 eu changed"), 0},
		{fireAlerts("Disk 1 eu"), 1},
	}},
	{name: "repeats", repeatInterval: "2s", steps: []timelineStep{{fireAlerts("Disk 1", "Disk 2"), 3}}},
	{name: "expiry", steps: []timelineStep{
		{fireAlerts("Disk 1"), 1},
		{postAlertsEndingIn(time.Second, "Disk 1"), 1},
		{resolveAlerts("Load 1"), 0},
	}},
	{name: "refiring", steps: []timelineStep{
		{fireAlerts("Disk 1", "Disk 2"), 1},
		{resolveAlerts("Disk 1"), 1},
		{fireAlerts("Disk 1"), 1},
	}},
	{name: "omitted-recovery", omitsResolved: true, steps: []timelineStep{
		{fireAlerts("Disk 1", "Disk 2"), 1},
		{resolveAlerts("Disk 1"), 0},
		{fireAlerts("Disk 3"), 1},
		{resolveAlerts("Disk 2", "Disk 3"), 0},
	}},
	{name: "silence-expires", steps: []timelineStep{
		{addSilence(`{"name":"instance","value":"1|3","isRegex":true}`), 0},
		{fireAlerts("Disk 1", "Disk 2", "Disk 13"), 1},
		{expireSilence, 1},
	}},
	{name: "silenced-throughout", steps: []timelineStep{
		{addSilence(`{"name":"cluster","value":"eu","isRegex":false,"isEqual":false}`), 0},
		{fireAlerts("Disk 1", "Load 1 eu"), 1},
		{resolveAlerts("Disk 1"), 0},
		{expireSilence, 0},
	}},
	{name: "silenced-after-notification", steps: []timelineStep{
		{fireAlerts("Disk 1", "Disk 2"), 1},
		{addSilence(`{"name":"instance","value":"1","isRegex":false}`), 0},
		{fireAlerts("Disk 3"), 1},
		{expireSilence, 1},
	}},
	{name: "inhibition", steps: []timelineStep{
		{fireAlerts("Outage 1 eu"), 1},
		{fireAlerts("Disk 1 eu", "Disk 2 us", "Load 1 eu"), 1},
		{resolveAlerts("Load 1 eu"), 0},
		{resolveAlerts("Outage 1 eu"), 2},
	}},
	{name: "silenced-inhibitor", steps: []timelineStep{
		{addSilence(`{"name":"alertname","value":"Outage","isRegex":false}`), 0},
		{fireAlerts("Outage 1"), 0},
		{fireAlerts("Disk 1", "Load 1 eu"), 1},
		{resolveAlerts("Outage 1"), 1},
	}},
	{name: "mutual-inhibition", steps: []timelineStep{
		{fireAlerts("Outage 1 eu"), 1},
		{fireAlerts("Outage 2 eu"), 1},
	}},
}

// timelineRun is one timeline against one server.
type timelineRun struct {
	t                     *testing.T
	name                  string
	url, alertKey, apiKey string
	notifications         chan string
	silenceID             string
}

func (r *timelineRun) call(method, path, key, body string) httpResponse {
	response := sendRequest(r.t.Context(), method, r.url+"/api/v2"+path, key, body, "Content-Type", "application/json")
	if response.status != http.StatusOK {
		r.t.Errorf("%s: %s %s%s returned %d %s", r.name, method, r.url, path, response.status, response.body)
	}
	return response
}

func (r *timelineRun) postAlerts(endsAt time.Time, descriptions []string) {
	var alerts []map[string]any
	for _, description := range descriptions {
		words := append(strings.Fields(description), "", "")
		alerts = append(alerts, map[string]any{
			"labels":      map[string]string{"timeline": r.name, "alertname": words[0], "instance": words[1], "cluster": words[2]},
			"annotations": map[string]string{"summary": cmp.Or(words[3], "original")}, "endsAt": endsAt,
		})
	}
	r.call(http.MethodPost, "/alerts", r.alertKey, encodeJSON(alerts))
}

func fireAlerts(alerts ...string) func(*timelineRun) {
	return func(r *timelineRun) { r.postAlerts(time.Time{}, alerts) }
}

func resolveAlerts(alerts ...string) func(*timelineRun) { return postAlertsEndingIn(0, alerts...) }

func postAlertsEndingIn(lifetime time.Duration, alerts ...string) func(*timelineRun) {
	return func(r *timelineRun) { r.postAlerts(time.Now().Add(lifetime), alerts) }
}

func addSilence(matcher string) func(*timelineRun) {
	return func(r *timelineRun) {
		body := fmt.Sprintf(`{"matchers":[{"name":"timeline","value":%q,"isRegex":false},%s],"startsAt":%s,"endsAt":%s,"createdBy":"test","comment":"test"}`,
			r.name, matcher, encodeJSON(time.Now()), encodeJSON(time.Now().Add(time.Hour)))
		r.silenceID = r.call(http.MethodPost, "/silences", r.apiKey, body).jsonField("silenceID")
	}
}

func expireSilence(r *timelineRun) { r.call(http.MethodDelete, "/silence/"+r.silenceID, r.apiKey, "") }

// recordTranscript runs the steps, and returns the notifications that followed each.
func (r *timelineRun) recordTranscript(steps []timelineStep) string {
	var lines []string
	for i, step := range steps {
		step.run(r)
		timeout := time.After(waitTimeout / 3)
		if step.notificationCount == 0 {
			timeout = time.After(quietPeriod)
		}
		var received []string
		for isWaiting := true; isWaiting; {
			select {
			case notification := <-r.notifications:
				received = append(received, notification)
				isWaiting = len(received) != step.notificationCount
			case <-timeout:
				isWaiting = false
			}
		}
		slices.Sort(received) // groups are independent
		lines = append(append(lines, fmt.Sprintf("step %d:", i)), received...)
		if len(received) != step.notificationCount {
			r.t.Errorf("%s: step %d gave %d notifications from %s, expected %d", r.name, i, len(received), r.url, step.notificationCount)
			break
		}
	}
	return strings.Join(lines, "\n")
}

// summarizeNotification returns the fields of Alertmanager's webhook that do not depend on time or on the server.
func summarizeNotification(webhook gjson.Result) string {
	format := func(value gjson.Result, paths string) string {
		text, _ := json.Marshal(value.Get(paths).Value(), json.Deterministic(true))
		return string(text)
	}
	var alerts []string
	for _, alert := range webhook.Get("alerts").Array() {
		alerts = append(alerts, "\n    "+format(alert, "[status,fingerprint,labels,annotations]"))
	}
	slices.Sort(alerts)
	return "  " + format(webhook, "[status,groupLabels,commonLabels,commonAnnotations]") + strings.Join(alerts, "")
}

// startTimelineSink returns a webhook URL, and the notifications that it receives by timeline.
func startTimelineSink(t *testing.T) (url string, notifications map[string]chan string) {
	notifications = map[string]chan string{}
	for _, timeline := range timelines {
		notifications[timeline.name] = make(chan string, 1000)
	}
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		webhook := gjson.ParseBytes(body)
		if content := webhook.Get("content"); content.Exists() { // Tidings wraps the rendered template
			webhook = gjson.Parse(content.Str)
		}
		select {
		case notifications[webhook.Get("commonLabels.timeline").Str] <- summarizeNotification(webhook):
		default:
			t.Errorf("unexpected notification %s", body)
		}
	}))
	t.Cleanup(sink.Close)
	return sink.URL, notifications
}

func startAlertmanagerForTimelines(t *testing.T, sinkURL string) (url string) {
	settings := `
inhibit_rules: [{source_matchers: [alertname=Outage], target_matchers: ['timeline=~".+"'], equal: [timeline, cluster]}]
receivers:
  - {name: sends-resolved-true, webhook_configs: [{url: "` + sinkURL + `", send_resolved: true}]}
  - {name: sends-resolved-false, webhook_configs: [{url: "` + sinkURL + `", send_resolved: false}]}
route:
  receiver: sends-resolved-true
  group_by: [alertname]
  group_wait: 1s
  group_interval: 1s
  routes:`
	for _, timeline := range timelines {
		settings += fmt.Sprintf("\n    - {matchers: [timeline=%s], repeat_interval: %s, receiver: sends-resolved-%t}",
			timeline.name, cmp.Or(timeline.repeatInterval, "1h"), !timeline.omitsResolved)
	}
	directory, address := t.TempDir(), reserveAddress(t)
	settingsPath := filepath.Join(directory, "alertmanager.yml")
	requireNoError(t, os.WriteFile(settingsPath, []byte(settings), 0o600))
	channeltest.RunProgram(t, []string{address}, "prometheus-alertmanager",
		"--web.listen-address="+address, "--cluster.listen-address=", "--storage.path="+directory, "--config.file="+settingsPath)
	return "http://" + address
}

func (s *server) applyTimelineCatalog(sinkURL string) {
	catalog := `
sources: [{name: prometheus, api_key: prometheus, preset: alertmanager, split: alerts}]
channels: [{name: sink, type: webhook, config: {url: %s}}]
templates:
  - name: webhook
    content: '{{toJson (dict "status" .Status "alerts" .Alerts "groupLabels" .GroupLabels "commonLabels" .CommonLabels "commonAnnotations" .CommonAnnotations)}}'
rules:`
	for _, timeline := range timelines {
		catalog += fmt.Sprintf(`
  - {name: %[1]s, source_name: prometheus, event: "*", conditions: [{field: labels.timeline, op: eq, value: %[1]s}], template_name: webhook, channels: [sink],
     incident: {group_by: [labels.alertname], group_wait: 1s, group_interval: 1s, repeat_interval: %s, send_resolved: %t,
       inhibited_by: [{conditions: [{field: labels.alertname, op: eq, value: Outage}], equal: [labels.timeline, labels.cluster]}]}}`,
			timeline.name, cmp.Or(timeline.repeatInterval, "1h"), !timeline.omitsResolved)
	}
	s.applyCatalog(catalog, sinkURL)
}

func TestTimelinesGiveTheSameNotificationsAsAlertmanager(t *testing.T) {
	s := startServer(t)
	expectedSinkURL, expectedNotifications := startTimelineSink(t)
	actualSinkURL, actualNotifications := startTimelineSink(t)
	alertmanagerURL := startAlertmanagerForTimelines(t, expectedSinkURL)
	s.applyTimelineCatalog(actualSinkURL)
	t.Logf("Alertmanager is %s, and Tidings is %s", alertmanagerURL, s.URL)

	// Goroutines, because parallel subtests would be limited to the number of cores, and these mostly wait.
	var runs sync.WaitGroup
	expected, actual := make([]string, len(timelines)), make([]string, len(timelines))
	for i, timeline := range timelines {
		name := timeline.name
		alertmanager := &timelineRun{t: t, name: name, url: alertmanagerURL, notifications: expectedNotifications[name]}
		tidings := &timelineRun{t: t, name: name, url: s.URL, alertKey: "prometheus", apiKey: harness.AdminKey, notifications: actualNotifications[name]}
		runs.Go(func() { expected[i] = alertmanager.recordTranscript(timeline.steps) })
		runs.Go(func() { actual[i] = tidings.recordTranscript(timeline.steps) })
	}
	runs.Wait()
	for i, timeline := range timelines {
		if actual[i] != expected[i] {
			t.Errorf("%s: Alertmanager sent\n%s\nand Tidings sent\n%s", timeline.name, expected[i], actual[i])
		}
	}
}
