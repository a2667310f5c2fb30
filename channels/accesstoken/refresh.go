package accesstoken

import (
	"context"
	"fmt"
	"time"

	"github.com/tidings/tidings/internal/platform/secret"
)

// saveTimeout applies even if the caller's context ends, because the provider may have revoked the previous token.
const saveTimeout = 10 * time.Second

// Store keeps values across restarts, for all processes. Load returns nil for an absent key.
type Store interface {
	Load(ctx context.Context, key string) ([]byte, error)
	Save(ctx context.Context, key string, value []byte) error
}

// RefreshToken is the latest successor of a configured OAuth refresh token. It is stored under a hash of the configured
// token and encrypted with it, so it needs no other key, and configuring another token starts over. It is not safe for concurrent use.
type RefreshToken struct {
	store  Store // nil to keep the token only in memory
	key    string
	cipher *secret.Cipher

	latest, stored string
}

// NewRefreshToken returns a token that begins as configured. Its successors are loaded only for the tokenURL
// that issued them, so that knowing the configured token is not enough to obtain them. store may be nil.
func NewRefreshToken(tokenURL, configured string, store Store) *RefreshToken {
	return &RefreshToken{store: store, key: "refresh_token." + secret.HashKey(tokenURL+" "+configured), cipher: secret.NewCipher(configured), latest: configured}
}

// Load returns the latest token, which another process may have stored.
func (t *RefreshToken) Load(ctx context.Context) (string, error) {
	if t.store == nil {
		return t.latest, nil
	}
	value, err := t.store.Load(ctx, t.key)
	if err != nil {
		return "", fmt.Errorf("load the refresh token: %w", err)
	}
	if plaintext, err := t.cipher.Decrypt(value); err == nil && string(plaintext) != t.stored {
		t.latest, t.stored = string(plaintext), string(plaintext)
	}
	return t.latest, nil
}

// Replace stores the token that the provider has issued. After an error, this process still uses it.
func (t *RefreshToken) Replace(ctx context.Context, issued string) error {
	t.latest = issued
	if t.store == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	if err := t.store.Save(ctx, t.key, t.cipher.Encrypt([]byte(issued))); err != nil {
		return fmt.Errorf("store the refresh token: %w", err)
	}
	t.stored = issued
	return nil
}
