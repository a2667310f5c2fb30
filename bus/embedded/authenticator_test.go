package embedded_test

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/bus/embedded"
	"github.com/tidings/tidings/channels"
	natschannel "github.com/tidings/tidings/channels/nats"
	"github.com/tidings/tidings/internal/app"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/platform/secret"
)

const timeout = 30 * time.Second

func newSource(id int64, name, key string) *catalog.Source {
	return &catalog.Source{ID: id, Name: name, KeyHash: secret.HashKey(key), Status: catalog.Enabled}
}

func newChannel(id int64, name string, password any) *catalog.Channel {
	return &catalog.Channel{
		ID: id, Name: name, Type: "nats", Config: map[string]any{"password": password}, Status: catalog.Enabled,
	}
}

// newSnapshot has the sources shop and bank, and the channels billing and audit. The secret of each is its name followed by -key.
func newSnapshot() *snapshot.Snapshot {
	return must(snapshot.New(snapshot.Env{Types: channels.Types{natschannel.Type(nil)}}).With(1, []catalog.Object{
		newSource(1, "shop", "shop-key"), newSource(2, "bank", "bank-key"),
		newChannel(1, "billing", "billing-key"), newChannel(2, "audit", "audit-key"), newChannel(3, "open", nil),
	}, nil))
}

func startServerWithPrincipals(t *testing.T, log *slog.Logger) (*embedded.Server, *nats.Conn) {
	server, internalConn := startServer(t, embedded.Options{Dir: t.TempDir(), Port: embedded.AnyPort, Log: log})
	server.SetCredentials(app.NewCredentialLookup(newSnapshot))
	return server, internalConn
}

func connectAs(t *testing.T, url, name string) *nats.Conn {
	t.Helper()
	ignoreErrors := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	nc := must(nats.Connect(url, nats.UserInfo(name, name+"-key"), nats.NoReconnect(), nats.Timeout(timeout), ignoreErrors))
	t.Cleanup(nc.Close)
	return nc
}

func TestInvalidCredentialsAreRejected(t *testing.T) {
	var log bytes.Buffer
	server, _ := startServerWithPrincipals(t, slog.New(slog.NewTextHandler(&log, nil)))
	for name, credentials := range map[string]nats.Option{
		"anonymous":                  nats.Name("anonymous"),
		"a wrong key":                nats.UserInfo("shop", "CANARY"),
		"another source's key":       nats.UserInfo("shop", "bank-key"),
		"the key's hash":             nats.UserInfo("shop", secret.HashKey("shop-key")),
		"a token":                    nats.Token("CANARY"),
		"the built-in source":        nats.UserInfo("tidings", "CANARY"),
		"a channel with no password": nats.UserInfo("open", "<nil>"),
	} {
		if _, err := nats.Connect(server.URL(), credentials, nats.Timeout(timeout)); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("%s: got %v, expected an authorization violation", name, err)
		}
	}
	server.Stop()
	if strings.Contains(log.String(), "CANARY") || strings.Contains(log.String(), "-key") {
		t.Errorf("the log contains a credential: %s", &log)
	}
}

func TestRevokedPrincipalsAreDisconnected(t *testing.T) {
	server, _ := startServerWithPrincipals(t, nil)
	disabledSource, disabledChannel := newSource(1, "shop", "shop-key"), newChannel(1, "billing", "billing-key")
	disabledSource.Status, disabledChannel.Status = catalog.Disabled, catalog.Disabled
	unaffectedConns := []*nats.Conn{connectAs(t, server.URL(), "bank"), connectAs(t, server.URL(), "audit")}
	for _, c := range []struct {
		principal, change string
		put               []catalog.Object
		removed           []catalog.Key
	}{
		{"shop", "rotated", []catalog.Object{newSource(1, "shop", "new")}, nil},
		{"shop", "renamed", []catalog.Object{newSource(1, "store", "shop-key")}, nil},
		{"shop", "disabled", []catalog.Object{disabledSource}, nil},
		{"shop", "deleted", nil, []catalog.Key{{Kind: catalog.Sources, ID: 1}}},
		{"billing", "rotated", []catalog.Object{newChannel(1, "billing", "new")}, nil},
		{"billing", "disabled", []catalog.Object{disabledChannel}, nil},
		{"billing", "deleted", nil, []catalog.Key{{Kind: catalog.Channels, ID: 1}}},
	} {
		server.SetCredentials(app.NewCredentialLookup(newSnapshot))
		closed := connectAs(t, server.URL(), c.principal).StatusChanged(nats.CLOSED)
		changed := must(newSnapshot().With(2, c.put, c.removed))
		server.SetCredentials(app.NewCredentialLookup(func() *snapshot.Snapshot { return changed }))
		select {
		case <-closed:
		case <-time.After(timeout):
			t.Fatalf("%s was %s, and stayed connected", c.principal, c.change)
		}
		if _, err := nats.Connect(server.URL(), nats.UserInfo(c.principal, c.principal+"-key")); err == nil {
			t.Errorf("%s was %s, and could reconnect", c.principal, c.change)
		}
	}
	for _, nc := range unaffectedConns {
		flushConns(t, nc)
	}
}

