package store

import (
	"context"
	"database/sql"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/tidings/tidings/internal/message"
)

// [Store.GetIncident] returns at most this many of the alerts, and of the latest timeline entries.
const (
	maxListedAlerts   = 10_000
	maxListedTimeline = 1000
)

// IncidentFilter selects incidents. Its zero value selects all.
type IncidentFilter struct {
	Statuses []message.IncidentStatus
	Rule     string // the name that the rule had at the incident's last change
	// RuleIDs, unless it is nil, has the only rules whose incidents are selected.
	RuleIDs []int64
	// Query is an incident's ID, or a part of its title or of the key, name, summary or fields of one of its alerts.
	// It ignores case, which on SQLite holds for ASCII letters only.
	Query string
}

// ListIncidents returns a page of the incidents that filter selects, newest first, and their total number.
func (s *Store) ListIncidents(ctx context.Context, filter IncidentFilter, offset, limit int64) (page []message.Incident, total int64, err error) {
	if filter.RuleIDs != nil && len(filter.RuleIDs) == 0 {
		return nil, 0, nil
	}
	if total, err = s.selectIncidents(filter).Count(ctx); err != nil {
		return nil, 0, err
	}
	page, err = scanRows(ctx, s.selectIncidents(filter).OrderExpr("id DESC").Offset(offset).Limit(limit), scanIncident)
	return page, total, err
}

var likeEscaper = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")

func (s *Store) selectIncidents(filter IncidentFilter) *bun.SelectQuery {
	query := s.reader.NewSelect().Table("incidents").ColumnExpr("id, version, " + incidentColumns)
	if len(filter.Statuses) > 0 {
		query.Where("status IN ?", bun.Tuple(filter.Statuses))
	}
	if filter.Rule != "" {
		query.Where("rule = ?", toQueryText(filter.Rule))
	}
	if filter.RuleIDs != nil {
		query.Where("rule_id IN ?", bun.Tuple(filter.RuleIDs))
	}
	if text := toQueryText(filter.Query); text != "" {
		contains := func(column string) string { return "LOWER(" + column + ") LIKE LOWER(?1) ESCAPE '!'" }
		inAlert := strings.Join([]string{contains("a.alert_key"), contains("a.name"), contains("a.summary"), contains("a.fields")}, " OR ")
		query.Where("id = ?0 OR "+contains("title")+" OR EXISTS (SELECT 1 FROM incident_alerts AS a WHERE a.incident_id = incidents.id AND ("+inAlert+"))",
			text, "%"+likeEscaper.Replace(text)+"%")
	}
	return query
}

// toQueryText replaces NUL, because bun writes values into the statement's text.
func toQueryText(value string) string { return strings.ReplaceAll(value, "\x00", "\uFFFD") }

// GetIncident returns an incident with its alerts, firing ones first and then by start, and its timeline, or [ErrNotFound].
func (s *Store) GetIncident(ctx context.Context, id string) (detail message.IncidentDetail, err error) {
	if !isID(id) {
		return detail, ErrNotFound
	}
	found, err := scanRows(ctx, s.selectIncidents(IncidentFilter{}).Where("id = ?", id), scanIncident)
	if err != nil {
		return detail, err
	}
	if len(found) == 0 {
		return detail, ErrNotFound
	}
	detail.Incident = found[0]
	alerts := s.reader.NewSelect().Table("incident_alerts").ColumnExpr("id, "+alertColumns).Where("incident_id = ?", id)
	if detail.Alerts, err = scanRows(ctx, alerts.OrderExpr("status, started_at, event_id").Limit(maxListedAlerts), scanAlert); err != nil {
		return detail, err
	}
	timeline := s.reader.NewSelect().Table("incident_timeline").ColumnExpr(timelineColumns).Where("incident_id = ?", id)
	detail.Timeline, err = scanRows(ctx, timeline.OrderExpr("sequence DESC").Limit(maxListedTimeline), scanTimelineEntry)
	slices.Reverse(detail.Timeline)
	return detail, err
}

// scanRows runs query, and converts each row with scan.
func scanRows[T any](ctx context.Context, query *bun.SelectQuery, scan func(*sql.Rows, *T) error) (items []T, err error) {
	rows, err := query.Rows(ctx)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var item T
		if err := scan(rows, &item); err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, rows.Err()
}

func scanIncident(rows *sql.Rows, i *message.Incident) error {
	var group []byte
	err := rows.Scan(&i.ID, &i.Version, &i.RuleID, &i.Rule, &i.Team, &i.SourceID, &i.Source, &i.Status, &i.Title, &i.Severity,
		&group, &i.AlertCount, &i.FiringCount, &i.MuteReason, &i.EscalationStep, millisScanner{&i.NextStepAt},
		&i.AcknowledgedBy, millisScanner{&i.AcknowledgedAt}, &i.ResolvedBy, millisScanner{&i.ResolvedAt}, millisScanner{&i.CreatedAt}, millisScanner{&i.UpdatedAt})
	if err != nil {
		return err
	}
	return json.Unmarshal(group, &i.Group)
}

func scanAlert(rows *sql.Rows, a *message.Alert) error {
	return rows.Scan(&a.ID, &a.Key, &a.Status, &a.Name, &a.Severity, &a.Summary, &a.EventID, &a.EventName, &a.Fields,
		millisScanner{&a.StartedAt}, millisScanner{&a.ResolvedAt})
}

func scanTimelineEntry(rows *sql.Rows, e *message.TimelineEntry) error {
	return rows.Scan(&e.Sequence, millisScanner{&e.Time}, &e.Kind, &e.Text, &e.Actor, &e.Comment, &e.EventID)
}

// millisScanner reverses toMillis.
type millisScanner struct{ target *time.Time }

// Scan implements [sql.Scanner].
func (m millisScanner) Scan(value any) error {
	var millis sql.NullInt64
	if err := millis.Scan(value); err != nil {
		return fmt.Errorf("scan a time: %w", err)
	}
	if millis.Int64 != 0 {
		*m.target = time.UnixMilli(millis.Int64)
	}
	return nil
}
