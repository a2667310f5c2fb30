// Package service reads and edits contacts. SQL is the source of truth: each change is one transaction, which is then
// published to NATS. A call returns once stages see the change.
//
// An error that is not an [*errkind.Error] is a database or NATS failure.
package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/contact/replica"
	"github.com/tidings/tidings/internal/platform/retry"
	"github.com/tidings/tidings/internal/store"
)

const (
	// publishTimeout limits how long the contact lock is held while NATS is unresponsive.
	publishTimeout    = time.Minute
	reconcileInterval = 2 * time.Second
)

// Contacts is the contact service of one process. It is safe for concurrent use.
type Contacts struct {
	db       *store.Store
	replica  *replica.Replica
	log      *slog.Logger
	editLock chan struct{} // semaphore for edits, so that waiting callers hold no database connection
}

// New returns the service. Call [Contacts.Reconcile] before stages need the contacts.
func New(db *store.Store, kvCopy *replica.Replica, log *slog.Logger) *Contacts {
	return &Contacts{db: db, replica: kvCopy, log: log, editLock: make(chan struct{}, 1)}
}

// Run repairs the NATS copy after it is lost, or after a process failed between its two writes, until ctx ends.
func (s *Contacts) Run(ctx context.Context) error {
	for failing := false; retry.Sleep(ctx, reconcileInterval); {
		err := s.Reconcile(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			s.log.Warn("contact reconciliation failed; delivery continues with the published contacts", "error", err)
		}
		failing = err != nil
	}
	return nil
}

// Reconcile publishes the contacts if NATS has another version than SQL. Otherwise it costs two small reads.
func (s *Contacts) Reconcile(ctx context.Context) error {
	state, err := s.db.Contacts().ReadState(ctx)
	if err != nil {
		return err
	}
	published, err := s.replica.GetVersion(ctx)
	if err != nil || published != "" && published == state.Version {
		return err
	}
	if state.Version == "" {
		if err := s.withEditLock(ctx, func(tx *store.ContactTx) error { return s.importPublished(ctx, tx) }); err != nil {
			return err
		}
	}
	return s.withEditLock(ctx, func(tx *store.ContactTx) error { return s.publish(ctx, tx) })
}

// importPublished copies the published contacts into a new database, because NATS then has the only copy.
func (s *Contacts) importPublished(ctx context.Context, tx *store.ContactTx) error {
	published, err := s.replica.GetVersion(ctx)
	if err != nil || published == "" || tx.State.Version != "" {
		return err
	}
	s.log.Warn("the database is new; importing the contacts from NATS")
	return s.replica.ReadAll(ctx, func(contacts []*contact.Contact) error {
		for _, c := range contacts {
			setServerFields(c, nil)
		}
		return tx.Put(ctx, contacts...)
	})
}

// commit runs edit in a transaction, and publishes its changes.
func (s *Contacts) commit(ctx context.Context, edit func(*store.ContactTx) error) error {
	err := s.withEditLock(ctx, func(tx *store.ContactTx) error {
		if tx.State.Version == "" {
			return errors.New("the contacts have not been reconciled with NATS yet")
		}
		// This keeps NATS at most one version behind, and rejects the change before it is stored if NATS is unavailable.
		if err := s.publish(ctx, tx); err != nil {
			return err
		}
		return edit(tx)
	})
	if err != nil {
		return err
	}
	if err := s.withEditLock(ctx, func(tx *store.ContactTx) error { return s.publish(ctx, tx) }); err != nil {
		return fmt.Errorf("the change is saved, and takes effect once it can be published: %w", err)
	}
	return nil
}

// publish updates NATS to the committed version. Any process can publish a change that another one stored.
func (s *Contacts) publish(ctx context.Context, tx *store.ContactTx) error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	published, err := s.replica.GetVersion(ctx)
	if err != nil {
		return fmt.Errorf("NATS: %w", err)
	}
	if published == tx.State.Version {
		return nil
	}
	indexes := tx.State.ChangedShards
	if published != tx.State.PreviousVersion {
		indexes = contact.ListShardIndexes()
	}
	loader := shardLoader{tx: tx}
	defer loader.garbage.release()
	return s.replica.Publish(ctx, tx.State.Version, indexes, loader.loadShards)
}

// shardLoader reads the shards that are being published.
type shardLoader struct {
	tx      *store.ContactTx
	garbage garbageLimiter
}

func (l *shardLoader) loadShards(ctx context.Context, indexes []int) ([]*contact.Contact, error) {
	contacts, err := l.tx.ListShards(ctx, indexes)
	l.garbage.add(len(contacts))
	return contacts, err
}

// Compact removes the earlier versions of all contacts from the files of NATS.
func (s *Contacts) Compact(ctx context.Context) error {
	return s.withEditLock(ctx, func(tx *store.ContactTx) error {
		ctx, cancel := context.WithTimeout(ctx, publishTimeout)
		defer cancel()
		loader := shardLoader{tx: tx}
		defer loader.garbage.release()
		return s.replica.Rewrite(ctx, tx.State.Version, loader.loadShards)
	})
}

func (s *Contacts) withEditLock(ctx context.Context, edit func(*store.ContactTx) error) error {
	select {
	case s.editLock <- struct{}{}:
		defer func() { <-s.editLock }()
		return s.db.EditContacts(ctx, edit)
	case <-ctx.Done():
		return fmt.Errorf("acquire the contact edit lock: %w", ctx.Err())
	}
}

// setServerFields sets the ID and times of c, which replaces old, or is new if old is nil.
func setServerFields(c, old *contact.Contact) {
	now := time.Now().UTC().Truncate(time.Millisecond)
	c.ID, c.CreatedAt, c.UpdatedAt = 0, now, now
	if old != nil {
		c.ID, c.CreatedAt = old.ID, old.CreatedAt
		c.UpdatedAt = old.UpdatedAt.Add(max(now.Sub(old.UpdatedAt), time.Millisecond)) // it determines the ETag, so it must advance
	}
}
