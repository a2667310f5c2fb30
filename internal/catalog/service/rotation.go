package service

import (
	"context"
	"fmt"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/store"
)

// checkSecretKey returns an error unless the cipher has the key that the database's credentials are encrypted with.
func (c *Catalog) checkSecretKey(state store.CatalogState) error {
	if _, err := c.cipher.Decrypt(state.KeyCheck); err != nil {
		return fmt.Errorf("%w: set that key as secret_key, or list it in previous_secret_keys; nothing was changed", err)
	}
	return nil
}

// reencrypt encrypts everything in SQL that is under a previous key with the current one. It is one transaction,
// so after a crash the database needs one key or the other. Publishing then replaces the copy in NATS.
func (c *Catalog) reencrypt(ctx context.Context, tx *store.CatalogTx) (err error) {
	if tx.State.KeyCheck == nil {
		return nil // a new database
	}
	if err := c.checkSecretKey(tx.State); err != nil {
		return err
	}
	for _, ciphertext := range []*[]byte{&tx.State.KeyCheck, &tx.State.InstallationKey} {
		if *ciphertext, err = c.cipher.Reencrypt(*ciphertext); err != nil {
			return err
		}
	}
	changedCount, err := tx.RewriteDocuments(ctx, func(doc []byte) ([]byte, error) { return catalog.Reencrypt(doc, c.cipher) })
	if changedCount > 0 {
		tx.State.Revision, tx.State.Changed = tx.State.Revision+1, nil
	}
	tx.State.IsRotating = true
	return err
}

// FinishRotation calls reencryptCopies, which must rewrite all other encrypted data in NATS, unless no rotation is in progress.
func (c *Catalog) FinishRotation(ctx context.Context, reencryptCopies func(context.Context) error) error {
	state, err := c.db.Catalog().ReadState(ctx)
	if err != nil || !state.IsRotating {
		return err
	}
	if err := reencryptCopies(ctx); err != nil {
		return err
	}
	err = c.withEditLock(ctx, func(tx *store.CatalogTx) error {
		tx.State.IsRotating = false
		return nil
	})
	if err == nil {
		c.log.Info("all stored data is encrypted with secret_key; remove previous_secret_keys once every process uses it")
	}
	return err
}
