// Package match is the stage that decides who receives an event. It runs the controls listed in
// controls.go on each rule, and passes render one target for each rule and channel.
//
// An event is decided in two phases. Planning is pure: it selects the rules and renders their keys.
// Execution reads and updates the history of those keys, and is retried after a write conflict.
// Both use the event's time, never the clock, so a redelivered event gets the same decision.
package match

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
)

// maxPlannedRecords bounds the memory of a batch whose events each match many rules.
const maxPlannedRecords = 20_000

// Stage holds the dependencies of the match stage.
type Stage struct {
	Runner   *pipeline.Runner
	Input    *bus.FrameStream[*message.Event]
	Releases *bus.FrameStream[*message.DedupeKeyRelease]
	Keys     *kv.Log
	Contacts contact.Directory
}

// Run matches parsed events, releases the keys of failed deliveries and compacts the keys, until ctx is done.
func (s Stage) Run(ctx context.Context) error {
	loops, ctx := errgroup.WithContext(ctx)
	loops.Go(func() error {
		return s.Runner.Run(ctx, pipeline.Stage[*message.Event]{Name: "match", Input: s.Input, Handle: s.handleEvents, IsolatesSources: true})
	})
	loops.Go(func() error {
		return s.Runner.Run(ctx, pipeline.Stage[*message.DedupeKeyRelease]{Name: "release", Input: s.Releases, Handle: s.handleReleases})
	})
	loops.Go(func() error {
		s.Keys.Run(ctx)
		return nil
	})
	return loops.Wait()
}

func (s Stage) handleEvents(ctx context.Context, snap *snapshot.Snapshot, batch []*message.Event, out *message.Outbox) error {
	plans, err := buildPlans(ctx, snap, s.Contacts, batch, maxPlannedRecords)
	if err != nil {
		return err
	}
	out.RemainingCount = len(batch) - len(plans)
	return executePlans(ctx, snap, s.Keys, plans, out)
}

func (s Stage) handleReleases(ctx context.Context, _ *snapshot.Snapshot, batch []*message.DedupeKeyRelease, out *message.Outbox) error {
	for _, release := range batch {
		if release.ReplyEvent != nil {
			out.AddReply(release.ReplyEvent, *release.Result)
		}
	}
	return ReleaseKeys(ctx, s.Keys, batch)
}
