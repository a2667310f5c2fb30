// Package record is the stage that writes the journal to the message log in SQL, and enforces the log's retention and size limit.
package record

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/store"
)

// maxBatchDelay lets several states of a record fall into one batch, so that it is written once.
const maxBatchDelay = 150 * time.Millisecond

// Stage holds the dependencies of the record stage.
type Stage struct {
	Runner    *pipeline.Runner
	Input     *bus.FrameStream[*message.JournalEntry]
	Store     *store.Store
	Retention time.Duration // 0 keeps the log indefinitely
	MaxBytes  int64         // 0 is no size limit
	Log       *slog.Logger
}

// Run records until ctx ends. Entries are acknowledged only after their commit, so they
// wait in the journal while the database is unavailable.
func (s Stage) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var pruner sync.WaitGroup
	defer pruner.Wait()
	defer stop()
	pruner.Go(func() { s.pruneLog(ctx) })
	return s.Runner.Run(ctx, pipeline.Stage[*message.JournalEntry]{
		Name: "record", Input: s.Input, MaxBatchDelay: maxBatchDelay, Handle: s.writeEntries,
	})
}

func (s Stage) writeEntries(ctx context.Context, _ *snapshot.Snapshot, entries []*message.JournalEntry, _ *message.Outbox) error {
	err := s.Store.Write(ctx, entries)
	if errors.Is(err, store.ErrRejected) {
		s.Log.Error("the database rejected journal entries; they are missing from the message log", "error", err)
		return nil
	}
	return err
}
