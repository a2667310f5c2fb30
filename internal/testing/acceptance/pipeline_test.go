package acceptance

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

func TestGitHubAndAlertmanagerPayloadsAreDeliveredToDingTalk(t *testing.T) {
	const pushFile, alertFile = "github/push.with-new-branch.json", "alertmanager/firing-target-down.json"
	push, alert := readPayloads(t, pushFile)[pushFile], readPayloads(t, alertFile)[alertFile]
	s := startServer(t)
	robot := startMockProvider(t, *mock.DingTalk) // it rejects an invalid signature
	s.applyCatalog(`
sources:
  - {name: github, api_key: github, preset: github, secret: hook-secret}
  - {name: alertmanager, api_key: alertmanager, preset: alertmanager}
channels: [{name: ops, type: dingtalk, config: %s}]
rules:
  - {source_name: github, event: push, template_name: "preset:github", channels: [ops]}
  - {source_name: alertmanager, event: firing, template_name: "preset:alertmanager", channels: [ops]}
`, robot.Config())

	if got := s.postEvent("github", push, "X-GitHub-Event", "push"); got.status != http.StatusUnauthorized {
		t.Errorf("an unsigned push returned %d %s", got.status, got.body)
	}
	mac := hmac.New(sha256.New, []byte("hook-secret"))
	mac.Write([]byte(push))
	s.postAccepted("github", push, "X-GitHub-Event", "push", "X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	s.postAccepted("alertmanager", alert)

	texts := robot.waitForTexts(2)
	assertContains(t, texts[0], gjson.Get(push, "repository.full_name").Str, gjson.Get(push, "commits.0.message").Str)
	assertContains(t, texts[1], gjson.Get(alert, "alerts.0.labels.alertname").Str)
	s.waitForRecords(2, api.Filter{}, message.Success)
}

func TestValidJSONIsLoggedUnchanged(t *testing.T) {
	bodies := readPayloads(t, "json-y/*.json")
	forEachDatabase(t, func(t *testing.T, s *server) {
		s.applyCatalog(`
sources: [{name: app, api_key: app}]
templates: [{name: echo, content: "got {{.Data}} in {{.Body}}"}]
channels: [{name: out, type: log}]
rules: [{source_name: app, event: "*", template_name: echo, channels: [out]}]
`)
		files := map[string]string{}
		for name, body := range bodies {
			files[s.postAccepted("app", body)] = name
		}
		for _, record := range s.waitForRecords(len(bodies), api.Filter{}, message.Success) {
			name := files[record.EventID]
			if record.Payload != bodies[name] || !strings.Contains(record.Content, strings.TrimSpace(bodies[name])) {
				t.Errorf("%s is %q, but the log has %q and the message %q", name, bodies[name], record.Payload, record.Content)
			}
		}
	})
}

// startRateLimitedRobot starts a mock DingTalk robot that accepts 20 messages per window, and fails the test if it rejects any.
func startRateLimitedRobot(t *testing.T, window time.Duration) mockProvider {
	provider := *mock.DingTalk
	provider.Rate = units.Rate{Count: 20, Per: window}
	robot := startMockProvider(t, provider)
	t.Cleanup(func() {
		for _, exchange := range robot.Exchanges() {
			if exchange.Response.DisplayedText == "" {
				t.Errorf("the robot rejected a message: %s", exchange.Response.Body)
			}
		}
	})
	return robot
}

func TestSharedTokenRateLimitSurvivesCrash(t *testing.T) {
	s := startServer(t)
	robot := startRateLimitedRobot(t, 3*time.Second)
	s.applyCatalog(`
sources: [{name: app, api_key: app}]
templates: [{name: plain, content: "{{.Event}} {{.n}}"}]
channels:
  - {name: a, type: dingtalk, rate_limit: 20/3s, config: %[1]s}
  - {name: b, type: dingtalk, rate_limit: 20/3s, config: %[1]s}
rules:
  - {source_name: app, event: a, template_name: plain, channels: [a]}
  - {source_name: app, event: b, template_name: plain, channels: [b]}
`, robot.Config())

	expected := map[byte][]string{}
	for n := range 45 {
		channel := "ab"[n%2]
		s.postAccepted("app", fmt.Sprintf(`{"event":"%c","n":%d}`, channel, n))
		expected[channel] = append(expected[channel], fmt.Sprintf("%c %d", channel, n))
	}
	robot.waitForTexts(20)
	s.killAndRestart()

	for _, record := range s.waitForRecords(45, api.Filter{}, message.Success) {
		if record.RetryCount != 0 {
			t.Errorf("rate limiting counted as a retry: %+v", record)
		}
	}
	got := map[byte][]string{}
	for _, text := range robot.waitForTexts(45) {
		got[text[0]] = append(got[text[0]], text)
	}
	for channel, texts := range got {
		// The message that was in flight at the crash may be delivered twice.
		if !slices.Equal(slices.Compact(texts), expected[channel]) {
			t.Errorf("channel %c received %q", channel, texts)
		}
	}
}
