package queue

import (
	"context"
	"sync"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/message"
)

// Bodies holds the bodies that the waiting deliveries of broadcasts share. It is safe for concurrent use.
type Bodies struct {
	Bucket *kv.Bucket

	mu    sync.Mutex
	cache message.BodyCache
}

// Put stores bodies for ttl from now, and retries until ctx ends.
func (s *Bodies) Put(ctx context.Context, ttl time.Duration, bodies ...*message.SharedBody) error {
	writes := make([]kv.Write, len(bodies))
	for i, body := range bodies {
		writes[i] = kv.Write{Key: body.ID, Value: bus.Marshal(body), TTL: ttl}
	}
	return s.Bucket.Put(ctx, writes...)
}

// attach sets the Body of each delivery whose content is packed, unless that body is no longer stored.
func (s *Bodies) attach(ctx context.Context, deliveries []*message.Delivery) (err error) {
	for _, d := range deliveries {
		if id := d.Record.Content.BodyID; id != "" {
			if d.Body, err = s.get(ctx, id); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Bodies) get(ctx context.Context, id string) (*message.SharedBody, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if body := s.cache.Get(id); body != nil {
		return body, nil
	}
	entries, err := s.Bucket.Get(ctx, id)
	body := new(message.SharedBody)
	if err != nil || bus.Unmarshal(entries[id].Value, body) != nil { // an absent value does not decode
		return nil, err
	}
	s.cache.Add(body)
	return body, nil
}
