package admin

import (
	"net/http"
	"slices"

	"github.com/fasthttp/router"
	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/httpserver"
	"github.com/tidings/tidings/internal/platform/units"
)

// maxAdminBodyBytes is large enough for a catalog of 100,000 objects.
const maxAdminBodyBytes = 64 << 20

// route is one operation of the API. Its role and scope are enforced before its handler runs. For example,
//
//	{post, "/message-logs/{id}/ignore", api.Responder, scopedToTeam, nil, a.ignoreRecord}
//
// needs the role responder or higher, and its handler must treat the records of teams other than request.principal's as missing.
// If params has dry_run, a viewer may call the route with dry_run=true, and the handler must then change nothing.
type route struct {
	method, path string
	role         api.Role // minimum role required
	scope        teamScope
	params       []string // accepted query parameters
	handle       handler
}

var (
	pageParams   = []string{"page", "page_size"}
	filterParams = []string{"source", "event", "status", "channel", "rule", "ref", "contact", "to", "event_id", "since", "until", "q", "where", "hide_filtered"}
	bulkParams   = slices.Concat(filterParams, []string{"dry_run"})
)

func (a *Admin) listRoutes() []route {
	const get, post, put, patch, del = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete
	keys := objectHandlers{a.opts.Catalog, catalog.APIKeys}
	routes := []route{
		{get, "/whoami", api.Viewer, teamNeutral, nil, a.getIdentity},
		{get, "/stats", api.Viewer, scopedToTeam, nil, a.getStats},
		{get, "/backup", api.Admin, closedToTeams, nil, a.streamBackup},

		{get, "/api-keys", api.Admin, scopedToTeam, slices.Concat([]string{"name"}, pageParams), keys.list},
		{post, "/api-keys", api.Admin, scopedToTeam, nil, keys.create},
		{get, "/api-keys/{id}", api.Admin, scopedToTeam, nil, keys.get},
		{del, "/api-keys/{id}", api.Admin, scopedToTeam, nil, keys.delete},
		{get, "/audit-logs", api.Viewer, scopedToTeam, auditParams, a.listAuditEntries},
		{get, "/audit-logs/{id}", api.Viewer, scopedToTeam, nil, a.getAuditEntry},
		{post, "/audit-logs/{id}/revert", api.Editor, scopedToTeam, nil, a.revertAuditEntry},

		{post, "/sources/{id}/rotate-key", api.Editor, scopedToTeam, nil, a.rotateKey},
		{post, "/sources/{id}/events", api.Editor, scopedToTeam, nil, a.sendEvent},
		{post, "/channels/{id}/test", api.Editor, scopedToTeam, nil, a.testChannel},
		{patch, "/rules/{id}/enable", api.Editor, scopedToTeam, nil, a.setRuleEnabled(true)},
		{patch, "/rules/{id}/disable", api.Editor, scopedToTeam, nil, a.setRuleEnabled(false)},
		{patch, "/rules/{id}/channels/{channel_id}/enable", api.Editor, scopedToTeam, nil, a.setRuleChannelEnabled(true)},
		{patch, "/rules/{id}/channels/{channel_id}/disable", api.Editor, scopedToTeam, nil, a.setRuleChannelEnabled(false)},
		{put, "/silences/by-name/{name:*}", api.Responder, scopedToTeam, nil, a.putSilence},
		{del, "/silences/by-name/{name:*}", api.Responder, scopedToTeam, nil, a.endSilence},
		{post, "/silences/preview", api.Viewer, scopedToTeam, nil, a.previewSilence},
		{post, "/catalog/apply", api.Editor, scopedToTeam, []string{"dry_run", "prune", "prune_contacts"}, a.applyCatalog},
		{get, "/catalog/export", api.Viewer, scopedToTeam, []string{"contacts"}, a.exportCatalog},
		{get, "/catalog/shared", api.Viewer, teamNeutral, nil, a.listSharedNames},
		{get, "/channel-types", api.Viewer, teamNeutral, nil, a.listChannelTypes},
		{get, "/presets", api.Viewer, teamNeutral, nil, listPresets},
		{post, "/preview", api.Viewer, scopedToTeam, nil, a.previewEvent},

		{get, "/schedules/on-call", api.Viewer, scopedToTeam, slices.Concat([]string{"at"}, pageParams), a.listOnCall},
		{get, "/schedules/{id}/on-call", api.Viewer, scopedToTeam, []string{"at"}, a.getOnCall},
		{get, "/schedules/{id}/calendar.ics", api.Viewer, scopedToTeam, []string{"contact", "key"}, a.getCalendar},
		{post, "/schedules/{id}/overrides", api.Responder, scopedToTeam, nil, a.addOverride},
		{get, "/heartbeats/status", api.Viewer, scopedToTeam, pageParams, a.listHeartbeatStatuses},
		{get, "/heartbeats/{id}/status", api.Viewer, scopedToTeam, nil, a.getHeartbeatStatus},

		{get, "/incidents", api.Viewer, scopedToTeam, slices.Concat([]string{"status", "rule", "q"}, pageParams), a.listIncidents},
		{get, "/incidents/stream", api.Viewer, scopedToTeam, nil, a.streamIncidents},
		{get, "/incidents/{id}", api.Viewer, scopedToTeam, nil, a.getIncident},
		{post, "/incidents/{id}/acknowledge", api.Responder, scopedToTeam, nil, a.newIncidentHandler(message.Acknowledge)},
		{post, "/incidents/{id}/unacknowledge", api.Responder, scopedToTeam, nil, a.newIncidentHandler(message.Unacknowledge)},
		{post, "/incidents/{id}/resolve", api.Responder, scopedToTeam, nil, a.newIncidentHandler(message.Resolve)},
		{post, "/incidents/{id}/silence", api.Responder, scopedToTeam, nil, a.newIncidentHandler(message.SilenceIncident)},

		{get, "/opt-outs", api.Viewer, closedToTeams, slices.Concat(optOutParams, pageParams), a.listOptOuts},
		{post, "/opt-outs", api.Editor, closedToTeams, nil, a.createOptOut},
		{del, "/opt-outs", api.Editor, closedToTeams, optOutParams, a.deleteOptOut},
		{del, "/opt-outs/{id}", api.Editor, closedToTeams, nil, a.deleteOptOutByID},

		{get, "/message-logs", api.Viewer, scopedToTeam, slices.Concat(filterParams, pageParams), a.listRecords},
		{get, "/message-logs/stream", api.Viewer, scopedToTeam, filterParams, a.streamRecords},
		{get, "/message-logs/{id}", api.Viewer, scopedToTeam, nil, a.getRecord},
		{del, "/message-logs/{id}", api.Editor, scopedToTeam, nil, a.deleteRecord},
		{post, "/message-logs/{id}/resend", api.Responder, scopedToTeam, nil, a.resendRecord},
		{post, "/message-logs/{id}/ignore", api.Responder, scopedToTeam, nil, a.ignoreRecord},
		{post, "/message-logs/resend", api.Responder, scopedToTeam, bulkParams, a.resendRecords},
		{post, "/message-logs/ignore", api.Responder, scopedToTeam, bulkParams, rejectBody(a.newBulkHandler(a.opts.MessageLog.IgnoreAll))},
		{post, "/message-logs/delete", api.Editor, scopedToTeam, bulkParams, rejectBody(a.newBulkHandler(a.opts.MessageLog.DeleteAll))},
		{get, "/events", api.Viewer, scopedToTeam, slices.Concat(filterParams, []string{"page_size", "before"}), a.listEvents},
		{post, "/events/replay", api.Editor, scopedToTeam, bulkParams, rejectBody(a.replayEvents)},
		{get, "/events/{id}", api.Viewer, scopedToTeam, nil, a.getEvent},
		{post, "/events/{id}/replay", api.Editor, scopedToTeam, nil, a.replayEvent},
	}
	routes = append(routes, a.listContactRoutes()...)
	for _, kind := range catalog.Kinds {
		objects, path := objectHandlers{a.opts.Catalog, kind}, kind.Path()
		writeRole := api.Editor
		if kind == catalog.Silences {
			writeRole = api.Responder
		}
		routes = append(routes,
			route{get, path, api.Viewer, scopedToTeam, slices.Concat([]string{"name"}, pageParams), objects.list},
			route{post, path, writeRole, scopedToTeam, nil, objects.create},
			route{get, path + "/{id}", api.Viewer, scopedToTeam, nil, objects.get},
			route{put, path + "/{id}", writeRole, scopedToTeam, nil, objects.update},
			route{del, path + "/{id}", writeRole, scopedToTeam, nil, objects.delete},
		)
	}
	return routes
}

