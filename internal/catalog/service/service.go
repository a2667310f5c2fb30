// Package service reads and edits the catalog. SQL is the source of truth: each change is one transaction,
// which is then published to NATS. A call returns once the change applies to the next event.
//
// Each call sees and changes only what the principal of its context may access, evaluates the If-Match
// header of that context, and writes its changes to the audit log in the same transaction.
//
// Returned objects have their credentials masked. An error that is not an [*errkind.Error] is a database or NATS failure.
package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/replica"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/platform/secret"
	"github.com/tidings/tidings/internal/store"
)

// Options are the dependencies of the catalog service.
type Options struct {
	Replica        *replica.Replica
	Membership     *cluster.Membership
	Cipher         *secret.Cipher
	Log            *slog.Logger
	IsNATSEmbedded bool
	Contacts       ContactApplier
}

// Catalog is the catalog service of one process. It is safe for concurrent use.
type Catalog struct {
	db             *store.Store
	replica        *replica.Replica
	contacts       ContactApplier
	membership     *cluster.Membership
	log            *slog.Logger
	isNATSEmbedded bool
	cipher         *secret.Cipher
	env            snapshot.Env
	editLock       chan struct{} // semaphore for edits, so that waiting callers hold no database connection
}

// Open verifies that opts.Cipher has the catalog's secret key, and synchronizes the NATS copy of the catalog with SQL.
// A new database imports the NATS copy instead. With a wrong key, or [ErrOtherDatabase], it changes nothing.
func Open(ctx context.Context, db *store.Store, opts Options) (*Catalog, error) {
	cipher := opts.Cipher
	c := &Catalog{
		db: db, replica: opts.Replica, contacts: opts.Contacts, membership: opts.Membership, log: opts.Log,
		isNATSEmbedded: opts.IsNATSEmbedded, cipher: cipher, editLock: make(chan struct{}, 1),
	}
	if err := c.claimDatabase(ctx); err != nil {
		return nil, err
	}
	if cipher.HasPreviousKeys() {
		if err := c.withEditLock(ctx, func(tx *store.CatalogTx) error { return c.reencrypt(ctx, tx) }); err != nil {
			return nil, err
		}
	}
	err := c.publishAndWait(ctx, func(tx *store.CatalogTx) error {
		if tx.State.KeyCheck == nil {
			tx.State.KeyCheck = cipher.Encrypt([]byte("tidings"))
			if err := c.importPublished(ctx, tx); err != nil {
				return err
			}
		}
		if err := c.checkSecretKey(tx.State); err != nil {
			return err
		}
		return c.publishFullDiff(ctx, tx)
	})
	if err != nil {
		return nil, err
	}
	snap := c.replica.Snapshot()
	if snap == nil {
		return nil, cmp.Or(c.replica.Load(ctx), errors.New("the catalog was published but could not be read back from NATS"))
	}
	c.env = snap.Env
	return c, nil
}

// changeSet is the effect of one transaction on the catalog. A new object has ID 0.
type changeSet struct {
	put      []catalog.Object
	removed  []catalog.Key
	revertOf int64 // the ID of the audit entry that the change reverts
}

// maxIncrementalChanges is the maximum number of changed objects that is published without a full comparison.
const maxIncrementalChanges = 100

// commit stores and publishes the change set that plan returns, under the catalog lock. It assigns IDs and timestamps.
func (c *Catalog) commit(ctx context.Context, plan func(reader) (changeSet, error)) error {
	var planErr error
	changed := false
	err := c.withEditLock(ctx, func(tx *store.CatalogTx) error {
		if err := c.checkSecretKey(tx.State); err != nil { // another process may have rotated it
			return err
		}
		// Publish any unpublished revision first. That keeps NATS at most one revision behind,
		// and rejects the change before it is stored if NATS is unavailable.
		if err := c.publishRevision(ctx, tx); err != nil {
			return err
		}
		var change changeSet
		change, planErr = plan(c.newReader(ctx, tx.CatalogReader))
		if changed = planErr == nil && len(change.put)+len(change.removed) > 0; !changed {
			return nil
		}
		return c.writeChanges(ctx, tx, change)
	})
	if err != nil || planErr != nil {
		return errors.Join(err, planErr)
	}
	err = c.publishAndWait(ctx, func(tx *store.CatalogTx) error { return c.publishRevision(ctx, tx) })
	if err != nil && changed {
		return fmt.Errorf("the change is saved, and takes effect once it can be published: %w", err)
	}
	return err
}

func (c *Catalog) writeChanges(ctx context.Context, tx *store.CatalogTx, change changeSet) error {
	now := time.Now().UTC().Truncate(time.Millisecond)
	modified := slices.Clone(change.removed)
	var added []catalog.Key
	for _, obj := range change.put {
		head := obj.Head()
		if silence, ok := obj.(*catalog.Silence); ok {
			silence.UpdatedBy = access.FromContext(ctx).Name
			silence.CreatedBy = cmp.Or(silence.CreatedBy, silence.UpdatedBy)
		}
		if head.ID != 0 {
			// UpdatedAt determines the ETag, so it must advance even within one millisecond, or if clocks differ.
			head.UpdatedAt = head.UpdatedAt.Add(max(now.Sub(head.UpdatedAt), time.Millisecond))
			modified = append(modified, catalog.KeyOf(obj))
			continue
		}
		tx.State.LastIDs[obj.Kind()]++
		head.ID, head.CreatedAt, head.UpdatedAt = tx.State.LastIDs[obj.Kind()], now, now
		added = append(added, catalog.KeyOf(obj))
	}
	tx.State.Revision++
	if tx.State.Changed = slices.Concat(modified, added); len(tx.State.Changed) > maxIncrementalChanges {
		tx.State.Changed = nil
	}
	if err := c.saveAuditEntries(ctx, tx, change, modified); err != nil {
		return err
	}
	// Delete before inserting, so that two sources can swap API keys in one change set.
	if err := tx.Remove(ctx, modified); err != nil {
		return err
	}
	return tx.Insert(ctx, change.put, func(obj catalog.Object) (catalog.Record, error) { return catalog.Encrypt(obj, c.cipher) })
}

func (c *Catalog) withEditLock(ctx context.Context, fn func(*store.CatalogTx) error) error {
	select {
	case c.editLock <- struct{}{}:
		defer func() { <-c.editLock }()
		return c.db.EditCatalog(ctx, fn)
	case <-ctx.Done():
		return fmt.Errorf("acquire the catalog edit lock: %w", ctx.Err())
	}
}

func (c *Catalog) maskCredentials(obj catalog.Object) catalog.Object {
	return catalog.MaskCredentials(obj, func(channelType, key string, value any) bool {
		t := c.env.Types.Lookup(channelType)
		return t == nil || !slices.ContainsFunc(t.Fields, func(f channels.Field) bool {
			return f.Name == key && !f.Secret && (f.Kind != channels.URL || !mayContainCredentials(value))
		})
	})
}

// mayContainCredentials reports whether url has userinfo or a query string, either of which can contain a secret.
func mayContainCredentials(url any) bool {
	text, _ := url.(string)
	return strings.ContainsAny(text, "@?")
}
