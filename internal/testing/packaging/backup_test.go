package packaging

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/backup"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/apptest"
)

func saveBackup(t *testing.T, s *apptest.Server) []byte {
	t.Helper()
	archive, err := s.Client.OpenBackup(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	file := filepath.Join(t.TempDir(), "backup.tar.gz")
	if _, err := backup.Save(file, archive, map[string][]byte{config.SecretKeyFileName: []byte(s.Config.SecretKey)}); err != nil {
		t.Fatal(err)
	}
	saved, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return saved
}

func TestBackupUnderLoadHasEveryAcceptedEvent(t *testing.T) {
	t.Parallel()
	const senderCount, earlyEventCount = 4, 400
	s := apptest.Start(t)
	s.Create(catalog.Sources, `{"name": "app", "api_key": "app-key"}`)
	s.Create(catalog.Templates, `{"name": "echo", "content": "{{.n}}"}`)
	s.Create(catalog.Channels, `{"name": "out", "type": "log"}`)
	s.Create(catalog.Rules, `{"source_name": "app", "event": "*", "template_name": "echo", "channels": ["out"], "dedupe": {"key": "{{.n}}", "window": "1h"}}`)

	var earlyEvents, senders sync.WaitGroup
	backupSaved := make(chan struct{})
	earlyEvents.Add(senderCount)
	for sender := range senderCount {
		senders.Go(func() {
			for i, name := 0, "early"; ; i++ {
				if i == earlyEventCount/senderCount {
					name = "late"
					earlyEvents.Done()
				}
				select {
				case <-backupSaved:
					return
				default:
				}
				// Asynchronous responses leave events in every stream.
				if response := s.Notify("app-key", fmt.Sprintf(`{"event":%q,"n":"%d-%d"}`, name, sender, i), "Prefer", "respond-async"); response.Status != http.StatusAccepted {
					t.Errorf("an event during the backup got %d %s", response.Status, response.Body)
				}
			}
		})
	}
	earlyEvents.Wait()
	saved := func() []byte {
		defer senders.Wait()
		defer close(backupSaved)
		return saveBackup(t, s)
	}()
	s.Stop()

	dataDir := filepath.Join(t.TempDir(), "restored")
	if err := backup.Restore(bytes.NewReader(saved), dataDir); err != nil {
		t.Fatal(err)
	}
	restored := apptest.Start(t, func(cfg *config.Config) { cfg.DataDir = dataDir })
	restored.WaitForRecords(earlyEventCount, api.Filter{Event: "early"}, message.Success)
	if response := restored.Notify("app-key", `{"n":"0-0"}`); response.JSON["reason"] != "duplicate" {
		t.Errorf("a repeat after the restore got %s, expected a duplicate", response.Body)
	}
}

func TestDamagedBackupChangesNothing(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	saved := saveBackup(t, s)
	flipped := bytes.Clone(saved)
	flipped[len(flipped)/2] ^= 1
	for name, archive := range map[string][]byte{"truncated": saved[:len(saved)-5], "flipped": flipped, "text": []byte("not an archive at all")} {
		dataDir := filepath.Join(t.TempDir(), "restored")
		err := backup.Restore(bytes.NewReader(archive), dataDir)
		if _, statErr := os.Stat(dataDir); err == nil || statErr == nil {
			t.Errorf("%s: got %v and a directory with the error %v, expected an error and no directory", name, err, statErr)
		}
	}
	if err := backup.Restore(bytes.NewReader(saved), s.Config.DataDir); err == nil || !strings.Contains(err.Error(), "not empty") {
		t.Errorf("restoring over a data directory: got %v", err)
	}
}
