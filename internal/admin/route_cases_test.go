package admin_test

import (
	"slices"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
)

// routeCase says how TestEveryRouteIsConfinedToItsRoleAndTeam exercises a route, and what it expects.
// It repeats the route table's role on purpose, so that loosening a route needs two edits.
type routeCase struct {
	pattern string // as registered; a path that does not begin with /api, /metrics or /debug is under /api/v1
	role    api.Role
	effect  routeEffect
	// request is the path and query, and body is the body. In both, <name> is replaced with a value of the tenant; see newTenant.
	request, body string
}

// routeEffect is what a route acts on.
type routeEffect int

const (
	targeted      routeEffect = iota // one thing that the request names; another team's is 403, 404 or 409
	filtered                         // whatever the key may access, whichever tenant the request names
	global                           // closed to teams
	listingShared                    // like filtered, and the response may name objects without a team
)

// unauthenticatedRoutes are the routes that need no API key.
var unauthenticatedRoutes = []string{"GET /api/v1/openapi.yaml"}

// objectBodies has, for each kind, the fields of an object other than its name and team.
var objectBodies = map[catalog.Kind]string{
	catalog.Sources:            `"preset": "alertmanager"`,
	catalog.Templates:          `"content": "<tenant> text"`,
	catalog.Channels:           `"type": "webhook", "config": {"url": "<webhook_url>"}`,
	catalog.Schedules:          `"rotations": [{"contacts": ["<tenant>-main"], "start": "2027-01-04 09:00", "shift": "7d"}]`,
	catalog.EscalationPolicies: `"steps": [{"after": "1h", "channels": ["<tenant>-main"]}]`,
	catalog.Heartbeats:         `"source_name": "<tenant>-main", "period": "24h"`,
	catalog.Rules:              `"source_name": "<tenant>-main", "event": "other", "template_name": "<tenant>-main", "channels": ["<tenant>-main"]`,
	catalog.Silences:           `"conditions": [{"field": "labels.muted", "op": "eq", "value": "<tenant>"}]`,
	catalog.Contacts:           `"addresses": {"email": "<tenant>@example.com"}`,
}

