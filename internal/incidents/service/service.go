// Package service is the operators' view of incidents. It combines their current state in KV with their history in SQL,
// and shows a principal only the incidents of the rules that it can access.
package service

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/catalog/replica"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/report"
	"github.com/tidings/tidings/internal/store"
)

// historyTimeout bounds the use of SQL in calls that can do without it.
const historyTimeout = 2 * time.Second

// Service is safe for concurrent use.
type Service struct {
	Client  *incidents.Client
	Store   *store.Store
	Catalog *replica.Replica
	Journal *pipeline.JournalWriter
	Log     *slog.Logger
}

// List returns one page of the incidents that filter selects, newest first, and their total count.
func (s *Service) List(ctx context.Context, filter store.IncidentFilter, offset, limit int) ([]message.Incident, int, error) {
	if principal := access.FromContext(ctx); principal.Team != "" {
		filter.RuleIDs = []int64{}
		for _, rule := range s.Catalog.Snapshot().Rules() {
			if principal.CanAccess(rule.Team) {
				filter.RuleIDs = append(filter.RuleIDs, rule.ID)
			}
		}
	}
	page, total, err := s.Store.ListIncidents(ctx, filter, int64(offset), int64(limit))
	return page, int(total), err
}

// CountOpen returns the numbers of open incidents.
func (s *Service) CountOpen(ctx context.Context) (stats report.IncidentStats, err error) {
	if access.FromContext(ctx).Team == "" {
		totals, err := s.Client.GetTotals(ctx)
		return report.IncidentStats{Firing: totals.FiringCount, Acknowledged: totals.AcknowledgedCount}, err
	}
	for status, count := range map[message.IncidentStatus]*int{message.Firing: &stats.Firing, message.Acknowledged: &stats.Acknowledged} {
		if _, *count, err = s.List(ctx, store.IncidentFilter{Statuses: []message.IncidentStatus{status}}, 0, 1); err != nil {
			return stats, err
		}
	}
	return stats, nil
}

// Get returns the current state of an incident with its history. While SQL is unavailable, it returns what KV has.
func (s *Service) Get(ctx context.Context, id string) (message.IncidentDetail, error) {
	detail, err := s.Client.GetDetail(ctx, id)
	switch {
	case errors.Is(err, incidents.ErrNotFound):
		detail, err = s.Store.GetIncident(ctx, id)
	case err == nil:
		historyCtx, cancel := context.WithTimeout(ctx, historyTimeout)
		defer cancel()
		if history, err := s.Store.GetIncident(historyCtx, id); err == nil {
			addHistory(&detail, history)
		}
	}
	if errors.Is(err, store.ErrNotFound) || err == nil && !s.canAccess(access.FromContext(ctx), &detail.Incident) {
		return message.IncidentDetail{}, newNotFoundError(id)
	}
	return detail, err
}

// addHistory adds the alerts and timeline entries that KV no longer has. SQL may be behind, so an alert that has left KV is resolved whatever SQL says.
func addHistory(detail *message.IncidentDetail, history message.IncidentDetail) {
	isCurrent := map[string]bool{}
	for _, alert := range detail.Alerts {
		isCurrent[alert.ID] = true
	}
	for _, alert := range history.Alerts {
		if isCurrent[alert.ID] {
			continue
		}
		if alert.Status == message.Firing && history.Incident.Version <= detail.Incident.Version {
			alert.Status, alert.ResolvedAt = message.Resolved, detail.Incident.UpdatedAt
		}
		detail.Alerts = append(detail.Alerts, alert)
	}
	incidents.SortAlerts(detail.Alerts)
	timeline := append(history.Timeline, detail.Timeline...)
	slices.SortStableFunc(timeline, func(a, b message.TimelineEntry) int { return cmp.Compare(a.Sequence, b.Sequence) })
	detail.Timeline = slices.CompactFunc(timeline, func(a, b message.TimelineEntry) bool { return a.Sequence == b.Sequence })
}

// Submit applies a command in the name of the principal, and returns the incident's new state, which later calls reflect.
// It works while SQL is unavailable. With [incidents.ErrPending], it returns the earlier state.
func (s *Service) Submit(ctx context.Context, command incidents.Command) (message.Incident, error) {
	previous, err := s.Client.GetIncident(ctx, command.IncidentID)
	if errors.Is(err, incidents.ErrNotFound) {
		return s.getEnded(ctx, command.IncidentID)
	}
	if err != nil {
		return message.Incident{}, err
	}
	principal := access.FromContext(ctx)
	if !s.canAccess(principal, &previous) {
		return message.Incident{}, newNotFoundError(command.IncidentID)
	}
	command.Actor = principal.Name
	incident, err := s.Client.Submit(ctx, command)
	if err == nil {
		s.saveSummary(ctx, incident)
	}
	return incident, err
}

// getEnded returns an incident that KV no longer has, on which a command has no effect.
func (s *Service) getEnded(ctx context.Context, id string) (message.Incident, error) {
	detail, err := s.Get(ctx, id)
	if err == nil && detail.Incident.Status != message.Resolved {
		err = errkind.Conflict(errors.New("the incident is no longer open in NATS, so it cannot be changed"))
	}
	return detail.Incident, err
}

// saveSummary writes to SQL ahead of the journal, so that the next List has the command's result.
func (s *Service) saveSummary(ctx context.Context, incident message.Incident) {
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	if err := s.Store.Write(ctx, []*message.JournalEntry{{Incident: &message.IncidentDetail{Incident: incident}}}); err != nil {
		s.Log.Warn("cannot write an incident to the database; the journal will", "incident_id", incident.ID, "error", err)
	}
}

// Follow calls handle with each new state of an incident, until stop is called. It waits for SQL to store the earlier states,
// so that a subsequent List leaves no gap. It calls reportGap if that times out, or if states are lost later. Neither may block.
func (s *Service) Follow(ctx context.Context, handle func(*message.Incident), reportGap func()) (stop func(), err error) {
	principal := access.FromContext(ctx)
	stop, err = s.Journal.Subscribe(pipeline.JournalSubscriber{OnGap: reportGap, OnEntries: func(entries []*message.JournalEntry) {
		for _, entry := range entries {
			if entry.Incident != nil && s.canAccess(principal, &entry.Incident.Incident) {
				handle(&entry.Incident.Incident)
			}
		}
	}})
	if err == nil && !s.Journal.WaitUntilRecorded(ctx) {
		reportGap()
	}
	return stop, err
}

func (s *Service) canAccess(principal access.Principal, incident *message.Incident) bool {
	return principal.CanAccess(s.FindTeam(incident))
}

// FindTeam returns the team that the incident's rule belongs to now. The incident of a deleted rule has none.
func (s *Service) FindTeam(incident *message.Incident) string {
	if rule := s.Catalog.Snapshot().Rule(incident.RuleID); rule != nil {
		return rule.Team
	}
	return ""
}

func newNotFoundError(id string) error {
	return errkind.NotFoundf("there is no incident with the ID %.64q", id)
}
