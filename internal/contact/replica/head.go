package replica

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
)

// headKey is written after the shards of a change.
const headKey = "head"

// ErrNotPublished means that the bucket is new or was lost, and has not been filled from the database yet.
var ErrNotPublished = errors.New("the contacts have not been loaded: no process with the admin role has published them yet")

// head is the value of headKey.
type head struct {
	// Version identifies the state of the database that the shards contain.
	Version string `json:"version"`
	// Changes are the latest changes, oldest first, and at least one. A cache that is older than the first starts over.
	Changes []change `json:"changes"`
}

type change struct {
	ID     uint64 `json:"id"` // random, because revisions repeat after a database is restored
	Shards []int  `json:"shards,omitempty"`
}

func (h *head) getChangeID() uint64 { return h.Changes[len(h.Changes)-1].ID }

func (r *Replica) readHead(ctx context.Context) (*head, error) {
	entries, err := r.bucket.Get(ctx, headKey)
	if err != nil {
		return nil, err
	}
	if entries[headKey].Value == nil {
		return nil, ErrNotPublished
	}
	h := new(head)
	if err := json.Unmarshal(entries[headKey].Value, h); err != nil {
		return nil, fmt.Errorf("decode the head of the contacts: %w", err)
	}
	return h, nil
}