// Register adds the admin API and /metrics to r.
func (a *Admin) Register(r *router.Router) {
	settings := a.opts.Config.Server
	auth := authorizer{settings, a.opts.Replica, a.opts.AuthFailures}
	// The viewer's limit covers a preview: a JSON-quoted event body plus a template.
	viewerReader, editorReader := httpserver.NewBodyReader(int(2*settings.MaxBody+units.MiB)), httpserver.NewBodyReader(maxAdminBodyBytes)
	bodyReaders := map[api.Role]*httpserver.BodyReader{api.Viewer: viewerReader, api.Responder: viewerReader, api.Editor: editorReader, api.Admin: editorReader}
	for _, route := range a.listRoutes() {
		r.Handle(route.method, api.Prefix+route.path, route.buildHandler(auth, bodyReaders[route.role]))
	}
	for _, route := range a.listAlertmanagerRoutes() {
		r.Handle(route.method, alertmanagerPrefix+route.path, adaptToAlertmanager(route.buildHandler(auth, bodyReaders[route.role])))
	}
	r.GET(api.Prefix+"/openapi.yaml", func(ctx *fasthttp.RequestCtx) { ctx.Success("application/yaml", api.OpenAPI) })
	registerMetrics(r, auth, a.opts.Registry, a.opts.Monitor)
}
