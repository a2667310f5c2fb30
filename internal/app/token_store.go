package app

import (
	"context"

	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/platform/units"
)

// tokenTTL removes the token of a deleted channel. It exceeds the time for which providers accept an unused token.
const tokenTTL = 400 * units.Day

// tokenStore keeps the rotated refresh tokens of channels in KV. It is created before the pipeline, which has the bucket.
type tokenStore struct{ service *Service }

// Load implements accesstoken.Store.
func (s tokenStore) Load(ctx context.Context, key string) ([]byte, error) {
	entries, err := s.service.pipeline.RateLimitBucket.Get(ctx, key)
	return entries[key].Value, err
}

// Save implements accesstoken.Store.
func (s tokenStore) Save(ctx context.Context, key string, value []byte) error {
	return s.service.pipeline.RateLimitBucket.Put(ctx, kv.Write{Key: key, Value: value, TTL: tokenTTL})
}
