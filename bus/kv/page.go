package kv

import (
	"context"
	"strings"

	"github.com/tidings/tidings/bus"
)

// ListPage returns the next keys that match a subject filter, tombstones included, in order of revision from fromRevision on.
// It returns none at the end. A replica that is slightly behind may respond.
func (b *Bucket) ListPage(ctx context.Context, filter string, fromRevision uint64, limit int) ([]Change, error) {
	page, _, err := b.Stream.Get(ctx, bus.Query{Subject: b.prefix + filter, FromSequence: fromRevision, Limit: limit})
	changes := make([]Change, len(page))
	for i, msg := range page {
		changes[i] = Change{Key: strings.TrimPrefix(msg.Subject, b.prefix), Value: msg.Data, Revision: msg.Sequence, Size: len(msg.Data), Header: msg.Header}
	}
	return changes, err
}
