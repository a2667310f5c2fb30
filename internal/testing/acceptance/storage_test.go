package acceptance

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/harness"
)

// startServerOnTmpfs runs a server whose data directory is on a 64 MiB file system. fillDisk
// takes all of its free space, and returns a function that releases it.
func startServerOnTmpfs(t *testing.T, minFreeBytes string) (s *server, fillDisk func() (release func())) {
	dir := t.TempDir()
	if output, err := exec.CommandContext(t.Context(), "mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", dir).CombinedOutput(); err != nil {
		t.Skipf("cannot mount a tmpfs: %v: %s", err, output)
	}
	t.Cleanup(func() { requireNoError(t, exec.Command("umount", dir).Run()) })
	s = startServer(t, "TIDINGS_DATA_DIR="+filepath.Join(dir, "data"), "TIDINGS_STORAGE_MIN_FREE_BYTES="+minFreeBytes, "TIDINGS_SERVER_VERDICT_TIMEOUT=200ms")
	s.applyCatalog(`
sources: [{name: app, api_key: app}]
templates: [{name: echo, content: "got {{.Body}}"}]
channels: [{name: out, type: log}]
rules:
  - {source_name: app, event: "*", template_name: echo, channels: [out]}
  - {source_name: tidings, event: storage.low, template_name: echo, channels: [out]}
`)
	return s, func() func() {
		filler := filepath.Join(dir, "filler")
		if os.WriteFile(filler, make([]byte, 64<<20), 0o600) == nil {
			t.Fatal("the file system is not full")
		}
		return func() { requireNoError(t, os.Remove(filler)) }
	}
}

// waitForResponse polls a path until its response has the status and contains text.
func (s *server) waitForResponse(path string, status int, text string) {
	s.t.Helper()
	waitUntil(s.t, func() (bool, string) {
		response := sendRequest(s.t.Context(), http.MethodGet, s.URL+path, harness.AdminKey, "")
		return response.status == status && strings.Contains(response.body, text), fmt.Sprintf("%s returned %+v, expected %d and %q", path, response, status, text)
	})
}

func TestEventsAreRejectedBelowTheMinimumFreeSpace(t *testing.T) {
	s, fillDisk := startServerOnTmpfs(t, "8MiB")
	release := fillDisk()
	s.waitForResponse("/readyz", http.StatusServiceUnavailable, "storage.min_free_bytes")
	s.waitForResponse("/metrics", http.StatusOK, `tidings_stalled{kind="ingest"} 1`)
	if response := s.postEvent("app", `{"event":"e"}`); response.status != http.StatusServiceUnavailable {
		t.Errorf("an event returned %+v, expected 503", response)
	}
	waitUntil(t, func() (bool, string) { // the write of storage.low has failed
		return strings.Contains(s.Output(), "write error"), "no write error was logged"
	})
	release()

	s.waitForResponse("/readyz", http.StatusOK, "ready")
	s.waitForResponse("/metrics", http.StatusOK, "tidings_disk_min_free_bytes 8.388608e+06")
	s.waitForResponse("/metrics", http.StatusOK, `tidings_bucket_bytes{bucket="tidings_catalog"}`)
	records := s.waitForRecords(1, api.Filter{}, message.Success)
	assertContains(t, records[0].Content, "storage.low", `"min_free_bytes":8388608`)
}

func TestAcceptedEventsAreDeliveredAfterAWriteError(t *testing.T) {
	s, fillDisk := startServerOnTmpfs(t, "0")
	acceptedCount := 0
	postEvent := func() (isAccepted bool) {
		status := s.postEvent("app", fmt.Sprintf(`{"event":"e","padding":%q}`, strings.Repeat("x", 1000))).status
		if isAccepted = status == http.StatusOK || status == http.StatusAccepted; isAccepted {
			acceptedCount++
		}
		return isAccepted
	}
	postEvent()
	release := fillDisk()
	waitUntil(t, func() (bool, string) { return !postEvent(), "events are accepted while the disk is full" })
	s.waitForResponse("/readyz", http.StatusServiceUnavailable, "cannot write")
	release()

	s.waitForResponse("/readyz", http.StatusOK, "ready")
	if !postEvent() {
		t.Error("an event was rejected after the recovery")
	}
	s.waitForRecords(acceptedCount, api.Filter{Source: "app"}, message.Success)
	s.connectNATS("app", "app") // the restarted server has the same port and credentials
}
