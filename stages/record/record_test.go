package record_test

import (
	"database/sql"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/store/storetest"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
	"github.com/tidings/tidings/stages/record"
)

func startStage(p *pipelinetest.Pipeline, log *store.Store, retention time.Duration) (stop func()) {
	return p.Start(record.Stage{Runner: p.Runner, Input: p.Journal, Store: log, Retention: retention, Log: p.Options.Log}.Run)
}

// journalEvent journals an event with one record.
func journalEvent(p *pipelinetest.Pipeline, at time.Time, status message.Status) {
	var out message.Outbox
	event := &message.Event{ID: message.NewEventID(at), Source: "shop", Time: at, Payload: []byte("body")}
	out.CompleteEvent(event, message.IngestResult{}, event.NewRecord(1, 1, "", status, ""))
	p.Store(&out)
}

func waitForRecordCount(t *testing.T, log *store.Store, expected int, statuses ...message.Status) {
	t.Helper()
	bustest.WaitUntil(t, "the log has the expected number of records", func() bool {
		count, err := log.List(t.Context(), store.Filter{Statuses: statuses, Text: "body"}, 0, 0, nil)
		return err == nil && count == expected
	})
}

func TestRejectedEntryBlocksNoOther(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, log *store.Store) {
		p := pipelinetest.New(t)
		journalEvent(p, time.Now(), "unknown status")
		journalEvent(p, time.Now(), message.Success)
		startStage(p, log, 0)
		waitForRecordCount(t, log, 1)
		journalEvent(p, time.Now(), message.Success)
		waitForRecordCount(t, log, 2)
	})
}

// lineWriter sends each write to the channel, and drops it if the channel is full.
type lineWriter chan string

func (l lineWriter) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func TestEntriesAreWrittenAfterDatabaseOutage(t *testing.T) {
	cfg := storetest.NewConfig(t, config.Default().Database)
	log, logLines := storetest.Open(t, cfg), make(lineWriter, 100)
	db, err := sql.Open("sqlite", filepath.Join(cfg.DataDir, "tidings.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	renameTable := func(from, to string) {
		if _, err := db.Exec("PRAGMA busy_timeout = 30000; ALTER TABLE " + from + " RENAME TO " + to); err != nil {
			t.Fatal(err)
		}
	}
	renameTable("log_counts", "renamed") // the last table that a write touches

	p := pipelinetest.New(t, func(o *pipeline.Options) { o.Log = slog.New(slog.NewTextHandler(logLines, nil)) })
	startStage(p, log, 0)
	journalEvent(p, time.Now(), message.Success)
	for line := ""; !strings.Contains(line, "log_counts"); {
		line = bustest.Receive(t, logLines)
	}
	journalEvent(p, time.Now(), message.Success)
	renameTable("renamed", "log_counts")
	waitForRecordCount(t, log, 2)
}

func TestRetentionKeepsWaitingRecords(t *testing.T) {
	p, log := pipelinetest.New(t), storetest.New(t)
	stop := startStage(p, log, 0)
	journalEvent(p, time.Now().Add(-2*time.Hour), message.Success)
	journalEvent(p, time.Now().Add(-2*time.Hour), message.Pending)
	journalEvent(p, time.Now(), message.Failed)
	waitForRecordCount(t, log, 3)
	stop()

	startStage(p, log, time.Hour)
	waitForRecordCount(t, log, 0, message.Success)
	waitForRecordCount(t, log, 2, message.Pending, message.Failed)
}
