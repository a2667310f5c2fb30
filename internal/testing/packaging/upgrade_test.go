package packaging

import (
	"archive/zip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/app"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/apptest"
)

// TestUpgradePreservesAndDeliversStoredData opens every data directory that writeFixture has produced.
func TestUpgradePreservesAndDeliversStoredData(t *testing.T) {
	if *update {
		writeFixture(t, currentFixture)
	}
	fixtures := must(filepath.Glob("testdata/*.zip"))
	if !slices.Contains(fixtures, filepath.FromSlash(currentFixture)) {
		t.Fatalf("%s is missing: run this test with -update", currentFixture)
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			hook := newReceiver(t)
			s := openFixture(t, fixture, hook)
			checkRecords(t, s)
			checkDeliveries(t, hook.received())
			checkRateLimitState(t, s)
			if filepath.Base(fixture) >= "format-3.zip" {
				checkPeople(t, s)
			}
			if response := s.Notify(sourceKey, buildEventBody("plain", "today")); response.JSON["accepted"] != true {
				t.Errorf("a new event got %d %s", response.Status, response.Body)
			}
			if output := s.Output.String(); strings.Contains(output, "level=ERROR") {
				t.Error("the server reports an error")
			}
		})
	}
}

// openFixture starts a server on a fixture. Before any send stage runs, it points the channels
// at hook, because the fixture's URLs are stale. Their encrypted tokens are not modified.
func openFixture(t *testing.T, fixture string, hook *receiver) *apptest.Server {
	archive, err := zip.OpenReader(fixture)
	requireNoError(t, err)
	defer archive.Close()
	dir := t.TempDir()
	requireNoError(t, os.CopyFS(dir, archive))

	cfg := config.Default()
	cfg.DataDir, cfg.Server.Port, cfg.NATS.Port = dir, 0, 0
	cfg.Server.AdminKey, cfg.MessageLog.Retention = apptest.AdminKey, 0
	admin := startRoles(t, cfg, app.Admin)
	client := api.NewClient(admin.URL, apptest.AdminKey)
	for _, channel := range must(client.All(t.Context(), catalog.Channels)) {
		if channel := channel.(*catalog.Channel); channel.Type == "webhook" {
			must(client.Update(t.Context(), catalog.Channels, channel.ID, object{"config": object{"url": hook.URL}}))
		}
	}
	admin.Stop()
	return apptest.Start(t, func(cfg *config.Config) { cfg.DataDir, cfg.MessageLog.Retention = dir, 0 })
}

func checkRecords(t *testing.T, s *apptest.Server) {
	expected := map[string][]message.Status{ // by the event's text, oldest first
		"delivered":          {message.Success},
		"unmatched":          {message.Unmatched},
		"paced":              {message.Success},
		"retrying":           {message.Success},
		"queued":             {message.Success},
		"held 1":             {message.Merged},
		"held 2":             {message.Merged},
		"deduped":            {message.Success, message.Duplicate},
		"capped":             {message.Success, message.Capped},
		"idempotent":         {message.Success, message.Duplicate},
		"silenced":           {message.Silenced},
		"waiting for send":   {message.Success},
		"waiting for render": {message.Success},
		"waiting for match":  {message.Success},
		"waiting for parse":  {message.Success},
	}
	total := 1 // the digest's own record
	var finished []message.Status
	for _, statuses := range expected {
		total, finished = total+len(statuses), append(finished, statuses...)
	}
	s.WaitForRecords(total, api.Filter{Source: "app"}, slices.Compact(slices.Sorted(slices.Values(finished)))...)
	records := s.WaitForRecords(total, api.Filter{Source: "app"})
	for text, statuses := range expected {
		var got []message.Status
		for _, record := range slices.Backward(records) {
			if record.Payload != buildEventBody(record.Event, text) {
				continue
			}
			got = append(got, record.Status)
			if text != "retrying" {
				continue
			}
			attempts := must(s.Client.GetRecord(t.Context(), record.ID)).Attempts
			if record.RetryCount != 1 || len(attempts) != 2 || !strings.Contains(attempts[0].Error, "503") {
				t.Errorf("the retried record has %d retries and the attempts %+v", record.RetryCount, attempts)
			}
		}
		if !slices.Equal(got, statuses) {
			t.Errorf("the records of %q are %v, expected %v", text, got, statuses)
		}
	}
}

// checkDeliveries expects every pending message, and none that was sent before the fixture was written.
func checkDeliveries(t *testing.T, got []string) {
	expected := []string{
		"2 held", "queued", "retrying", "waiting for match", "waiting for parse", "waiting for render", "waiting for send",
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), expected) || slices.Index(got, "retrying") > slices.Index(got, "queued") {
		t.Errorf("delivered %q, expected %q with the retry ahead of its queue", got, expected)
	}
}

func checkRateLimitState(t *testing.T, s *apptest.Server) {
	channels := must(s.Client.Stats(t.Context())).Channels
	limited := channels[slices.IndexFunc(channels, func(c api.ChannelStats) bool { return c.Name == "paced" })]
	if *limited.QuotaLeft != 2 {
		t.Errorf("the rate-limited channel has %d of its 3 sends left, expected 2", *limited.QuotaLeft)
	}
}
