package messagelog

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store"
)

// auditTrail writes the audit entries of one action. A bulk action has one entry per team, which each batch updates.
// An entry contains no recipient, content or ref, so that it outlives an erasure without defeating it.
type auditTrail struct {
	action  audit.Action
	details map[string]any
	isBulk  bool

	entriesByTeam map[string]*audit.Entry
}

func newAuditTrail(a operatorAction) *auditTrail {
	trail := &auditTrail{details: map[string]any{}, entriesByTeam: map[string]*audit.Entry{}}
	trail.action = a.describe(trail.details)
	return trail
}

// setBulkFilter marks the action as a bulk action on the records that match f.
func (t *auditTrail) setBulkFilter(f store.Filter) {
	t.isBulk = true
	maps.Copy(t.details, DescribeFilter(f))
}

// DescribeFilter returns f as the details of an audit entry, without the fields that may contain personal data.
func DescribeFilter(f store.Filter) map[string]any {
	details := map[string]any{"status": f.Statuses}
	for name, value := range map[string]string{"source": f.Source, "event": f.Event, "rule": f.Rule, "channel": f.Channel, "event_id": f.EventID} {
		if value != "" {
			details[name] = value
		}
	}
	for name, at := range map[string]time.Time{"since": f.Since, "until": f.Until} {
		if !at.IsZero() {
			details[name] = at.UTC().Truncate(time.Millisecond)
		}
	}
	return details
}

// save records in tx that the action was applied to records.
func (t *auditTrail) save(ctx context.Context, tx store.LogTx, records []*message.LogRecord) error {
	for _, record := range records {
		entry := t.entriesByTeam[record.Team]
		if entry == nil {
			entry = audit.NewEntry(ctx, t.action, audit.KindRecords, "", record.Team)
			entry.Details, t.entriesByTeam[record.Team] = maps.Clone(t.details), entry
		}
		if t.isBulk {
			recordCount, _ := entry.Details["count"].(int)
			entry.Details["count"] = recordCount + 1
		} else {
			entry.Name = record.ID
			entry.Details["rule"], entry.Details["channel"], entry.Details["status"] = record.Rule, record.Channel, record.Status
		}
	}
	return tx.SaveAuditEntries(ctx, slices.Collect(maps.Values(t.entriesByTeam))...)
}
