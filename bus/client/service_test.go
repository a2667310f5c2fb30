package client_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/bus/client"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/apptest"
)

func TestEventFansOutToSubscribers(t *testing.T) {
	const key = "a-secret-for-this-test"
	s := apptest.Start(t)
	s.Create(catalog.Sources, `{"name":"shop","api_key":"`+key+`"}`)
	s.Create(catalog.Templates, `{"name":"order","content":"Order {{.id}}"}`)
	for _, name := range []string{"billing", "search", "mail"} {
		s.Create(catalog.Channels, `{"name":"`+name+`","type":"nats","config":{"password":"`+key+`"}}`)
	}
	s.Create(catalog.Rules, `{"source_name":"shop","event":"*","template_name":"order","channels":["billing","search","mail"]}`)
	connectAs := func(name string) *client.Client {
		conn, err := nats.Connect(s.NATSURL, nats.UserInfo(name, key), nats.Timeout(bustest.Timeout))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(conn.Close)
		return client.New(conn)
	}
	startSubscriber := func(name string, events ...string) {
		//nolint:errcheck // a failure shows in the records
		go connectAs(name).Handle(t.Context(), name, func(_ context.Context, m client.Message) error {
			if name == "mail" && m.ResendCount == 0 {
				panic("handler failure")
			}
			return nil
		}, events...)
	}

	receipt, err := connectAs("shop").Notify(t.Context(), client.Event{Source: "shop", Name: "order.paid", Data: `{"id":7}`})
	if err != nil || !receipt.Accepted {
		t.Fatalf("got %+v, %v", receipt, err)
	}
	s.WaitForRecords(3, api.Filter{}, message.Pending)
	startSubscriber("billing")
	startSubscriber("search", "product.*")
	startSubscriber("mail")
	if record := s.WaitForRecords(1, api.Filter{}, message.Success)[0]; record.Channel != "billing" || record.RetryCount != 0 {
		t.Errorf("the successful record is %+v", record)
	}
	if record := s.WaitForRecords(1, api.Filter{}, message.Ignored)[0]; record.Channel != "search" {
		t.Errorf("the ignored record is %+v", record)
	}
	path := "/api/v1/message-logs/" + s.WaitForRecords(1, api.Filter{}, message.Failed)[0].ID
	if detail := s.Request(http.MethodGet, path, apptest.AdminKey, "").Body; !strings.Contains(detail, "handler failure") || !strings.Contains(detail, "service_test.go") {
		t.Errorf("the failed record lacks the panic or its stack: %s", detail)
	}
	s.Request(http.MethodPost, path+"/resend", apptest.AdminKey, "")
	s.WaitForRecords(2, api.Filter{}, message.Success)
}
