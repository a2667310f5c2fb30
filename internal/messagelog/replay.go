package messagelog

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/report"
	"github.com/tidings/tidings/internal/store"
)

// maxReplayEvents limits a bulk replay, because neither deduplication nor caps limit what it sends.
const maxReplayEvents = 10_000

// ChannelPredictor returns the channels that a replay of event would be sent to, each once.
type ChannelPredictor func(ctx context.Context, event *message.Event) ([]string, error)

// ReplayAll replays, oldest first, each event that has a record that matches filter. Of a split body, it replays only those parts.
// The result counts events, and after an error those that were replayed before it.
func (s *Service) ReplayAll(ctx context.Context, filter store.Filter, beforeSubmit func() error) (report.BulkResult, error) {
	return s.visitReplays(ctx, filter, func(_ *message.Event, sourceName string, request snapshot.Request) ([]string, error) {
		submitted, err := s.Submit(ctx, sourceName, request, beforeSubmit)
		return submitted.Channels, err
	})
}

// PlanReplayAll is the dry run of [Service.ReplayAll].
func (s *Service) PlanReplayAll(ctx context.Context, filter store.Filter, predict ChannelPredictor) (report.BulkResult, error) {
	result, err := s.visitReplays(ctx, filter, func(old *message.Event, _ string, _ snapshot.Request) ([]string, error) { return predict(ctx, old) })
	result.DryRun = true
	return result, err
}

// replayVisitor handles one replay, and returns the channels that it reaches.
type replayVisitor func(old *message.Event, sourceName string, request snapshot.Request) ([]string, error)

func (s *Service) visitReplays(ctx context.Context, filter store.Filter, visit replayVisitor) (report.BulkResult, error) {
	result := report.BulkResult{Channels: map[string]int{}}
	ids, err := s.selectEventIDs(ctx, filter)
	if err != nil {
		return result, err
	}
	replayed := map[string]bool{}
	for _, id := range ids {
		channels, err := s.visitReplay(ctx, id, replayed, visit)
		if _, isIneligible := errors.AsType[*errkind.Error](err); isIneligible {
			result.Skipped++
			result.Reason = cmp.Or(result.Reason, err.Error())
			continue
		}
		if err != nil {
			return result, fmt.Errorf("bulk replay aborted after %d events: %w", result.Count, err)
		}
		result.Count++
		for _, channel := range channels {
			result.Channels[channel]++
		}
	}
	return result, nil
}

// visitReplay returns an [*errkind.Error] for an event that a bulk replay skips. replayed has the IDs of the events whose
// content has been replayed; visitReplay adds to it.
func (s *Service) visitReplay(ctx context.Context, id string, replayed map[string]bool, visit replayVisitor) ([]string, error) {
	old, err := s.GetEvent(ctx, id)
	if err != nil {
		return nil, err
	}
	parentID, originalID := message.RootID(id), id
	if old.ReplayOf != "" {
		originalID = old.ReplayOf + id[len(parentID):] // a part of a replayed body repeats the part with the same index
	}
	if replayed[parentID] || replayed[originalID] {
		replayed[id] = true
		return nil, errkind.Conflict(fmt.Errorf("event %s repeats an event that is also selected", id))
	}
	if old.Incident != nil {
		return nil, errkind.Conflict(fmt.Errorf("event %s is an incident's notification: resend its records instead", id))
	}
	sourceName, request, err := s.buildReplay(ctx, old)
	if err != nil {
		return nil, err
	}
	replayed[id], replayed[originalID] = true, true
	return visit(old, sourceName, request)
}

// selectEventIDs returns the events of the records that match filter, oldest first. It omits the summaries of digests, which no source sent.
func (s *Service) selectEventIDs(ctx context.Context, filter store.Filter) (ids []string, err error) {
	if filter.IsZero() {
		return nil, errFilterRequired
	}
	err = s.db.Walk(ctx, restrictToTeam(ctx, filter), func(stored *store.RecordWithEvent) error {
		id := stored.Record.EventID
		if stored.Record.IsSummary || len(ids) > 0 && ids[len(ids)-1] == id {
			return nil
		}
		if len(ids) == maxReplayEvents {
			return errkind.Invalid(fmt.Errorf("the filter selects more than %d events: narrow it with since and until, or resend instead", maxReplayEvents))
		}
		ids = append(ids, id)
		return nil
	})
	return ids, err
}
