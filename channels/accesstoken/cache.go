// Package accesstoken caches the short-lived access tokens that providers issue in exchange for a channel's credentials.
package accesstoken

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// refreshMargin is within the last five minutes of a token's lifetime, when WeChat accepts both the old and the new token.
const refreshMargin = 4 * time.Minute

// FetchFunc requests a token from the provider, and returns it with its remaining lifetime.
type FetchFunc func(context.Context) (token string, lifetime time.Duration, err error)

// Cache holds the current token of one channel. It is safe for concurrent use, and runs one fetch at a time.
type Cache struct {
	fetch     FetchFunc
	fetchLock chan struct{} // a mutex whose acquisition a context can cancel
	current   atomic.Pointer[entry]
}

type entry struct {
	token     string
	refreshAt time.Time
}

// NewCache returns an empty cache that calls fetch when it needs a token.
func NewCache(fetch FetchFunc) *Cache {
	return &Cache{fetch: fetch, fetchLock: make(chan struct{}, 1)}
}

// Get returns the cached token, or fetches a new one if that expires within refreshMargin.
func (c *Cache) Get(ctx context.Context) (string, error) {
	select {
	case c.fetchLock <- struct{}{}:
		defer func() { <-c.fetchLock }()
	case <-ctx.Done():
		return "", fmt.Errorf("waiting for an access token: %w", ctx.Err())
	}
	if current := c.current.Load(); current != nil && time.Now().Before(current.refreshAt) {
		return current.token, nil
	}
	token, lifetime, err := c.fetch(ctx)
	if err != nil {
		return "", fmt.Errorf("getting an access token: %w", err)
	}
	c.current.Store(&entry{token, time.Now().Add(lifetime - refreshMargin)})
	return token, nil
}

// Invalidate removes a rejected token from the cache, unless it has already been replaced.
func (c *Cache) Invalidate(token string) {
	if current := c.current.Load(); current != nil && current.token == token {
		c.current.CompareAndSwap(current, nil)
	}
}
