package admin

import (
	"context"
	"errors"
	"time"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/expr/condition"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/store"
)

func (a *Admin) parseFilter(r *request) (store.Filter, error) {
	get := r.query.Get
	filter := store.Filter{
		Source: get("source"), Event: get("event"), Rule: get("rule"), Channel: get("channel"),
		Ref: get("ref"), Contact: get("contact"), To: get("to"), EventID: get("event_id"), Text: get("q"),
	}
	var statusErr, whereErr, hideErr, sinceErr, untilErr error
	filter.Statuses, statusErr = r.parseStatusParam(message.Statuses)
	filter.Where, whereErr = compileWhere(r.query["where"], a.opts.Config.Zone)
	filter.HideFiltered, hideErr = r.parseBoolParam("hide_filtered")
	filter.Since, sinceErr = r.parseTimeParam("since")
	filter.Until, untilErr = r.parseTimeParam("until")
	if err := errors.Join(statusErr, whereErr, hideErr, sinceErr, untilErr); err != nil {
		return filter, err
	}
	if !filter.Until.IsZero() && filter.Until.Before(filter.Since) {
		return filter, newParamError("until", "must not be before since")
	}
	return filter, nil
}

func compileWhere(expressions []string, zone *time.Location) (where condition.List, err error) {
	for _, expression := range expressions {
		spec, err := condition.ParseExpression(expression)
		if err != nil {
			return nil, newParamError("where", "%v", err)
		}
		compiled, err := condition.Compile([]condition.Spec{spec}, zone)
		if err != nil {
			return nil, newParamError("where", "%q: %v", expression, errors.Unwrap(err))
		}
		where = append(where, compiled...)
	}
	return where, nil
}

func (a *Admin) listRecords(r *request) (any, error) {
	filter, err := a.parseFilter(r)
	if err != nil {
		return nil, err
	}
	page, err := r.parsePage[api.LogRecord]()
	if err != nil {
		return nil, err
	}
	page.Data = []api.LogRecord{}
	page.Total, page.IsTotalLowerBound, err = a.opts.MessageLog.List(r.ctx, filter, (page.Page-1)*page.PageSize, page.PageSize, func(stored *store.RecordWithEvent) {
		page.Data = append(page.Data, toAPIStoredRecord(stored, pageFieldBytes/page.PageSize))
	})
	return page, err
}

func (a *Admin) getRecord(r *request) (any, error) {
	stored, err := a.opts.MessageLog.GetRecord(r.ctx, r.pathParam("id"))
	if err != nil {
		return nil, err
	}
	return toAPIRecordDetail(stored), nil
}

func (a *Admin) ignoreRecord(r *request) (any, error) {
	return toActionResponse(a.opts.MessageLog.Ignore(r.ctx, r.pathParam("id")))
}

func (a *Admin) deleteRecord(r *request) (any, error) {
	return nil, a.opts.MessageLog.Delete(r.ctx, r.pathParam("id"))
}

func (a *Admin) resendRecord(r *request) (any, error) {
	var input api.ResendRequest
	if err := r.decodeBody(&input); err != nil {
		return nil, err
	}
	return toActionResponse(a.opts.MessageLog.Resend(r.ctx, r.pathParam("id"), input.ToChannel))
}

func (a *Admin) resendRecords(r *request) (any, error) {
	var input api.ResendRequest
	if err := r.decodeBody(&input); err != nil {
		return nil, err
	}
	return a.newBulkHandler(func(ctx context.Context, filter store.Filter, dryRun bool) (api.BulkResult, error) {
		return a.opts.MessageLog.ResendAll(ctx, filter, input.ToChannel, dryRun)
	})(r)
}

// rejectBody rejects a body that has fields: ignoring a filter or dry_run there would affect unintended records.
func rejectBody(handle handler) handler {
	return func(r *request) (any, error) {
		if r.decodeBody(new(struct{})) != nil {
			return nil, errkind.Invalid(errors.New("this operation accepts no body: pass filters and dry_run as query parameters"))
		}
		return handle(r)
	}
}

// newBulkHandler serves a bulk action. It has no timeout.
func (a *Admin) newBulkHandler(action func(ctx context.Context, filter store.Filter, dryRun bool) (api.BulkResult, error)) handler {
	return func(r *request) (any, error) {
		filter, filterErr := a.parseFilter(r)
		dryRun, flagErr := r.parseBoolParam("dry_run")
		if err := errors.Join(filterErr, flagErr); err != nil {
			return nil, err
		}
		ctx, cancel := r.newLongRunningContext()
		defer cancel()
		return action(ctx, filter, dryRun)
	}
}
