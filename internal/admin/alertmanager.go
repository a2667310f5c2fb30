package admin

import (
	"bufio"
	"cmp"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/admin/alertmanager"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/httpserver"
)

// alertmanagerPrefix is the base path of Alertmanager's API. The edge serves POST /alerts.
const alertmanagerPrefix = "/api/v2"

func (a *Admin) listAlertmanagerRoutes() []route {
	startedAt := time.Now()
	getStatus := func(*request) (any, error) { return alertmanager.NewStatus(a.opts.Version, startedAt), nil }
	silences := silenceHandlers{alertmanager.Silences{Catalog: a.opts.Catalog, Now: time.Now}}
	alertParams := []string{"active", "silenced", "inhibited", "unprocessed", "muted", "filter", "receiver", "receiver_matchers"}
	return []route{
		{http.MethodGet, "/status", api.Viewer, teamNeutral, nil, getStatus},
		{http.MethodGet, "/receivers", api.Viewer, scopedToTeam, []string{"receiver_matchers"}, a.listReceivers},
		{http.MethodGet, "/alerts", api.Viewer, scopedToTeam, alertParams, a.listAlerts},
		{http.MethodGet, "/alerts/groups", api.Viewer, scopedToTeam, alertParams, a.listAlertGroups},
		{http.MethodGet, "/silences", api.Viewer, scopedToTeam, slices.Concat(alertmanager.SilenceStates, []string{"filter", "silenced", "inhibited"}), silences.list},
		{http.MethodPost, "/silences", api.Responder, scopedToTeam, nil, silences.save},
		{http.MethodGet, "/silence/{id}", api.Viewer, scopedToTeam, nil, silences.get},
		{http.MethodDelete, "/silence/{id}", api.Responder, scopedToTeam, nil, silences.expire},
	}
}

// adaptToAlertmanager gives a route's handler the conventions of Alertmanager's API:
// the key may be the Basic password, every success is a 200, and the body of an error is a JSON string.
func adaptToAlertmanager(handle fasthttp.RequestHandler) fasthttp.RequestHandler {
	return func(ctx *fasthttp.RequestCtx) {
		if password := httpserver.ParseBasicCredentials(ctx); len(password) > 0 {
			ctx.Request.Header.Set(fasthttp.HeaderAuthorization, "Bearer "+string(password))
		}
		handle(ctx)
		switch status := ctx.Response.StatusCode(); {
		case status == http.StatusNoContent:
			ctx.SetStatusCode(http.StatusOK)
		case status >= http.StatusBadRequest:
			httpserver.WriteJSON(ctx, status, gjson.GetBytes(ctx.Response.Body(), "message").Str)
		}
	}
}

// streamList writes items as a JSON array without buffering it, since it can have all firing alerts.
func streamList[T any](r *request, items []T) (any, error) {
	r.http.SetContentType("application/json")
	r.http.SetBodyStreamWriter(func(w *bufio.Writer) { _ = json.MarshalWrite(w, items) }) // fails only if the client has left
	return nil, nil
}

func (a *Admin) listReceivers(r *request) (any, error) {
	filter, err := r.parseMatchersParam("receiver_matchers")
	if err != nil {
		return nil, err
	}
	return streamList(r, alertmanager.ListReceivers(a.opts.Replica.Snapshot(), r.principal, filter))
}

func (a *Admin) listAlerts(r *request) (any, error) {
	listed, _, err := a.queryAlerts(r)
	if err != nil {
		return nil, err
	}
	return streamList(r, listed)
}

func (a *Admin) listAlertGroups(r *request) (any, error) {
	listed, query, err := a.queryAlerts(r)
	if err != nil {
		return nil, err
	}
	return streamList(r, alertmanager.GroupAlerts(listed, query))
}

func (a *Admin) queryAlerts(r *request) (listed []*alertmanager.Alert, query alertmanager.Query, err error) {
	for name, flag := range map[string]*bool{"active": &query.Active, "silenced": &query.Silenced, "inhibited": &query.Inhibited, "muted": &query.Muted} {
		if *flag, err = r.parseIncludeParam(name); err != nil {
			return nil, query, err
		}
	}
	var filterErr, receiverFilterErr error
	query.Filter, filterErr = r.parseMatchersParam("filter")
	query.ReceiverFilter, receiverFilterErr = r.parseMatchersParam("receiver_matchers")
	if err := cmp.Or(filterErr, receiverFilterErr); err != nil {
		return nil, query, err
	}
	if pattern := r.query.Get("receiver"); pattern != "" {
		if query.Receiver, err = alertmanager.CompileAnchored(pattern); err != nil {
			return nil, query, newParamError("receiver", "%w", err)
		}
	}
	listed, err = alertmanager.ListAlerts(r.ctx, a.opts.Conn, a.opts.Replica.Snapshot(), query, time.Now())
	return listed, query, err
}

// parseIncludeParam parses a boolean query parameter that defaults to true.
func (r *request) parseIncludeParam(name string) (bool, error) {
	if r.query.Get(name) == "" {
		return true, nil
	}
	return r.parseBoolParam(name)
}

func (r *request) parseMatchersParam(name string) (alertmanager.Filter, error) {
	filter, err := alertmanager.ParseFilter(r.query[name])
	if err != nil {
		return filter, newParamError(name, "%w", err)
	}
	return filter, nil
}

// silenceHandlers serve the silence operations of Alertmanager's API.
type silenceHandlers struct{ silences alertmanager.Silences }

func (h silenceHandlers) list(r *request) (any, error) {
	filter, err := r.parseMatchersParam("filter")
	var states []string
	for _, state := range alertmanager.SilenceStates {
		isIncluded, paramErr := r.parseIncludeParam(state)
		err = cmp.Or(err, paramErr)
		if isIncluded {
			states = append(states, state)
		}
	}
	if err != nil {
		return nil, err
	}
	return h.silences.List(r.ctx, filter, states)
}

func (h silenceHandlers) get(r *request) (any, error) {
	return h.silences.Get(r.ctx, r.pathParam("id"))
}

func (h silenceHandlers) save(r *request) (any, error) {
	var posted alertmanager.Silence
	if err := json.Unmarshal(r.body, &posted, json.MatchCaseInsensitiveNames(true)); err != nil {
		return nil, errkind.Invalid(fmt.Errorf("the body is not a silence: %w", err))
	}
	id, err := h.silences.Save(r.ctx, &posted)
	return map[string]string{"silenceID": id}, err
}

func (h silenceHandlers) expire(r *request) (any, error) {
	return nil, h.silences.Expire(r.ctx, r.pathParam("id"))
}
