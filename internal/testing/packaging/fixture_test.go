package packaging

import (
	"archive/zip"
	"errors"
	"flag"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/embedded"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/app"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/apptest"
)

var update = flag.Bool("update", false, "write "+currentFixture+" with the current code")

// currentFixture gets a new name when a format changes after a release, and the old file stays.
const currentFixture = "testdata/format-4.zip"

// A fixture must behave the same at any age, so each deadline either never expires or has expired when it is written.
const (
	unlimitedDuration = "36500d"
	shortDelay        = 10 * time.Second
)

func buildFixtureCatalog(hook *receiver) object {
	channel := func(name, path string) object {
		return object{"name": name, "type": "webhook", "config": hook.config(path), "max_age": unlimitedDuration}
	}
	rule := func(event, channel string) object {
		return object{"source_name": "app", "event": event, "template_name": "plain", "channels": []string{channel}}
	}
	withField := func(o object, field string, value any) object {
		o[field] = value
		return o
	}
	return object{
		"sources": []object{{"name": "app", "api_key": sourceKey}},
		"templates": []object{
			{"name": "plain", "title": "Note", "content": "{{.text}}"},
			{"name": "summary", "title": "Notes", "content": "{{.Count}} held"},
		},
		"channels": []object{
			channel("hook", "/"),
			withField(channel("paced", "/"), "rate_limit", "3/"+unlimitedDuration),
			withField(withField(channel("down", "/down"), "ordered", true), "backoff", []string{shortDelay.String()}),
		},
		"rules": []object{
			rule("plain", "hook"), rule("paced", "paced"), rule("down", "down"),
			withField(rule("digest", "hook"), "digest", object{"window": shortDelay.String(), "template_name": "summary"}),
			withField(rule("dedupe", "hook"), "dedupe", object{"key": "{{.text}}", "window": "1h"}),
			withField(rule("cap", "hook"), "caps", []object{{"limit": 1, "per": "1h"}}),
		},
		"silences": []object{{"name": "opt-out", "conditions": []object{{"field": "text", "op": "eq", "value": "silenced"}}}},
	}
}

// writeFixture archives the data directory of a server that stopped with every kind of pending work.
func writeFixture(t *testing.T, path string) {
	hook, s := newReceiver(t), apptest.Start(t)
	must(s.Client.Apply(t.Context(), buildFixtureCatalog(hook), api.ApplyOptions{}))
	post := func(name, text string, headers ...string) {
		response := s.Notify(sourceKey, buildEventBody(name, text), append(headers, "Prefer", "respond-async")...)
		if response.Status != http.StatusAccepted {
			t.Fatalf("%s got %d %s", text, response.Status, response.Body)
		}
	}
	postKeyedEvents := func() {
		post("dedupe", "deduped")
		post("cap", "capped")
		post("plain", "idempotent", "Idempotency-Key", "once")
	}
	post("plain", "delivered")
	post("other", "unmatched")
	post("paced", "paced")
	postKeyedEvents()
	s.WaitForRecords(5, api.Filter{}, message.Success)
	writePeople(t, s)

	startedAt := time.Now()
	post("down", "retrying")
	post("down", "queued")
	post("digest", "held 1")
	post("digest", "held 2")
	s.WaitForRecords(1, api.Filter{}, message.Retrying)
	s.WaitForRecords(3, api.Filter{}, message.Pending)
	due := time.Now().Add(shortDelay)

	// Each run omits one more stage, so its event stays in that stage's stream. The journal entries of these runs are not recorded.
	stages := []string{app.Edge, app.Parse, app.Match, app.Render, app.Send}
	for last := len(stages) - 1; last > 0; last-- {
		s.Stop()
		if stages[last] == app.Render && time.Since(startedAt) >= shortDelay {
			t.Fatal("the digest or the retry became due before the fixture was complete: retry under less load")
		}
		s.Service = startRoles(t, s.Config, stages[:last]...)
		post("plain", "waiting for "+stages[last])
	}
	// Match uses the event's timestamp, so these hit their dedupe keys and counters whenever they are processed.
	postKeyedEvents()
	post("plain", "silenced")
	s.Stop()

	removeClaimTTLs(t, filepath.Join(s.Config.DataDir, "nats"))
	time.Sleep(time.Until(due))
	requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	file := must(os.Create(path))
	archive := zip.NewWriter(file)
	requireNoError(t, errors.Join(archive.AddFS(os.DirFS(s.Config.DataDir)), archive.Close(), file.Close()))
}

// removeClaimTTLs rewrites each dedupe key and counter without its TTL, which a rule cannot set above one year.
func removeClaimTTLs(t *testing.T, dir string) {
	server := must(embedded.Start(embedded.Options{Dir: dir}))
	defer server.Stop()
	nc := must(server.Connect())
	defer nc.Close()
	conn := must(bus.NewConn(nc, 1, slog.Default()))
	defer conn.Close()
	claims := &bus.FrameStream[*kv.Record]{Stream: must(conn.CreateLogStream(t.Context(), "claims")), NewItem: func() *kv.Record { return new(kv.Record) }}
	for frame, err := range claims.ReadFrames(t.Context(), 1, bus.MaxBatch) {
		requireNoError(t, err)
		for _, record := range frame.Items {
			record.ExpiresAt = kv.NoExpiry
		}
		requireNoError(t, claims.PublishItems(t.Context(), "", frame.Items))
	}
}
