package store

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/tidings/tidings/internal/message"
)

// The columns of the incident tables, besides their keys and versions.
const (
	incidentColumns = "rule_id, rule, team, source_id, source, status, title, severity, group_fields, alert_count, firing_count, mute_reason, " +
		"escalation_step, next_step_at, acknowledged_by, acknowledged_at, resolved_by, resolved_at, created_at, updated_at"
	alertColumns    = "alert_key, status, name, severity, summary, event_id, event_name, fields, started_at, resolved_at"
	timelineColumns = "sequence, time, kind, text, actor, comment, event_id"

	// maxTextBytes is the size of a TEXT column in MySQL.
	maxTextBytes = 1<<16 - 1
)

// saveIncidents applies the changes of incidents, which may be late, duplicated or out of order.
func (b *writeBatch) saveIncidents(ctx context.Context, tx bun.Tx) error {
	if len(b.incidents) == 0 {
		return nil
	}
	incidents := b.store.newVersionedUpsert(ctx, tx, "incidents", "id", incidentColumns)
	alerts := b.store.newVersionedUpsert(ctx, tx, "incident_alerts", "incident_id, id", alertColumns)
	timeline := b.store.newBulkInsert(ctx, tx, b.store.insertIgnoreSQL()+" incident_timeline (incident_id, "+timelineColumns+")", "")
	for _, change := range b.incidents {
		i := &change.Incident
		if _, err := parseIDTime(i.ID); b.rejectOnError(err) {
			continue
		}
		group, _ := json.Marshal(i.Group, jsontext.AllowInvalidUTF8(true)) // strings always encode
		incidents.add(i.ID, i.Version, i.RuleID, toText(i.Rule), toText(i.Team), i.SourceID, toText(i.Source), string(i.Status), toText(i.Title), toText(i.Severity),
			string(group), i.AlertCount, i.FiringCount, toText(i.MuteReason), i.EscalationStep, toMillis(i.NextStepAt),
			toText(i.AcknowledgedBy), toMillis(i.AcknowledgedAt), toText(i.ResolvedBy), toMillis(i.ResolvedAt), toMillis(i.CreatedAt), toMillis(i.UpdatedAt))
		for _, a := range change.Alerts {
			alerts.docs = append(alerts.docs, a.Fields...) // counts towards the size of the statement
			alerts.add(i.ID, a.ID, i.Version, toText(a.Key), string(a.Status), toText(a.Name), toText(a.Severity), toText(a.Summary),
				a.EventID, toText(a.EventName), strings.ToValidUTF8(string(a.Fields), "\uFFFD"), toMillis(a.StartedAt), toMillis(a.ResolvedAt))
		}
		for _, e := range change.Timeline {
			timeline.add(i.ID, e.Sequence, toMillis(e.Time), string(e.Kind), toText(e.Text), toText(e.Actor), toText(e.Comment), e.EventID)
		}
	}
	for _, insert := range []*bulkInsert{incidents, alerts, timeline} {
		if err := insert.finish(); err != nil {
			return err
		}
	}
	return nil
}

// newVersionedUpsert inserts rows of the columns keys, "version" and columns. A row replaces a stored one unless that has a later version.
func (s *Store) newVersionedUpsert(ctx context.Context, tx bun.Tx, table, keys, columns string) *bulkInsert {
	assignment := s.dialectSQL("%[1]s = excluded.%[1]s", "%[1]s = IF(VALUES(version) >= version, VALUES(%[1]s), %[1]s)")
	var assignments []string
	for column := range strings.SplitSeq(columns+", version", ", ") { // last, because MySQL assigns in order
		assignments = append(assignments, fmt.Sprintf(assignment, column))
	}
	update := strings.Join(assignments, ", ")
	suffix := s.dialectSQL("ON CONFLICT DO UPDATE SET "+update+" WHERE excluded.version >= version", "ON DUPLICATE KEY UPDATE "+update)
	return s.newBulkInsert(ctx, tx, fmt.Sprintf("INSERT INTO %s (%s, version, %s)", table, keys, columns), suffix)
}

// toText returns value in a form that MySQL accepts for a TEXT column. One rejected value would fail its whole batch.
func toText(value string) string {
	return strings.ToValidUTF8(value[:min(len(value), maxTextBytes)], "")
}

func toMillis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// pruneIncidents deletes the incidents in r that resolved before its cutoff, with their alerts and timelines.
func (s *Store) pruneIncidents(ctx context.Context, r pruneRange) error {
	return s.forEachIDBatch(ctx, "incidents", r, func(ctx context.Context, tx bun.Tx, batch []string) error {
		var ids []string
		err := tx.NewSelect().Table("incidents").Column("id").
			Where("id BETWEEN ? AND ? AND status = ? AND updated_at < ?", batch[0], batch[len(batch)-1], message.Resolved, r.recordCutoff.UnixMilli()).Scan(ctx, &ids)
		if err != nil || len(ids) == 0 {
			return err
		}
		for _, table := range []string{"incident_alerts", "incident_timeline"} {
			if _, err := tx.ExecContext(ctx, "DELETE FROM "+table+" WHERE incident_id IN ?", bun.Tuple(ids)); err != nil {
				return err
			}
		}
		return deleteByID(ctx, tx, "incidents", ids)
	})
}
