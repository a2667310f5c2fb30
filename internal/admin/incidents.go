package admin

import (
	"encoding/json/jsontext"
	"errors"
	"net/http"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store"
)

func (a *Admin) listIncidents(r *request) (any, error) {
	statuses, err := r.parseStatusParam(message.IncidentStatuses)
	if err != nil {
		return nil, err
	}
	filter := store.IncidentFilter{Statuses: statuses, Rule: r.query.Get("rule"), Query: r.query.Get("q")}
	return r.listPage(func(offset, limit int) ([]api.Incident, int, error) {
		stored, total, err := a.opts.Incidents.List(r.ctx, filter, offset, limit)
		page := make([]api.Incident, len(stored))
		for i := range stored {
			page[i] = toAPIIncident(&stored[i])
		}
		return page, total, err
	})
}

func (a *Admin) getIncident(r *request) (any, error) {
	detail, err := a.opts.Incidents.Get(r.ctx, r.pathParam("id"))
	if err != nil {
		return nil, err
	}
	response := api.IncidentDetail{Incident: toAPIIncident(&detail.Incident), Alerts: []api.IncidentAlert{}, Timeline: []api.TimelineEntry{}}
	for i := range detail.Alerts {
		response.Alerts = append(response.Alerts, toAPIAlert(&detail.Alerts[i]))
	}
	for _, e := range detail.Timeline {
		response.Timeline = append(response.Timeline, api.TimelineEntry{
			Time: e.Time, Kind: e.Kind, Text: e.Text, Actor: e.Actor, Comment: e.Comment, EventID: e.EventID,
		})
	}
	return response, nil
}

func (a *Admin) newIncidentHandler(action message.IncidentAction) handler {
	return func(r *request) (any, error) {
		var body api.IncidentCommand
		if err := r.decodeBody(&body); err != nil {
			return nil, err
		}
		audited := a.opts.AuditLog.NewAction(r.ctx, audit.Action(action), audit.KindIncidents, r.pathParam("id"), "")
		incident, err := a.opts.Incidents.Submit(r.ctx, incidents.Command{
			Action: action, IncidentID: r.pathParam("id"), Comment: body.Comment,
			BeforeSubmit: func(incident *message.Incident) error {
				audited.Entry.Team, audited.Entry.Details = a.opts.Incidents.FindTeam(incident), map[string]any{"rule": incident.Rule}
				return audited.Begin()
			},
		})
		if errors.Is(err, incidents.ErrPending) {
			r.http.SetStatusCode(http.StatusAccepted)
		} else if err != nil {
			return nil, err
		}
		audited.End(map[string]any{"status": incident.Status})
		return toAPIIncident(&incident), nil
	}
}

func (a *Admin) streamIncidents(r *request) (any, error) {
	queue, masker := newSSEQueue(), r.auth.newLinkMasker(r.principal)
	addIncident := func(incident *message.Incident) {
		queue.addEvents(1, func(int) []byte { return masker.mask(encodeSSE(api.IncidentEvent, toAPIIncident(incident))) })
	}
	stop, err := a.opts.Incidents.Follow(r.ctx, addIncident, queue.ReportGap)
	if err != nil {
		return nil, err
	}
	r.serveEvents(queue, stop)
	return nil, nil
}

func toAPIIncident(i *message.Incident) api.Incident {
	return api.Incident{
		ID: i.ID, Version: i.Version, Status: i.Status, Title: i.Title, Severity: i.Severity, RuleID: i.RuleID, Rule: i.Rule, Source: i.Source,
		Group: i.Group, AlertCount: i.AlertCount, FiringCount: i.FiringCount,
		MuteReason: i.MuteReason, EscalationStep: i.EscalationStep, NextStepAt: i.NextStepAt,
		AcknowledgedBy: i.AcknowledgedBy, AcknowledgedAt: i.AcknowledgedAt, ResolvedBy: i.ResolvedBy, ResolvedAt: i.ResolvedAt,
		CreatedAt: i.CreatedAt, UpdatedAt: i.UpdatedAt,
	}
}

func toAPIAlert(a *message.Alert) api.IncidentAlert {
	alert := api.IncidentAlert{
		ID: a.ID, Key: a.Key, Status: a.Status, Name: a.Name, Severity: a.Severity, Summary: a.Summary, MuteReason: a.MuteReason,
		EventID: a.EventID, Event: a.EventName, StartedAt: a.StartedAt, ResolvedAt: a.ResolvedAt,
	}
	if fields := jsontext.Value(a.Fields); fields.IsValid(jsontext.AllowDuplicateNames(true)) {
		alert.Fields = fields
	}
	return alert
}
