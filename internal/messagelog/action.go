package messagelog

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/report"
	"github.com/tidings/tidings/internal/store"
)

// action is an operation on log records, selected by ID or by filter.
type action interface {
	// checkEligible returns why the action does not apply to a record. The message follows "record <id> ".
	checkEligible(*store.RecordWithEvent) error
	// apply executes the action on eligible records, and returns one result per record.
	apply(context.Context, store.LogTx, []*store.RecordWithEvent) ([]actionResult, error)
}

// operatorAction is an action that the audit log records.
type operatorAction interface {
	action
	// describe returns the name of the action, and adds its parameters to details.
	describe(details map[string]any) audit.Action
}

// actionResult is the record's new state, or the reason why it was skipped.
type actionResult struct {
	record     message.LogRecord
	skipReason error
}

var (
	errConcurrentUpdate = errors.New("was modified concurrently")
	errFilterRequired   = errkind.Invalid(errors.New("a filter is required, such as ?channel=ops or ?since=2h"))
)

// applyLocked rereads the records under the log's write lock, so that concurrent actions are serialized.
// trail is nil for an action that no operator caused.
func (s *Service) applyLocked(ctx context.Context, a action, trail *auditTrail, candidates []*store.RecordWithEvent) ([]actionResult, error) {
	ids, index, results := make([]string, len(candidates)), make(map[string]int, len(candidates)), make([]actionResult, len(candidates))
	for i, stored := range candidates {
		ids[i], index[stored.Record.Key()], results[i].skipReason = stored.Record.ID, i, errConcurrentUpdate
	}
	err := s.db.UpdateLog(ctx, func(tx store.LogTx) error {
		var eligible []*store.RecordWithEvent
		err := tx.ReadRecords(ctx, ids, func(stored *store.RecordWithEvent) error {
			// A record that was resent in the meantime has a different key.
			if i, found := index[stored.Record.Key()]; found {
				if results[i].skipReason = a.checkEligible(stored); results[i].skipReason == nil {
					eligible = append(eligible, stored)
				}
			}
			return nil
		})
		if err != nil || len(eligible) == 0 {
			return err
		}
		applied, err := a.apply(ctx, tx, eligible)
		var changed []*message.LogRecord
		for i := range applied {
			results[index[eligible[i].Record.Key()]] = applied[i]
			if applied[i].skipReason == nil {
				changed = append(changed, &eligible[i].Record)
			}
		}
		if err != nil || trail == nil {
			return err
		}
		return trail.save(ctx, tx, changed)
	})
	return results, err
}

func (s *Service) applyToOne(ctx context.Context, id string, a operatorAction) (*store.RecordWithEvent, error) {
	stored, err := s.GetRecord(ctx, id)
	if err != nil {
		return nil, err
	}
	applied, err := s.applyLocked(ctx, a, newAuditTrail(a), []*store.RecordWithEvent{stored})
	if err != nil {
		return nil, err
	}
	if applied[0].skipReason != nil {
		return nil, errkind.Conflict(fmt.Errorf("record %s %w", id, applied[0].skipReason))
	}
	return &store.RecordWithEvent{Record: applied[0].record, Event: stored.Event}, nil
}

// The size limits of one batch of a bulk action.
const (
	maxBatchRecords = 500
	maxBatchBytes   = 8 << 20
)

// bulkRun is the state of a bulk action in progress.
type bulkRun struct {
	service    *Service
	action     action
	trail      *auditTrail
	result     report.BulkResult
	batch      []*store.RecordWithEvent
	batchBytes int
}

// applyToAll applies a to the records that match filter, oldest first, in batches. defaultStatuses applies if filter has no status.
func (s *Service) applyToAll(ctx context.Context, filter store.Filter, defaultStatuses []message.Status, a operatorAction, dryRun bool) (report.BulkResult, error) {
	if filter.IsZero() {
		return report.BulkResult{}, errFilterRequired
	}
	if len(filter.Statuses) == 0 {
		filter.Statuses = defaultStatuses
	}
	b := bulkRun{service: s, action: a, trail: newAuditTrail(a), result: report.BulkResult{DryRun: dryRun, Channels: map[string]int{}}}
	b.trail.setBulkFilter(filter)
	err := s.db.Walk(ctx, restrictToTeam(ctx, filter), func(stored *store.RecordWithEvent) error { return b.add(ctx, stored) })
	if err == nil {
		err = b.flush(ctx)
	}
	if err != nil {
		return report.BulkResult{}, fmt.Errorf("bulk action aborted after %d records: %w", b.result.Count, err)
	}
	return b.result, nil
}

func (b *bulkRun) add(ctx context.Context, stored *store.RecordWithEvent) error {
	if skipReason := b.action.checkEligible(stored); skipReason != nil || b.result.DryRun {
		b.countResult(stored, skipReason)
		return nil
	}
	b.batch, b.batchBytes = append(b.batch, stored), b.batchBytes+len(stored.Payload())+stored.Record.Msgsize()
	if len(b.batch) < maxBatchRecords && b.batchBytes < maxBatchBytes {
		return nil
	}
	return b.flush(ctx)
}

func (b *bulkRun) flush(ctx context.Context) error {
	if len(b.batch) == 0 {
		return nil
	}
	results, err := b.service.applyLocked(ctx, b.action, b.trail, b.batch)
	if err != nil {
		return err
	}
	for i, applied := range results {
		b.countResult(b.batch[i], applied.skipReason)
	}
	b.batch, b.batchBytes = nil, 0
	return nil
}

func (b *bulkRun) countResult(stored *store.RecordWithEvent, skipReason error) {
	switch {
	case errors.Is(skipReason, errUpdatedDuringResend):
	case skipReason != nil:
		b.result.Skipped++
		b.result.Reason = cmp.Or(b.result.Reason, fmt.Sprintf("record %s %v", stored.Record.ID, skipReason))
	default:
		if b.result.Count++; stored.Record.Channel != "" {
			b.result.Channels[stored.Record.Channel]++
		}
	}
}
