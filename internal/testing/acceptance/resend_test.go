package acceptance

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus/client"
	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
)

// connectNATS connects to the embedded NATS server until the test ends.
func (s *server) connectNATS(user, password string) *client.Client {
	s.t.Helper()
	conn, err := nats.Connect(s.NATSURL, nats.UserInfo(user, password), nats.Timeout(waitTimeout))
	requireNoError(s.t, err)
	s.t.Cleanup(conn.Close)
	return client.New(conn)
}

func TestResendDeliversOnlyToFailedSubscriber(t *testing.T) {
	forEachDatabase(t, func(t *testing.T, s *server) {
		services := []string{"billing", "search", "mail", "audit", "cache", "crm"}
		var channels []any
		for _, name := range services {
			channels = append(channels, map[string]any{"name": name, "type": "nats", "config": map[string]any{"password": "password-of-" + name}})
		}
		s.applyCatalog(`
sources: [{name: accounts, api_key: accounts}]
templates: [{name: change, content: "User {{.user}} changed"}]
channels: %s
rules: [{source_name: accounts, event: user.changed, ref: "{{.user}}", template_name: change, channels: %s}]
`, channels, services)
		var mu sync.Mutex
		calls := map[string]int{}
		for _, name := range services {
			subscriber := s.connectNATS(name, "password-of-"+name)
			//nolint:errcheck // a failure appears in the log records
			go subscriber.Handle(t.Context(), name, func(_ context.Context, m client.Message) error {
				mu.Lock()
				defer mu.Unlock()
				if calls[name]++; name == "search" && m.ResendCount == 0 {
					panic("the index is read-only")
				}
				return nil
			})
		}

		receipt, err := s.connectNATS("accounts", "accounts").Notify(t.Context(), client.Event{Source: "accounts", Name: "user.changed", Data: `{"user":"u-7"}`})
		if err != nil || len(receipt.Channels) != len(services) {
			t.Fatalf("receipt %+v, %v", receipt, err)
		}
		change := api.Filter{Ref: "u-7"}
		s.waitForRecords(5, change, message.Success)
		failed, err := s.Client.GetRecord(t.Context(), s.waitForRecords(1, change, message.Failed)[0].ID)
		if err != nil || failed.Channel != "search" || len(failed.Attempts) != 3 {
			t.Fatalf("the failed record is %+v, %v", failed, err)
		}
		assertContains(t, failed.Attempts[2].Error, "the index is read-only", "resend_test.go")

		_, err = s.Client.Resend(t.Context(), failed.ID, "")
		requireNoError(t, err)
		s.waitForRecords(6, api.Filter{EventID: receipt.ID}, message.Success)
		mu.Lock()
		defer mu.Unlock()
		if expected := map[string]int{"billing": 1, "search": 4, "mail": 1, "audit": 1, "cache": 1, "crm": 1}; !maps.Equal(calls, expected) {
			t.Errorf("the services were called %v times, expected %v", calls, expected)
		}
	})
}

func TestBulkResendSucceedsAfterTokenIsFixed(t *testing.T) {
	forEachDatabase(t, func(t *testing.T, s *server) {
		robot := startMockProvider(t, *mock.DingTalk)
		mistyped := robot.Config()
		mistyped["webhook_url"] = robot.URL + "/robot/send?access_token=mistyped"
		s.applyCatalog(`
sources: [{name: app, api_key: app}]
templates: [{name: alert, content: "alert {{.n}}"}]
channels: [{name: ops, type: dingtalk, rate_limit: 100/1m, config: %s}]
rules: [{source_name: app, event: "*", template_name: alert, channels: [ops]}]
`, mistyped)
		var expected []string
		for n := range 15 {
			s.postAccepted("app", fmt.Sprintf(`{"n":%d}`, n))
			expected = append(expected, fmt.Sprint("alert ", n))
		}
		ops := api.Filter{Channel: "ops", Since: "2h"}
		failed := s.waitForRecords(15, ops, message.Failed)[0]
		assertContains(t, failed.ErrorMsg, "300001", "token is not exist")

		_, err := s.Client.Update(t.Context(), catalog.Channels, failed.ChannelID, map[string]any{
			"config": map[string]any{"webhook_url": robot.Config()["webhook_url"]},
		})
		requireNoError(t, err)
		if resent, err := s.Client.ResendAll(t.Context(), ops, "", false); err != nil || resent.Count != 15 {
			t.Fatalf("resent %+v, %v", resent, err)
		}
		s.waitForRecords(15, ops, message.Success)
		if got := robot.waitForTexts(15); !slices.Equal(got, expected) {
			t.Errorf("the robot received %q", got)
		}
	})
}

func TestConcurrentRequestsWithSameIdempotencyKeyAreDeliveredOnce(t *testing.T) {
	s := startServer(t)
	hook := startMockProvider(t, *mock.Webhook)
	s.applyCatalog(`
sources: [{name: shop, api_key: shop}]
templates: [{name: paid, content: paid}]
channels: [{name: erp, type: webhook, config: %s}]
rules: [{source_name: shop, event: "*", template_name: paid, channels: [erp]}]
`, hook.Config())
	responses := make([]httpResponse, 50)
	runConcurrently(len(responses), func(i int) { responses[i] = s.postEvent("shop", `{}`, "Idempotency-Key", "order-1042") })

	first := s.waitForRecords(1, api.Filter{}, message.Success)[0].EventID
	s.waitForRecords(49, api.Filter{}, message.Duplicate)
	for _, got := range responses {
		if got.jsonField("id") != first && got.jsonField("duplicate_of") != first {
			t.Errorf("%d %s does not name the event that was delivered, %s", got.status, got.body, first)
		}
	}
	if n := len(hook.Exchanges()); n != 1 {
		t.Errorf("the receiver got %d requests", n)
	}
}

func TestFailureEventsDoNotLoop(t *testing.T) {
	s := startServer(t)
	gone := *mock.Webhook
	gone.Handle = func(*mock.Request) mock.Response { return gone.Rejected }
	hook := startMockProvider(t, gone)
	s.applyCatalog(`
sources: [{name: app, api_key: app}]
templates:
  - {name: plain, content: hello}
  - {name: failure, content: "{{.channel}} failed: {{.error}}"}
channels:
  - {name: a, type: webhook, fallback: b, config: %[1]s}
  - {name: b, type: webhook, fallback: a, config: %[1]s}
  - {name: pager, type: log}
rules:
  - {source_name: app, event: "*", template_name: plain, channels: [a]}
  - {source_name: tidings, event: delivery.failed, template_name: failure, channels: [a, pager]}
`, hook.Config())
	s.postAccepted("app", `{}`)

	// The event fails on channel a and on its fallback. Each failure emits a failure event, which also fails on both.
	s.waitForRecords(6, api.Filter{}, message.Failed)
	var paged []string
	for _, record := range s.waitForRecords(2, api.Filter{Channel: "pager"}, message.Success) {
		paged = append(paged, record.Content)
	}
	assertContains(t, strings.Join(paged, "\n"), "a failed: ", "b failed: ", "this endpoint was removed")

	// A graceful shutdown drains the pipeline, so a loop would produce more records by then.
	requireNoError(t, s.Stop())
	requireNoError(t, s.Restart(t.Context()))
	if s.waitForRecords(8, api.Filter{}); len(hook.Exchanges()) != 6 {
		t.Errorf("the receiver got %d requests, expected 6", len(hook.Exchanges()))
	}
}