// listRouteCases returns the cases in the order in which they run.
func listRouteCases() []routeCase {
	const (
		silence   = `{"event": "none", "source_name": "<tenant>-main"}`
		v2Silence = `{"id": "<v2_silence>", "matchers": [{"name": "muted", "value": "<tenant>", "isRegex": false}], "endsAt": "2999-01-01T00:00:00Z"}`
		optOut    = "/opt-outs?category=news&address=a@example.com"
	)
	cases := []routeCase{
		{"GET /metrics", api.Viewer, global, "/metrics", ""},
		{"GET /debug/pprof/{profile}", api.Admin, global, "/debug/pprof/cmdline", ""},
		{"GET /backup", api.Admin, global, "/backup", ""},
		{"GET /whoami", api.Viewer, filtered, "/whoami", ""},
		{"GET /stats", api.Viewer, filtered, "/stats", ""},
		{"GET /channel-types", api.Viewer, filtered, "/channel-types", ""},
		{"GET /presets", api.Viewer, filtered, "/presets", ""},

		{"GET /api-keys", api.Admin, filtered, "/api-keys?page_size=500", ""},
		{"POST /api-keys", api.Admin, targeted, "/api-keys", `{"name": "<tenant>-new", "role": "viewer", "team": "<other_team>"}`},
		{"GET /api-keys/{id}", api.Admin, targeted, "/api-keys/<api_key>", ""},
		{"DELETE /api-keys/{id}", api.Admin, targeted, "/api-keys/<api_key>", ""},
		{"GET /audit-logs", api.Viewer, filtered, "/audit-logs?page_size=500&team=<team>", ""},
		{"GET /audit-logs/{id}", api.Viewer, targeted, "/audit-logs/<audit_entry>", ""},
		{"POST /audit-logs/{id}/revert", api.Editor, targeted, "/audit-logs/<audit_entry>/revert", ""},

		{"GET /catalog/export", api.Viewer, filtered, "/catalog/export?contacts=true", ""},
		{"GET /catalog/shared", api.Viewer, listingShared, "/catalog/shared", ""},
		{"POST /catalog/apply", api.Editor, targeted, "/catalog/apply", `{"templates": [{"name": "<tenant>-main", "team": "<team>", "content": "applied"}]}`},
		{"POST /preview", api.Viewer, targeted, "/preview", `{"event_id": "<event>"}`},
		{"POST /silences/preview", api.Viewer, filtered, "/silences/preview", silence},
		{"PUT /silences/by-name/{name:*}", api.Responder, targeted, "/silences/by-name/<tenant>-by-name", `{"event": "none", "team": "<team>"}`},
		{"DELETE /silences/by-name/{name:*}", api.Responder, filtered, "/silences/by-name/<tenant>-by-name", ""},
		{"POST /sources/{id}/rotate-key", api.Editor, targeted, "/sources/<sources>/rotate-key", ""},
		{"POST /sources/{id}/events", api.Editor, targeted, "/sources/<sources>/events", `{"body": "{}"}`},
		{"POST /channels/{id}/test", api.Editor, targeted, "/channels/<channels>/test", ""},
		{"PATCH /rules/{id}/disable", api.Editor, targeted, "/rules/<rules>/disable", ""},
		{"PATCH /rules/{id}/enable", api.Editor, targeted, "/rules/<rules>/enable", ""},
		{"PATCH /rules/{id}/channels/{channel_id}/disable", api.Editor, targeted, "/rules/<rules>/channels/<channels>/disable", ""},
		{"PATCH /rules/{id}/channels/{channel_id}/enable", api.Editor, targeted, "/rules/<rules>/channels/<channels>/enable", ""},

		{"POST /contacts/import", api.Editor, targeted, "/contacts/import", `{"name": "<tenant>-main", "team": "<team>", "locale": "de"}`},
		{"GET /contacts/by-name/{name:*}", api.Viewer, targeted, "/contacts/by-name/<tenant>-by-name", ""},
		{"PUT /contacts/by-name/{name:*}", api.Editor, targeted, "/contacts/by-name/<tenant>-by-name", `{"team": "<team>", "locale": "fr"}`},
		{"DELETE /contacts/by-name/{name:*}", api.Editor, targeted, "/contacts/by-name/<tenant>-by-name", ""},
		{"POST /erasures", api.Editor, global, "/erasures", `{"ref": "none"}`},
		{"GET /opt-outs", api.Viewer, global, "/opt-outs", ""},
		{"POST /opt-outs", api.Editor, global, "/opt-outs", `{"category": "news", "address": "a@example.com"}`},
		{"DELETE /opt-outs", api.Editor, global, optOut, ""},
		{"DELETE /opt-outs/{id}", api.Editor, global, "/opt-outs/<opt_out>", ""},

		{"GET /schedules/on-call", api.Viewer, filtered, "/schedules/on-call?page_size=500", ""},
		{"GET /schedules/{id}/on-call", api.Viewer, targeted, "/schedules/<schedules>/on-call", ""},
		{"GET /schedules/{id}/calendar.ics", api.Viewer, targeted, "/schedules/<schedules>/calendar.ics", ""},
		{"POST /schedules/{id}/overrides", api.Responder, targeted, "/schedules/<schedules>/overrides", `{"contact": "<tenant>-main", "until": "1h"}`},
		{"GET /heartbeats/status", api.Viewer, filtered, "/heartbeats/status?page_size=500", ""},
		{"GET /heartbeats/{id}/status", api.Viewer, targeted, "/heartbeats/<heartbeats>/status", ""},

		{"GET /incidents", api.Viewer, filtered, "/incidents", ""},
		{"GET /incidents/stream", api.Viewer, filtered, "/incidents/stream", ""}, // TestTeamSeesOnlyItsIncidents reads it
		{"GET /incidents/{id}", api.Viewer, targeted, "/incidents/<incident>", ""},
		{"POST /incidents/{id}/acknowledge", api.Responder, targeted, "/incidents/<incident>/acknowledge", ""},
		{"POST /incidents/{id}/unacknowledge", api.Responder, targeted, "/incidents/<incident>/unacknowledge", ""},
		{"POST /incidents/{id}/silence", api.Responder, targeted, "/incidents/<incident>/silence", ""},
		{"POST /incidents/{id}/resolve", api.Responder, targeted, "/incidents/<incident>/resolve", ""},

		{"GET /api/v2/status", api.Viewer, filtered, "/api/v2/status", ""},
		{"GET /api/v2/receivers", api.Viewer, filtered, "/api/v2/receivers", ""},
		{"GET /api/v2/alerts", api.Viewer, filtered, "/api/v2/alerts", ""},
		{"GET /api/v2/alerts/groups", api.Viewer, filtered, "/api/v2/alerts/groups", ""},
		{"GET /api/v2/silences", api.Viewer, filtered, "/api/v2/silences", ""},
		{"GET /api/v2/silence/{id}", api.Viewer, targeted, "/api/v2/silence/<v2_silence>", ""},
		{"POST /api/v2/silences", api.Responder, targeted, "/api/v2/silences", v2Silence},
		{"DELETE /api/v2/silence/{id}", api.Responder, targeted, "/api/v2/silence/<v2_silence>", ""},

		{"GET /message-logs", api.Viewer, filtered, "/message-logs?page_size=500", ""},
		{"GET /message-logs/stream", api.Viewer, filtered, "/message-logs/stream", ""}, // TestStreamHasOnlyTheTeamsRecords reads it
		{"GET /message-logs/{id}", api.Viewer, targeted, "/message-logs/<record>", ""},
		{"GET /events", api.Viewer, filtered, "/events?page_size=500", ""},
		{"GET /events/{id}", api.Viewer, targeted, "/events/<event>", ""},
		{"POST /events/{id}/replay", api.Editor, targeted, "/events/<event>/replay", ""},
		{"POST /events/replay", api.Editor, filtered, "/events/replay?source=<tenant>-main", ""},
		{"POST /message-logs/{id}/resend", api.Responder, targeted, "/message-logs/<record>/resend", ""},
		{"POST /message-logs/{id}/ignore", api.Responder, targeted, "/message-logs/<record>/ignore", ""},
		{"DELETE /message-logs/{id}", api.Editor, targeted, "/message-logs/<record>", ""},
		{"POST /message-logs/resend", api.Responder, filtered, "/message-logs/resend?source=<tenant>-main", ""},
		{"POST /message-logs/ignore", api.Responder, filtered, "/message-logs/ignore?source=<tenant>-main", ""},
		{"POST /message-logs/delete", api.Editor, filtered, "/message-logs/delete?source=<tenant>-main", ""},
	}
	for _, kind := range listWalkedKinds() {
		path, writeRole := kind.Path(), api.Editor
		if kind == catalog.Silences {
			writeRole = api.Responder
		}
		spare := path + "/<spare_" + string(kind) + ">"
		cases = append(cases,
			routeCase{"GET " + path, api.Viewer, filtered, path + "?page_size=500", ""},
			routeCase{"POST " + path, writeRole, targeted, path, `{"name": "<tenant>-new", "team": "<other_team>", ` + objectBodies[kind] + "}"},
			routeCase{"GET " + path + "/{id}", api.Viewer, targeted, spare, ""},
			routeCase{"PUT " + path + "/{id}", writeRole, targeted, spare, `{"name": "<tenant>-renamed"}`},
			routeCase{"DELETE " + path + "/{id}", writeRole, targeted, spare, ""},
		)
	}
	return cases
}

func listWalkedKinds() []catalog.Kind {
	return slices.Concat([]catalog.Kind{catalog.Contacts}, catalog.Kinds)
}
