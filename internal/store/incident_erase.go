package store

import (
	"context"
	"database/sql"
	"strconv"

	"github.com/uptrace/bun"

	"github.com/tidings/tidings/internal/message"
)

// EraseFromIncidents removes the name of a contact who was on call or gave a command from the history of incidents.
func (s *Store) EraseFromIncidents(ctx context.Context, contactName string) error {
	type timelineRow struct {
		message.TimelineEntry
		incidentID string
	}
	name := toQueryText(contactName)
	query := s.reader.NewSelect().Table("incident_timeline").ColumnExpr("incident_id, sequence, kind, text, actor, comment").
		Where("INSTR(text, ?) > 0 OR INSTR(text, ?) > 0", name, strconv.Quote(name))
	candidates, err := scanRows(ctx, query, func(rows *sql.Rows, row *timelineRow) error {
		return rows.Scan(&row.incidentID, &row.Sequence, &row.Kind, &row.Text, &row.Actor, &row.Comment)
	})
	if err != nil {
		return err
	}
	return s.runWriteTx(ctx, func(ctx context.Context, tx bun.Tx) error {
		for _, row := range candidates {
			isActor := row.Actor == name
			if !row.EraseContact(name) {
				continue
			}
			_, err := tx.ExecContext(ctx, "UPDATE incident_timeline SET text = ?, actor = ?, comment = ? WHERE incident_id = ? AND sequence = ?",
				toQueryText(row.Text), toQueryText(row.Actor), toQueryText(row.Comment), row.incidentID, row.Sequence)
			if err == nil && isActor {
				_, err = tx.ExecContext(ctx, `UPDATE incidents SET acknowledged_by = CASE acknowledged_by WHEN ?0 THEN ?1 ELSE acknowledged_by END,
					resolved_by = CASE resolved_by WHEN ?0 THEN ?1 ELSE resolved_by END WHERE id = ?2`, name, message.ErasedName, row.incidentID)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