func TestPrincipalsAreIsolated(t *testing.T) {
	server, internalConn := startServerWithPrincipals(t, nil)
	checkIsolation(t, server.URL(), internalConn, "bank", "audit")
}

// flushConns returns once the server has routed the messages of all conns, and each has received its own.
func flushConns(t *testing.T, conns ...*nats.Conn) {
	t.Helper()
	for _, nc := range append(conns, conns...) {
		if err := nc.Flush(); err != nil {
			t.Fatal(err)
		}
	}
}

// checkIsolation verifies that the publisher shop and the subscriber billing can use their own subjects, and no otherPrincipals.
func checkIsolation(t *testing.T, url string, internalConn *nats.Conn, otherPrincipals ...string) {
	const kvSubject = "$KV.state.key"
	kv := must(must(jetstream.New(internalConn)).CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "state"}))
	must(kv.PutString(t.Context(), "key", "unchanged"))

	var conns []*nats.Conn
	var foreignSubs []*nats.Subscription
	for _, name := range append(otherPrincipals, "shop", "billing") {
		conn := connectAs(t, url, name)
		conns = append(conns, conn)
		if name != "shop" && name != "billing" {
			for _, subject := range []string{">", "_INBOX.>", "_R_.>", "tidings.in.shop.>", "tidings.out.billing"} {
				foreignSubs = append(foreignSubs, must(conn.SubscribeSync(subject)))
			}
		}
	}
	shop, billing := conns[len(conns)-2], conns[len(conns)-1]
	if _, err := internalConn.Request("tidings.out.billing", nil, timeout); !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("with no subscriber: %v, expected no responders", err)
	}
	ingestSub, inbox := must(internalConn.SubscribeSync("tidings.in.>")), must(billing.QueueSubscribeSync("tidings.out.billing", "workers"))
	replies, internalReplies := must(shop.SubscribeSync("_INBOX.shop")), must(internalConn.SubscribeSync("_INBOX.internal"))
	conns = append(conns, internalConn)
	flushConns(t, conns...)

	// Permitted requests succeed, even with a reply subject that exists in the internal account.
	for _, reply := range []string{"_INBOX.shop", kvSubject} {
		_ = shop.PublishRequest("tidings.in.shop.order.paid", reply, []byte("event"))
		_ = must(ingestSub.NextMsg(timeout)).Respond([]byte("response"))
	}
	if got := must(replies.NextMsg(timeout)); string(got.Data) != "response" {
		t.Errorf("shop received %q", got.Data)
	}
	_ = internalConn.PublishRequest("tidings.out.billing", "_INBOX.internal", []byte("message"))
	_ = billing.PublishRequest(must(inbox.NextMsg(timeout)).Reply, kvSubject, []byte("ok"))
	got := must(internalReplies.NextMsg(timeout))
	if string(got.Data) != "ok" || got.Reply == kvSubject {
		t.Errorf("the internal connection received %q with reply subject %q", got.Data, got.Reply)
	}
	_ = got.Respond([]byte("overwritten"))
	flushConns(t, conns...)

	wildcardSub := must(internalConn.SubscribeSync(">"))
	flushConns(t, internalConn)
	for _, nc := range []*nats.Conn{shop, billing} {
		for _, subject := range []string{
			"tidings.in.bank", "tidings.in.shopping", "tidings.in.*", "tidings.out.audit", "_tidings.raw", "_INBOX.internal",
			kvSubject, "$JS.API.STREAM.DELETE.KV_state", "$JS.API.DIRECT.GET.KV_state." + kvSubject,
		} {
			_ = nc.PublishMsg(&nats.Msg{Subject: subject, Reply: "_INBOX.shop", Header: nats.Header{"Nats-Trace-Dest": {kvSubject}}})
		}
	}
	_ = billing.Publish("tidings.in.shop", nil)
	// The server passes acknowledgement subjects between accounts unmapped, so it must reject them from clients.
	_ = shop.PublishRequest("tidings.in.shop", "$JS.ACK.TIDINGS_RAW.raw.1.1.1.1.0", nil)
	flushConns(t, conns...)
	for _, sub := range append(foreignSubs, wildcardSub) {
		if msg, err := sub.NextMsg(0); err == nil {
			t.Errorf("a message on %s crossed into another account, to a subscription on %s", msg.Subject, sub.Subject)
		}
	}
	if entry := must(kv.Get(t.Context(), "key")); string(entry.Value()) != "unchanged" || entry.Revision() != 1 {
		t.Errorf("the bucket holds %q at revision %d", entry.Value(), entry.Revision())
	}

	_, _ = inbox.Unsubscribe(), wildcardSub.Unsubscribe()
	flushConns(t, billing)
	if _, err := internalConn.Request("tidings.out.billing", nil, timeout); !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("after the subscriber unsubscribed: %v, expected no responders", err)
	}
}
