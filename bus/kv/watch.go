package kv

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// watchHeartbeat detects a watch whose consumer was on a server that has failed. The library's default of 5 s would delay timers by 10 s.
const watchHeartbeat = time.Second

// Change is a write that a watch observed.
type Change struct {
	Key    string
	Entry  // Value is nil for a deletion, and in a watch of metadata only
	Size   int
	Header nats.Header
}

// Watcher receives the contents of a bucket, and then each write, in order of revision.
type Watcher struct {
	MetadataOnly bool
	OnChange     func(Change)
	// OnCaughtUp is called with the last revision read whenever no further change is waiting, starting after the initial contents.
	OnCaughtUp func(revision uint64)
}

// Watch runs a watcher until ctx ends or the watch fails. After a leader election it makes one attempt to resume.
// After a reconnect, or if the bucket is created again, it returns [bus.ErrStreamReset]: the caller must start over.
func (b *Bucket) Watch(ctx context.Context, watcher Watcher) error {
	ctx, cancel := b.Stream.WithResetCancel(ctx)
	defer cancel()
	// By default the library retries indefinitely and ignores ctx, which would block a shutdown while JetStream is unavailable.
	config := jetstream.OrderedConsumerConfig{HeadersOnly: watcher.MetadataOnly, MaxResetAttempts: 1}
	consumer, err := b.conn.JetStream.OrderedConsumer(ctx, b.Stream.Name, config)
	if err != nil {
		return err
	}
	if consumer.CachedInfo().NumPending == 0 {
		watcher.OnCaughtUp(0)
	}
	msgs, err := consumer.Messages(jetstream.PullHeartbeat(watchHeartbeat))
	if err != nil {
		return err
	}
	defer msgs.Stop()
	for {
		msg, err := msgs.Next(jetstream.NextContext(ctx))
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		change := Change{Key: strings.TrimPrefix(msg.Subject(), b.prefix), Revision: meta.Sequence.Stream, Size: len(msg.Data()), Header: msg.Headers()}
		if watcher.MetadataOnly {
			change.Size, _ = strconv.Atoi(change.Header.Get(nats.MsgSize))
		} else if change.Size > 0 {
			change.Value = msg.Data()
		}
		if change.Key != anchorKey {
			watcher.OnChange(change)
		}
		if meta.NumPending == 0 {
			watcher.OnCaughtUp(change.Revision)
		}
	}
}

// Subscribe calls onWrite with each key under keyPrefix that any process writes from now on, until ctx ends.
// It costs the server no consumer, but misses writes while disconnected, and also reports rejected ones.
func (b *Bucket) Subscribe(ctx context.Context, keyPrefix string, onWrite func(keySuffix string, value []byte)) error {
	prefix := b.prefix + keyPrefix
	return b.conn.Subscribe(ctx, prefix+">", func(msg *nats.Msg) { onWrite(strings.TrimPrefix(msg.Subject, prefix), msg.Data) })
}
