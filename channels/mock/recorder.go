package mock

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// recorder is an append-only list that supports waiting for a length. Its zero value is empty.
type recorder[T any] struct {
	mu       sync.Mutex
	items    []T
	appended chan struct{} // closed by the next add; nil if there is no waiter
}

func (r *recorder[T]) add(item T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.items = append(r.items, item)
	if r.appended != nil {
		close(r.appended)
		r.appended = nil
	}
}

func (r *recorder[T]) snapshot() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.items) // items are only ever appended, so sharing them is safe
}

func (r *recorder[T]) waitForCount(ctx context.Context, n int) ([]T, error) {
	for {
		r.mu.Lock()
		if r.appended == nil {
			r.appended = make(chan struct{})
		}
		items, appended := slices.Clip(r.items), r.appended
		r.mu.Unlock()
		if len(items) >= n {
			return items, nil
		}
		select {
		case <-appended:
		case <-ctx.Done():
			return items, fmt.Errorf("received %d of %d expected messages: %w", len(items), n, ctx.Err())
		}
	}
}
