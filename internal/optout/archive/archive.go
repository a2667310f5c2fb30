// Package archive keeps the opt-outs in SQL, where they are listed and backed up, and from where a lost bucket is restored.
package archive

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/optout"
	"github.com/tidings/tidings/internal/platform/retry"
	"github.com/tidings/tidings/internal/store"
)

const (
	copyInterval = 2 * time.Second
	copyTimeout  = time.Minute
	pageSize     = 500
)

// Archive is safe for concurrent use. Several processes may each run one, because the later copy of an entry always applies.
type Archive struct {
	Registry *optout.Registry
	Store    *store.Store
	Log      *slog.Logger

	mu             sync.Mutex
	copiedRevision uint64 // of the bucket
}

// Restore writes to the bucket what only SQL has, and then lets the stages use it.
func (a *Archive) Restore(ctx context.Context) error {
	for afterID := ""; ; {
		rows, err := a.Store.ListOptOutsAfter(ctx, afterID, pageSize)
		if err != nil {
			return err
		}
		if len(rows) == 0 {
			return a.Registry.MarkRestored(ctx)
		}
		entries := map[string]*optout.Entry{}
		for _, row := range rows {
			if entries[row.ID], err = optout.DecodeEntry(row.Doc); err != nil {
				return err
			}
			afterID = row.ID
		}
		if err := a.Registry.Restore(ctx, entries); err != nil {
			return err
		}
	}
}

// Run copies changes to SQL until ctx ends, and restores the bucket whenever it may have lost entries. Call [Archive.Restore] first.
func (a *Archive) Run(ctx context.Context) {
	for needsRestore := false; ctx.Err() == nil; needsRestore = true {
		a.runUntilReset(ctx, needsRestore)
	}
}

func (a *Archive) runUntilReset(ctx context.Context, needsRestore bool) {
	ctx, cancel := a.Registry.Bucket.Stream.WithResetCancel(ctx)
	defer cancel()
	a.mu.Lock()
	a.copiedRevision = 0
	a.mu.Unlock()
	for wasFailing := false; ctx.Err() == nil; retry.Sleep(ctx, copyInterval) {
		var err error
		if needsRestore {
			err = a.Restore(ctx)
			needsRestore = err != nil
		}
		err = errors.Join(err, a.CopyChanges(ctx))
		if err != nil && !wasFailing && ctx.Err() == nil {
			a.Log.Warn("cannot synchronize the opt-outs in NATS and in the database; retrying", "error", err)
		}
		wasFailing = err != nil
	}
}

// CopyChanges returns once SQL has every change that was confirmed before the call.
func (a *Archive) CopyChanges(ctx context.Context) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	info, err := a.Registry.Bucket.Stream.GetInfo(ctx, "")
	if err != nil {
		return err
	}
	for info.State.Msgs > 0 && a.copiedRevision < info.State.LastSeq {
		if err := a.copyPage(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (a *Archive) copyPage(ctx context.Context) error {
	changes, err := a.Registry.Bucket.ListPage(ctx, ">", a.copiedRevision+1, pageSize)
	if err != nil {
		return err
	}
	if len(changes) == 0 { // the replica that responded is behind
		retry.Sleep(ctx, 10*time.Millisecond)
		return ctx.Err()
	}
	var rows []store.OptOutRow
	for _, change := range changes {
		if !optout.IsID(change.Key) {
			continue
		}
		entry, err := optout.DecodeEntry(change.Value)
		if err != nil {
			return fmt.Errorf("key %s: %w", change.Key, err)
		}
		rows = append(rows, store.OptOutRow{
			ID: change.Key, State: getState(entry), Category: entry.Category,
			CreatedAt: entry.OptedOutAt.UnixMilli(), ChangedAt: entry.ChangedAt.UnixMilli(), Doc: change.Value,
		})
	}
	if err := a.Store.SaveOptOuts(ctx, rows); err != nil {
		return err
	}
	a.copiedRevision = changes[len(changes)-1].Revision
	return nil
}

func getState(entry *optout.Entry) store.OptOutState {
	switch {
	case !entry.IsOptedOut():
		return store.Resubscribed
	case entry.IsImplied:
		return store.OptedOutByContact
	}
	return store.OptedOut
}

// List returns one page of the opt-outs that match the non-empty fields of filter, newest first, and their total count.
func (a *Archive) List(ctx context.Context, filter optout.Subscription, offset, limit int) (optOuts []optout.OptOut, total int, err error) {
	if err := a.CopyChanges(ctx); err != nil {
		return nil, 0, err
	}
	key, recipientHash := a.Registry.GetKey(), ""
	if filter.Recipient != (optout.Recipient{}) {
		recipientHash = filter.Hash(key)
	}
	rows, total, err := a.Store.ListOptOuts(ctx, filter.Category, recipientHash, offset, limit)
	if err != nil {
		return nil, 0, err
	}
	optOuts = make([]optout.OptOut, len(rows))
	for i, row := range rows {
		entry, err := optout.DecodeEntry(row.Doc)
		if err != nil {
			return nil, 0, err
		}
		if optOuts[i], err = entry.Decrypt(row.ID, key); err != nil {
			return nil, 0, err
		}
	}
	return optOuts, total, nil
}

// Anonymize is [optout.Registry.Anonymize] for both copies.
func (a *Archive) Anonymize(ctx context.Context, recipients ...optout.Recipient) error {
	if err := a.Registry.Anonymize(ctx, recipients...); err != nil {
		return err
	}
	return a.CopyChanges(ctx)
}
