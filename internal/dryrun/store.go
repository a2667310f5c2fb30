package dryrun

import (
	"context"

	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/stages/match"
)

// overlayStore is a match.KeyStore that writes to memory and reads other keys from base, which may be nil.
// It is not safe for concurrent use. It ignores TTLs: match compares event times, and a TTL only frees storage.
type overlayStore struct {
	base    match.KeyStore
	written map[string]kv.Entry
}

func newOverlayStore(base match.KeyStore) *overlayStore {
	return &overlayStore{base, map[string]kv.Entry{}}
}

func (s *overlayStore) Get(ctx context.Context, keys ...string) (entries map[string]kv.Entry, err error) {
	entries = map[string]kv.Entry{}
	if s.base != nil {
		if entries, err = s.base.Get(ctx, keys...); err != nil {
			return nil, err
		}
	}
	for _, key := range keys {
		if entry, ok := s.written[key]; ok {
			entries[key] = entry
		}
	}
	return entries, nil
}

func (s *overlayStore) Commit(_ context.Context, writes ...kv.Write) error {
	for _, write := range writes {
		s.written[write.Key] = kv.Entry{Value: write.Value}
	}
	return nil
}
