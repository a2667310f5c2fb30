package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/message"
)

// Publisher stores outboxes. It is safe for concurrent use.
type Publisher struct {
	conn      *nats.Conn
	topology  *Topology
	isolation *Isolation
	log       *slog.Logger
}

// Publish stores everything in out and then sends its replies. It retries until ctx ends;
// after an error, any part may have been stored.
func (p *Publisher) Publish(ctx context.Context, out *message.Outbox) error {
	p.failOversized(out)
	return p.storeOrFailItems(ctx, out)
}

// storeChecked stores an outbox that has passed failOversized.
func (p *Publisher) storeChecked(ctx context.Context, out *message.Outbox) error {
	t := p.topology
	var writes []func() error
	add := func(itemCount int, write func() error) {
		if itemCount > 0 {
			writes = append(writes, write)
		}
	}
	add(len(out.Raw), func() error { return t.Raw.PublishItems(ctx, "", out.Raw) })
	add(len(out.Parsed), func() error { return p.publishInLanes(ctx, t.Parsed, out.Parsed) })
	add(len(out.Matched), func() error { return p.publishInLanes(ctx, t.Matched, out.Matched) })
	add(len(out.Incidents), func() error { return t.Incidents.PublishItems(ctx, "", out.Incidents) })
	add(len(out.Broadcasts), func() error { return t.Broadcasts.Set(ctx, time.Now(), out.Broadcasts...) })
	add(len(out.FastPath), func() error { return p.publishFastPath(ctx, out.FastPath) })
	add(len(out.Queued), func() error { return t.Queues.Push(ctx, out.Queued) })
	add(len(out.Scheduled), func() error { return t.Scheduled.Add(ctx, out.Scheduled) })
	add(len(out.Retries), func() error { return t.Retries.Add(ctx, out.Retries) })
	add(len(out.Releases), func() error { return t.Releases.PublishItems(ctx, "", out.Releases) })
	add(len(out.Journal), func() error { return t.Journal.PublishItems(ctx, "", out.Journal) })
	if err := runParallel(writes); err != nil {
		return err
	}
	// Last, because a process that reads a final progress assumes that the journal has that status.
	if err := t.Queues.Progress.Save(ctx, out); err != nil {
		return err
	}
	p.sendReplies(out.Replies)
	return nil
}

func (p *Publisher) publishInLanes[T Item](ctx context.Context, stream *bus.FrameStream[T], items []T) error {
	for _, lane := range p.isolation.splitByLane(items, T.Origin) {
		if err := stream.PublishItems(ctx, "", lane); err != nil {
			return err
		}
	}
	return nil
}

func (p *Publisher) publishFastPath(ctx context.Context, deliveries []*message.Delivery) error {
	byType := map[string][]*message.Delivery{}
	for _, d := range deliveries {
		byType[d.ChannelType] = append(byType[d.ChannelType], d)
	}
	for channelType, deliveries := range byType {
		if err := p.topology.FastPath.PublishItems(ctx, channelType, deliveries); err != nil {
			return err
		}
	}
	return nil
}

// sendReplies uses core NATS. A lost reply only turns a 200 response into a 202.
func (p *Publisher) sendReplies(replies map[string][]*message.IngestResult) {
	for subject, results := range replies {
		data := []byte{bus.FormatVersion}
		for i, result := range results {
			data, _ = result.MarshalMsg(data)
			if len(data) >= bus.MaxFrameBytes || i == len(results)-1 {
				_ = p.conn.Publish(subject, data)
				data = data[:1]
			}
		}
	}
}

// runParallel runs writes concurrently, since each mostly waits for the fsync of a different file.
func runParallel(writes []func() error) error {
	if len(writes) == 0 {
		return nil
	}
	errs := make([]error, len(writes))
	var others sync.WaitGroup
	for i := 1; i < len(writes); i++ {
		others.Go(func() { errs[i] = writes[i]() })
	}
	errs[0] = writes[0]()
	others.Wait()
	return errors.Join(errs...)
}
