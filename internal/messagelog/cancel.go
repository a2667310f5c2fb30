package messagelog

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/report"
	"github.com/tidings/tidings/internal/store"
)

var ignorableStatuses = []message.Status{message.Pending, message.Retrying, message.Failed}

// Ignore cancels the delivery of a pending, retrying or failed record, and returns its new state.
func (s *Service) Ignore(ctx context.Context, id string) (*store.RecordWithEvent, error) {
	return s.applyToOne(ctx, id, ignoreAction{s})
}

// IgnoreAll ignores the records that match filter.
func (s *Service) IgnoreAll(ctx context.Context, filter store.Filter, dryRun bool) (report.BulkResult, error) {
	return s.applyToAll(ctx, filter, ignorableStatuses, ignoreAction{s}, dryRun)
}

// Delete deletes a record, and cancels its delivery if it may still be sent.
func (s *Service) Delete(ctx context.Context, id string) error {
	_, err := s.applyToOne(ctx, id, deleteAction{s})
	return err
}

// DeleteAll deletes the records that match filter.
func (s *Service) DeleteAll(ctx context.Context, filter store.Filter, dryRun bool) (report.BulkResult, error) {
	return s.applyToAll(ctx, filter, nil, deleteAction{s}, dryRun)
}

// CancelDeliveries cancels the deliveries of active records, which the caller then deletes under the log's write lock.
func (s *Service) CancelDeliveries(ctx context.Context, records []*message.LogRecord) error {
	var out message.Outbox
	for _, record := range records {
		cancelRecord(record, "erased by an operator", &out)
	}
	return s.publish(ctx, &out)
}

type ignoreAction struct{ *Service }

func (ignoreAction) describe(map[string]any) audit.Action { return audit.Ignore }

func (ignoreAction) checkEligible(stored *store.RecordWithEvent) error {
	if !slices.Contains(ignorableStatuses, stored.Record.Status) {
		return fmt.Errorf("is %s: only a pending, retrying or failed record can be ignored", stored.Record.Status)
	}
	return nil
}

func (a ignoreAction) apply(ctx context.Context, tx store.LogTx, storedRecords []*store.RecordWithEvent) ([]actionResult, error) {
	var out message.Outbox
	results := make([]actionResult, len(storedRecords))
	for i, stored := range storedRecords {
		stored.Record.IgnoredBy = access.FromContext(ctx).Name
		results[i].record = cancelRecord(&stored.Record, "ignored by an operator", &out)
	}
	if err := a.publish(ctx, &out); err != nil {
		return nil, err
	}
	// Write SQL directly as well as through the journal, so that the caller reads its own write.
	return results, tx.Write(ctx, out.Journal)
}

type deleteAction struct{ *Service }

func (deleteAction) describe(map[string]any) audit.Action { return audit.Delete }

func (deleteAction) checkEligible(*store.RecordWithEvent) error { return nil }

func (a deleteAction) apply(ctx context.Context, tx store.LogTx, storedRecords []*store.RecordWithEvent) ([]actionResult, error) {
	var out message.Outbox
	ids := make([]string, len(storedRecords))
	for i, stored := range storedRecords {
		if ids[i] = stored.Record.ID; stored.Record.IsActive() {
			cancelRecord(&stored.Record, "deleted by an operator", &out)
		}
	}
	if err := a.publish(ctx, &out); err != nil {
		return nil, err
	}
	return make([]actionResult, len(storedRecords)), tx.Delete(ctx, ids...)
}

// cancelRecord marks record as ignored, and appends its previous reason to reason.
// An attempt in progress may still succeed, which then overrides this status.
func cancelRecord(record *message.LogRecord, reason string, out *message.Outbox) message.LogRecord {
	d := &message.Delivery{Record: *record}
	if record.IsActive() {
		d.Location = message.Elsewhere
		if record.KeyRelease != nil {
			d.Releases = []message.DedupeKeyRelease{*record.KeyRelease}
		}
	}
	machine := delivery.Machine{Outbox: out, Now: time.Now()}
	machine.Transition(d, delivery.Change{Trigger: delivery.Cancel, Reason: delivery.AppendLastReason(reason, record)})
	return d.Record
}
