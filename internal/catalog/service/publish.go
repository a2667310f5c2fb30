package service

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/platform/retry"
	"github.com/tidings/tidings/internal/store"
)

const (
	// publishTimeout limits how long the catalog lock is held while NATS is unresponsive.
	publishTimeout = 15 * time.Second

	reconcileInterval      = 2 * time.Second
	silenceCleanupInterval = 10 * time.Minute
)

// Run synchronizes the NATS copy of the catalog with SQL until ctx is cancelled. If retention
// is positive, it also deletes the silences that ended more than retention ago.
// It returns [ErrOtherDatabase] if it detects a process that was unreachable during [Open].
func (c *Catalog) Run(ctx context.Context, retention time.Duration) error {
	var lastCleanup time.Time
	for failing := false; retry.Sleep(ctx, reconcileInterval); {
		if err := c.checkDatabaseClaim(); err != nil {
			return err
		}
		err := c.Reconcile(ctx)
		if err == nil && retention > 0 && time.Since(lastCleanup) > silenceCleanupInterval {
			lastCleanup, err = time.Now(), c.DeleteEndedSilences(ctx, time.Now().Add(-retention))
		}
		if err != nil && !failing && ctx.Err() == nil {
			c.log.Warn("catalog reconciliation failed; delivery continues with the published catalog", "error", err)
		}
		failing = err != nil
	}
	return nil
}

// Reconcile publishes the SQL catalog if NATS has a different revision. Otherwise it costs two small reads.
func (c *Catalog) Reconcile(ctx context.Context) error {
	state, err := c.db.Catalog().ReadState(ctx)
	if err != nil {
		return err
	}
	revision, published, err := c.replica.GetRevision(ctx)
	if err != nil || published && revision == state.Revision {
		return err
	}
	return c.publishAndWait(ctx, func(tx *store.CatalogTx) error { return c.publishRevision(ctx, tx) })
}

// DeleteEndedSilences deletes the silences that ended before t.
func (c *Catalog) DeleteEndedSilences(ctx context.Context, t time.Time) error {
	for hasMore := true; hasMore; {
		err := c.commit(ctx, func(r reader) (change changeSet, err error) {
			ended, err := r.db.ListExpiredSilences(ctx, t, maxIncrementalChanges)
			for _, record := range ended {
				change.removed = append(change.removed, catalog.Key{Kind: record.Kind, ID: record.ID})
			}
			hasMore = len(ended) == maxIncrementalChanges
			return change, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// publishAndWait runs publish under the catalog lock, and waits until the resulting revision has propagated to the edges.
func (c *Catalog) publishAndWait(ctx context.Context, publish func(*store.CatalogTx) error) error {
	var revision uint64
	err := c.withEditLock(ctx, func(tx *store.CatalogTx) error {
		err := publish(tx)
		revision = tx.State.Revision
		return err
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	c.replica.WaitForPropagation(ctx, revision)
	return nil
}

// publishRevision updates NATS to the SQL revision. Any process can publish a change that another one stored.
func (c *Catalog) publishRevision(ctx context.Context, tx *store.CatalogTx) error {
	revision, published, err := c.replica.GetRevision(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("NATS: %w", err)
	case published && revision == tx.State.Revision:
		return nil
	case !published || revision+1 != tx.State.Revision || tx.State.Changed == nil:
		return c.publishFullDiff(ctx, tx)
	}
	var put []catalog.Record
	var removed []catalog.Key
	for _, key := range tx.State.Changed {
		records, err := tx.FindByKey(ctx, key)
		if err != nil {
			return err
		}
		if put = append(put, records...); len(records) == 0 {
			removed = append(removed, key)
		}
	}
	return c.publishRecords(ctx, tx, put, removed)
}

// importPublished copies the published catalog into a new database. NATS then has the only copy,
// and overwriting it with an empty catalog would fail every queued delivery.
func (c *Catalog) importPublished(ctx context.Context, tx *store.CatalogTx) error {
	revision, published, err := c.replica.GetRevision(ctx)
	if err != nil || !published {
		return err
	}
	docs, err := c.replica.ListDocuments(ctx)
	if err != nil {
		return fmt.Errorf("NATS: %w", err)
	}
	var objects []catalog.Object
	for key, doc := range docs {
		obj, err := catalog.Decrypt(key.Kind, doc, c.cipher)
		if err != nil {
			return fmt.Errorf("the database is new, and the catalog in NATS cannot be imported: %w; nothing was changed", err)
		}
		objects, tx.State.LastIDs[key.Kind] = append(objects, obj), max(tx.State.LastIDs[key.Kind], key.ID)
	}
	tx.State.Revision = revision
	c.log.Warn("the database is new; importing the catalog from NATS", "object_count", len(objects))
	return tx.Insert(ctx, objects, func(obj catalog.Object) (catalog.Record, error) {
		key := catalog.KeyOf(obj)
		return catalog.Record{Kind: key.Kind, ID: key.ID, Name: obj.Head().Name, Doc: docs[key]}, nil
	})
}

// publishFullDiff compares every object in SQL and NATS, and publishes the difference.
func (c *Catalog) publishFullDiff(ctx context.Context, tx *store.CatalogTx) error {
	revision, published, err := c.replica.GetRevision(ctx)
	if err != nil {
		return fmt.Errorf("NATS: %w", err)
	}
	docs, err := c.replica.ListDocuments(ctx)
	if err != nil {
		return fmt.Errorf("NATS: %w", err)
	}
	isKeyChanged, err := c.syncInstallationKey(ctx, tx)
	if err != nil {
		return err
	}
	records, err := tx.ListAll(ctx, slices.Concat(catalog.Kinds, []catalog.Kind{catalog.APIKeys})...)
	if err != nil {
		return err
	}
	var put []catalog.Record
	for _, record := range records {
		key := catalog.Key{Kind: record.Kind, ID: record.ID}
		if !bytes.Equal(docs[key], record.Doc) {
			put = append(put, record)
		}
		delete(docs, key)
	}
	var removed []catalog.Key
	for key := range docs {
		removed = append(removed, key)
		// A restored database would reuse these IDs, and a new channel would inherit a deleted channel's queue.
		tx.State.LastIDs[key.Kind] = max(tx.State.LastIDs[key.Kind], key.ID)
	}
	if published && revision == tx.State.Revision && len(put)+len(removed) == 0 && !isKeyChanged {
		return nil
	}
	if published && revision >= tx.State.Revision {
		if revision > tx.State.Revision || len(put)+len(removed) > 0 {
			c.log.Warn("the catalog in the database is older than or different from the one in NATS; overwriting the NATS copy", "changed", len(put), "deleted", len(removed))
		}
		tx.State.Revision, tx.State.Changed = revision+1, nil // stages ignore a lower revision
	}
	return c.publishRecords(ctx, tx, put, removed)
}

func (c *Catalog) publishRecords(ctx context.Context, tx *store.CatalogTx, put []catalog.Record, removed []catalog.Key) error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	if err := c.replica.Publish(ctx, tx.State.Revision, put, removed); err != nil {
		return fmt.Errorf("NATS: %w", err)
	}
	return nil
}
