package admin

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/dryrun"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/messagelog"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/store"
)

func (a *Admin) listEvents(r *request) (any, error) {
	filter, filterErr := a.parseFilter(r)
	pageSize, sizeErr := r.parsePositiveParam("page_size", api.DefaultPageSize)
	if err := errors.Join(filterErr, sizeErr); err != nil {
		return nil, err
	}
	return a.opts.MessageLog.ListEvents(r.ctx, filter, r.query.Get("before"), min(pageSize, api.MaxPageSize))
}

func (a *Admin) replayEvents(r *request) (any, error) {
	return a.newBulkHandler(func(ctx context.Context, filter store.Filter, dryRun bool) (api.BulkResult, error) {
		if dryRun {
			return a.opts.MessageLog.PlanReplayAll(ctx, filter, a.predictReplayChannels)
		}
		action := a.opts.AuditLog.NewAction(r.ctx, audit.Replay, audit.KindEvents, "", r.principal.Team)
		action.Entry.Details = messagelog.DescribeFilter(filter)
		result, err := a.opts.MessageLog.ReplayAll(ctx, filter, action.Begin)
		if result.Count > 0 { // also if an error ended it early
			action.End(map[string]any{"count": result.Count})
		}
		return result, err
	})(r)
}

// replayedStatuses are the statuses of a preview's messages that a replay sends, since it skips deduplication and caps.
var replayedStatuses = []message.Status{message.Pending, message.Duplicate, message.Capped}

func (a *Admin) predictReplayChannels(ctx context.Context, stored *message.Event) (channels []string, err error) {
	preview, err := dryrun.Preview(ctx, a.opts.Replica.Snapshot(), a.opts.Keys, a.opts.Directory, a.opts.OptOuts.Registry, api.PreviewRequest{}, stored, time.Now())
	for _, event := range preview.Events {
		for _, rule := range event.Rules {
			for _, planned := range rule.Messages {
				if planned.Channel != "" && slices.Contains(replayedStatuses, planned.Status) && !slices.Contains(channels, planned.Channel) {
					channels = append(channels, planned.Channel)
				}
			}
		}
	}
	return channels, err
}

func (a *Admin) getEvent(r *request) (any, error) {
	id := r.pathParam("id")
	event, err := a.opts.MessageLog.GetEvent(r.ctx, id)
	if err != nil {
		return nil, err
	}
	response := toAPIEvent(event)
	response.RecordCount, _, err = a.opts.MessageLog.List(r.ctx, store.Filter{EventID: id}, 0, api.MaxPageSize, func(stored *store.RecordWithEvent) {
		record := toAPIRecord(&stored.Record, "", pageFieldBytes/api.MaxPageSize)
		record.Alert = incidents.NameAlert(stored.Event)
		response.Records = append(response.Records, record)
	})
	return response, err
}

func (a *Admin) replayEvent(r *request) (any, error) {
	id := r.pathParam("id")
	action := a.opts.AuditLog.NewAction(r.ctx, audit.Replay, audit.KindEvents, id, r.principal.Team)
	submitted, err := a.opts.MessageLog.Replay(r.ctx, id, action.Begin)
	if err == nil {
		action.End(map[string]any{"event_id": submitted.ID})
	}
	return submitted, err
}

func (a *Admin) sendEvent(r *request) (any, error) {
	var input api.EventRequest
	key, keyErr := r.parseObjectKey(catalog.Sources, "id")
	if err := errors.Join(keyErr, r.decodeBody(&input)); err != nil {
		return nil, err
	}
	if limit := a.opts.Config.Server.MaxBody; len(input.Body) > int(limit) {
		return nil, newParamError("body", "exceeds server.max_body (%v)", limit)
	}
	source, err := a.opts.Catalog.Get(r.ctx, key)
	if err != nil {
		return nil, err
	}
	if source.(*catalog.Source).Status != catalog.Enabled {
		return nil, errkind.Conflict(errors.New(catalog.Describe(source) + " is disabled"))
	}
	head := source.Head()
	action := a.opts.AuditLog.NewAction(r.ctx, audit.Send, string(catalog.Sources), head.Name, head.Team)
	submitted, err := a.opts.MessageLog.Submit(r.ctx, head.Name, snapshot.Request{Name: input.Event, Body: []byte(input.Body)}, action.Begin)
	if err == nil {
		action.End(map[string]any{"event_id": submitted.ID})
	}
	return submitted, err
}
