package acceptance

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
)

func TestScheduledDeliveriesSurviveCrash(t *testing.T) {
	s := startServer(t)
	phone := startMockProvider(t, *mock.Webhook)
	now := time.Now().UTC()
	s.applyCatalog(`
sources: [{name: mon, api_key: mon}, {name: ci, api_key: ci, split: deploys, default_event: deploy}]
templates:
  - {name: alarm, content: "{{.host}} is {{.state}}"}
  - {name: summary, content: "{{.Count}} deploys:{{range .Events}} {{.host}}{{end}}"}
channels: [{name: phone, type: webhook, ordered: true, config: %s}]
rules:
  - source_name: mon
    event: alarm
    template_name: alarm
    channels: [phone]
    dedupe: {key: "{{.host}}", window: 30m, state: "{{.state}}"}
    quiet_hours: {from: %s, to: %s}
    bypass: [{field: state, op: in, value: [critical, up]}]
  - source_name: ci
    event: deploy
    template_name: alarm
    channels: [phone]
    digest: {key: all, window: 4s, template_name: summary}
`, phone.Config(), now.Add(-time.Hour).Format("15:04"), now.Add(time.Hour).Format("15:04"))
	buildAlert := func(host, state string) string {
		return fmt.Sprintf(`{"event":"alarm","host":%q,"state":%q}`, host, state)
	}

	supersededID, scheduledID := s.postAccepted("mon", buildAlert("db-1", "slow")), s.postAccepted("mon", buildAlert("db-2", "slow"))
	s.postAccepted("ci", `{"deploys":[{"host":"web-1"},{"host":"web-2"}]}`) // one body, so that both events are in the same digest window
	s.killAndRestart()
	if got := s.postEvent("mon", buildAlert("db-2", "slow")); got.jsonField("duplicate_of") != scheduledID {
		t.Errorf("the duplicate of a scheduled alert returned %s", got.body)
	}
	s.postAccepted("mon", buildAlert("db-3", "critical"))
	if got := s.postEvent("mon", buildAlert("db-1", "up")); got.jsonField("reason") != "alert not sent" {
		t.Errorf("the recovery of an alert that nobody received returned %s", got.body)
	}

	s.waitForRecords(1, api.Filter{EventID: supersededID}, message.Ignored)
	s.waitForRecords(2, api.Filter{Event: "deploy"}, message.Merged)
	s.waitForRecords(2, api.Filter{}, message.Success)
	assertContains(t, s.waitForRecords(1, api.Filter{EventID: scheduledID}, message.Pending)[0].ErrorMsg, "quiet hours")
	got, expected := slices.Sorted(slices.Values(phone.waitForTexts(2))), []string{"2 deploys: web-1 web-2", "db-3 is critical"}
	if !slices.Equal(slices.Compact(got), expected) { // a digest that was in flight at the crash may be delivered twice
		t.Errorf("the webhook received %q, expected %q", got, expected)
	}
}

func TestDelaysSurviveCrash(t *testing.T) {
	s := startServer(t)
	phone := startMockProvider(t, *mock.Webhook)
	s.applyCatalog(`
sources: [{name: shop, api_key: shop}]
templates: [{name: reminder, content: "cart {{.cart}}"}]
channels: [{name: phone, type: webhook, config: %s}]
rules:
  - source_name: shop
    event: cart.left
    template_name: reminder
    channels: [phone]
    delay: {key: "{{.cart}}", until: "{{now | dateModify .delay}}", cancel_events: [cart.paid]}
`, phone.Config())
	buildEvent := func(name, cart, delay string) string {
		return fmt.Sprintf(`{"event":%q,"cart":%q,"delay":%q}`, name, cart, delay)
	}
	cancelDelay := func(cart string) {
		t.Helper()
		if got := s.postEvent("shop", buildEvent("cart.paid", cart, "")); got.jsonField("reason") != "delay cancelled" {
			t.Errorf("the cancel event of cart %s returned %s", cart, got.body)
		}
	}

	s.postAccepted("shop", buildEvent("cart.left", "a", "366d"))
	cancelDelay("a")
	waitingID := s.postAccepted("shop", buildEvent("cart.left", "b", "366d"))
	s.postAccepted("shop", buildEvent("cart.left", "c", "1s"))
	s.killAndRestart()
	if got := s.postEvent("shop", buildEvent("cart.left", "b", "1s")); got.jsonField("duplicate_of") != waitingID {
		t.Errorf("the repeat of a waiting key returned %s", got.body)
	}
	cancelDelay("b")
	s.postAccepted("shop", buildEvent("cart.left", "a", "1s"))

	for _, record := range s.waitForRecords(2, api.Filter{Event: "cart.left"}, message.Ignored) {
		assertContains(t, record.ErrorMsg, "cancelled by event")
	}
	s.waitForRecords(2, api.Filter{Event: "cart.paid"}, message.Filtered)
	s.waitForRecords(2, api.Filter{}, message.Success)
	got, expected := slices.Sorted(slices.Values(phone.waitForTexts(2))), []string{"cart a", "cart c"}
	if !slices.Equal(slices.Compact(got), expected) { // a message that was in flight at the crash may be delivered twice
		t.Errorf("the webhook received %q, expected %q", got, expected)
	}
}

func TestBacklogIsMergedCompletelyAndInOrder(t *testing.T) {
	// A backlog is merged only while it exceeds two minutes of the rate limit, so the window cannot be much shorter than a real one.
	const alerts, window = 1000, 20 * time.Second
	s := startServer(t)
	robot := startRateLimitedRobot(t, window)
	s.applyCatalog(`
sources: [{name: mon, api_key: mon, split: alerts}]
templates: [{name: alert, content: "Disk full on db{{.n}} now"}]
channels: [{name: ops, type: dingtalk, rate_limit: 20/20s, config: %s}]
rules: [{source_name: mon, event: "*", template_name: alert, channels: [ops]}]
`, robot.Config())
	var group []any
	var expected []string
	for n := range alerts {
		group, expected = append(group, map[string]int{"n": n}), append(expected, fmt.Sprintf("Disk full on db%d now", n))
	}
	s.postAccepted("mon", encodeJSON(map[string]any{"alerts": group}))

	s.waitForRecords(alerts, api.Filter{}, message.Success, message.Merged)
	texts := robot.waitForTexts(1)
	if got := regexp.MustCompile(`Disk full on db\d+ now`).FindAllString(strings.Join(texts, "\n"), -1); !slices.Equal(got, expected) {
		t.Errorf("the robot received %d alerts in %d messages: %q", len(got), len(texts), got)
	}
	var mergeReasons []string
	for _, record := range s.waitForRecords(len(texts), api.Filter{}, message.Success) {
		mergeReasons = append(mergeReasons, "merged into "+record.ID)
	}
	for _, record := range s.waitForRecords(alerts-len(texts), api.Filter{}, message.Merged) {
		if !slices.Contains(mergeReasons, record.ErrorMsg) {
			t.Fatalf("a merged record has the reason %q, which refers to no sent record", record.ErrorMsg)
		}
	}
}
