package service

import (
	"bytes"
	"context"
	"fmt"

	"github.com/tidings/tidings/internal/platform/secret"
	"github.com/tidings/tidings/internal/store"
)

// syncInstallationKey gives SQL and NATS the same installation key, and reports whether it changed the one in NATS.
// A database without a key adopts the published one, so that links and opt-outs outlive the loss of either copy.
func (c *Catalog) syncInstallationKey(ctx context.Context, tx *store.CatalogTx) (isChanged bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	published, err := c.replica.GetInstallationKey(ctx)
	if err != nil {
		return false, fmt.Errorf("NATS: %w", err)
	}
	if tx.State.InstallationKey == nil {
		if tx.State.InstallationKey, err = c.adoptInstallationKey(published); err != nil {
			return false, err
		}
	}
	if bytes.Equal(published, tx.State.InstallationKey) {
		return false, nil
	}
	if err := c.replica.PublishInstallationKey(ctx, tx.State.InstallationKey); err != nil {
		return false, fmt.Errorf("NATS: %w", err)
	}
	return true, nil
}

// adoptInstallationKey returns the encrypted key for a database that has none: published, or a new one if that is nil.
func (c *Catalog) adoptInstallationKey(published []byte) ([]byte, error) {
	if published == nil {
		key := secret.NewInstallationKey()
		return c.cipher.Encrypt(key[:]), nil
	}
	if _, err := secret.DecryptInstallationKey(published, c.cipher); err != nil {
		return nil, fmt.Errorf("the installation key in NATS cannot be imported: %w; nothing was changed", err)
	}
	return published, nil
}
