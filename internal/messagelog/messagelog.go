// Package messagelog queries the message log, and resends, ignores and deletes its records.
//
// Each call sees only the records of the team of its context's principal, and each action writes its audit entry in its transaction.
//
// An action publishes to NATS before it writes SQL, so a record is never pending without a queued delivery,
// nor ignored while it will still be sent. An error that is not an [*errkind.Error] is a database or NATS failure.
package messagelog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/catalog/replica"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/delivery/circuit"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/store"
)

const (
	// publishTimeout limits how long an action waits for NATS while it holds the log's write lock.
	publishTimeout = 5 * time.Second
	// searchTimeout limits List. Only a filter that requires a scan takes that long.
	searchTimeout = 30 * time.Second
)

// Options are the pipeline services that actions use.
type Options struct {
	Catalog   *replica.Replica
	Circuits  *circuit.Breakers
	Capacity  *pipeline.Capacity
	Ingester  *pipeline.Ingester
	Publisher *pipeline.Publisher
	Journal   *pipeline.JournalWriter
	Contacts  contact.Directory
	Log       *slog.Logger
}

// Service is the message log service of one process. It is safe for concurrent use.
type Service struct {
	db   *store.Store
	opts Options

	liveMu     sync.Mutex
	liveGroups map[string]*liveGroup // by source
}

// New returns the service for the log in db.
func New(db *store.Store, opts Options) *Service {
	return &Service{db: db, opts: opts, liveGroups: map[string]*liveGroup{}}
}

// List calls visit for one page of the records that match filter, newest first, and returns the total match count.
// If filter requires a scan, the total may be a lower bound; see [store.Store.Search].
func (s *Service) List(ctx context.Context, filter store.Filter, offset, limit int, visit func(*store.RecordWithEvent)) (total int, isLowerBound bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	total, isLowerBound, err = s.db.Search(ctx, restrictToTeam(ctx, filter), offset, limit, func(stored *store.RecordWithEvent) error {
		s.explainWait(&stored.Record)
		visit(stored)
		return nil
	})
	return total, isLowerBound, explainSearchTimeout(ctx, filter, err)
}

// explainSearchTimeout returns a field error for the part of filter that requires a scan if err is due to the end of ctx.
func explainSearchTimeout(ctx context.Context, filter store.Filter, err error) error {
	if err == nil || ctx.Err() == nil || !filter.RequiresScan() {
		return err
	}
	field := "where"
	if filter.Text != "" {
		field = "q"
	} else if filter.To != "" {
		field = "to"
	}
	return errkind.Invalid(fielderror.Wrap(field, fmt.Errorf("search timed out after %v: narrow it with a filter such as since=24h, source or status", searchTimeout)))
}

// restrictToTeam limits filter to the records that the principal of ctx may access.
func restrictToTeam(ctx context.Context, filter store.Filter) store.Filter {
	filter.Team = access.FromContext(ctx).Team
	return filter
}

// GetEvent returns the latest stored state of an event. A team sees the events of its sources, and those that it has a record of.
func (s *Service) GetEvent(ctx context.Context, id string) (*message.Event, error) {
	return s.findByID(ctx, "event", id, func(ctx context.Context, id string) (*message.Event, error) {
		event, err := s.db.GetEvent(ctx, id)
		if err != nil || access.FromContext(ctx).CanAccess(event.Team) {
			return event, err
		}
		isVisible, err := s.hasOwnRecord(ctx, id)
		if err == nil && !isVisible {
			return nil, store.ErrNotFound
		}
		return event, err
	})
}

// hasOwnRecord reports whether the principal's team has a record of exactly this event. A record of one part of
// a split body does not count for the whole body, whose other parts may be for other teams.
func (s *Service) hasOwnRecord(ctx context.Context, eventID string) (found bool, err error) {
	_, err = s.db.List(ctx, restrictToTeam(ctx, store.Filter{EventID: eventID}), 0, 1, func(stored *store.RecordWithEvent) error {
		found = stored.Record.EventID == eventID
		return nil
	})
	return found, err
}

// GetRecord returns a log record with its event.
func (s *Service) GetRecord(ctx context.Context, id string) (*store.RecordWithEvent, error) {
	stored, err := s.findByID(ctx, "record", id, func(ctx context.Context, id string) (*store.RecordWithEvent, error) {
		stored, err := s.db.GetRecord(ctx, id)
		if err == nil && !access.FromContext(ctx).CanAccess(stored.Record.Team) {
			return nil, store.ErrNotFound
		}
		return stored, err
	})
	if err == nil {
		s.explainWait(&stored.Record)
	}
	return stored, err
}

// explainWait gives an open circuit as the reason of a pending record. It is added when the record
// is read, because journaling it would cost a write for each record of a backlog, and another at the recovery.
func (s *Service) explainWait(record *message.LogRecord) {
	record.Reason = cmp.Or(s.findWaitReason(record), record.Reason)
}

// findWaitReason describes the open circuit that a pending record waits for, or returns "".
func (s *Service) findWaitReason(record *message.LogRecord) string {
	if record.Status != message.Pending || record.NextAttemptAt.After(time.Now()) {
		return ""
	}
	if state := s.opts.Circuits.Get(record.ChannelID); state.IsOpen() {
		return state.Describe()
	}
	return ""
}

// findByID retries read once after SQL has caught up, since an ingest result or the live log can expose an ID before it is stored.
func (s *Service) findByID[T any](ctx context.Context, kind, id string, read func(context.Context, string) (*T, error)) (*T, error) {
	found, err := read(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		s.opts.Journal.WaitUntilRecorded(ctx)
		found, err = read(ctx, id)
	}
	if errors.Is(err, store.ErrNotFound) {
		return nil, errkind.NotFoundf("%s %q not found in the message log", kind, id)
	}
	return found, err
}

func (s *Service) publish(ctx context.Context, out *message.Outbox) error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	return s.opts.Publisher.Publish(ctx, out)
}
