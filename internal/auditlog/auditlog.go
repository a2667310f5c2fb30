// Package auditlog lists the audit log, enforces its retention, and records the actions that change nothing in SQL.
// The catalog and the message log write their own entries, in the transaction of the change.
package auditlog

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/retry"
	"github.com/tidings/tidings/internal/store"
)

const (
	publishTimeout = 5 * time.Second
	pruneInterval  = time.Hour
)

// Service is the audit log service of one process. It is safe for concurrent use.
// [Service.NewAction] needs only Publisher and Log, so a process without a database can call it.
type Service struct {
	Store     *store.Store
	Publisher *pipeline.Publisher
	Journal   *pipeline.JournalWriter
	Log       *slog.Logger
}

// List returns one page of the entries that match filter and that the principal of ctx may see, newest first, and their total count.
func (s *Service) List(ctx context.Context, filter audit.Filter, offset, limit int) ([]*audit.Entry, int, error) {
	if team := access.FromContext(ctx).Team; team != "" {
		if filter.Team != "" && filter.Team != team {
			return []*audit.Entry{}, 0, nil
		}
		filter.Team = team
	}
	if offset == 0 {
		s.Journal.WaitUntilRecorded(ctx) // so that a caller sees its own action
	}
	return s.Store.ListAuditEntries(ctx, filter, offset, limit)
}

// Get returns an entry that the principal of ctx may see.
func (s *Service) Get(ctx context.Context, id int64) (*audit.Entry, error) {
	entry, err := s.Store.GetAuditEntry(ctx, id)
	if errors.Is(err, store.ErrNotFound) || err == nil && !access.FromContext(ctx).CanAccess(entry.Team) {
		return nil, errkind.NotFoundf("there is no audit entry with id %d", id)
	}
	return entry, err
}

// Run deletes the entries that are older than retention until ctx ends. A retention of 0 keeps them indefinitely.
func (s *Service) Run(ctx context.Context, retention time.Duration) {
	for running := retention > 0; running; running = retry.Sleep(ctx, min(pruneInterval, max(retention, time.Second))) {
		if err := s.Store.PruneAuditEntries(ctx, time.Now().Add(-retention)); err != nil && ctx.Err() == nil {
			s.Log.Warn("cannot prune the audit log", "error", err)
		}
	}
}
