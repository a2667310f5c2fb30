package admin_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/admin"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/httpserver"
	"github.com/tidings/tidings/internal/testing/apptest"
)

func TestEveryRouteHasACase(t *testing.T) {
	router := httpserver.NewRouter()
	admin.New(admin.Options{Config: config.Default()}).Register(router)
	known := slices.Clone(unauthenticatedRoutes)
	for _, c := range listRouteCases() {
		method, path, _ := strings.Cut(c.pattern, " ")
		known = append(known, method+" "+addAPIPrefix(path))
	}
	for method, paths := range router.List() {
		for _, path := range paths {
			if index := slices.Index(known, method+" "+path); index >= 0 {
				known = slices.Delete(known, index, index+1)
			} else {
				t.Errorf("%s %s is not in listRouteCases, so nothing checks its role and team", method, path)
			}
		}
	}
	if len(known) > 0 {
		t.Errorf("these cases have no route: %q", known)
	}
}

func addAPIPrefix(path string) string {
	if strings.HasPrefix(path, "/api/") || strings.HasPrefix(path, "/metrics") || strings.HasPrefix(path, "/debug") {
		return path
	}
	return api.Prefix + path
}

// tenant is a team, or the objects without one, with one of everything. Every name and text of a tenant contains the tenant's name.
type tenant struct {
	name, team string
	values     map[string]string // by placeholder
}

var placeholderPattern = regexp.MustCompile(`<\w+>`)

func (n *tenant) expand(text string) string {
	return placeholderPattern.ReplaceAllStringFunc(text, func(placeholder string) string {
		value, found := n.values[strings.Trim(placeholder, "<>")]
		if !found {
			panic("unknown placeholder " + placeholder)
		}
		return value
	})
}

// newTenant creates a main and a spare object of each kind, a firing alert whose record has failed, and an incident.
func (f *fixture) newTenant(name, team, webhookURL string) *tenant {
	// other_team is the team, and for the tenant without one a team that is foreign to every key.
	n := &tenant{name, team, map[string]string{"tenant": name, "team": team, "other_team": cmp.Or(team, "nobody"), "webhook_url": webhookURL}}
	create := func(path, suffix, fields string) gjson.Result {
		return f.call(http.StatusCreated, "POST "+path, n.expand(`{"name": "<tenant>-`+suffix+`", "team": "<team>", `+fields+"}"))
	}
	var sourceKey string
	for _, kind := range listWalkedKinds() {
		created := create(kind.Path(), "main", objectBodies[kind])
		sourceKey = cmp.Or(sourceKey, created.Get("api_key").Str)
		n.values[string(kind)] = created.Get("id").Raw
		n.values["spare_"+string(kind)] = create(kind.Path(), "spare", objectBodies[kind]).Get("id").Raw
	}
	f.call(http.StatusOK, n.expand("PUT /rules/<rules>"), `{"event": "firing"}`)
	create("/silences", "by-name", `"event": "other"`)
	create("/contacts", "by-name", `"locale": "de"`)
	create("/templates", "reverted", `"content": "x"`)
	n.values["audit_entry"] = f.call(http.StatusOK, n.expand("GET /audit-logs?name=<tenant>-reverted"), "").Get("data.0.id").Raw
	n.values["api_key"] = create("/api-keys", "main", `"role": "viewer"`).Get("id").Raw
	n.values["opt_out"] = f.call(http.StatusCreated, "POST /opt-outs", n.expand(`{"category": "news", "contact": "<tenant>-main"}`)).Get("id").Str
	n.values["v2_silence"] = fmt.Sprintf("00000000-0000-4000-8000-%012x", gjson.Parse(n.values["silences"]).Int())

	f.callV2WithKey(sourceKey, http.StatusOK, "POST /alerts", n.expand(`[{"labels": {"alertname": "<tenant>-alert"}, "endsAt": "2999-01-01T00:00:00Z"}]`))
	record := f.WaitForRecords(1, api.Filter{Rule: name + "-main"}, message.Failed)[0]
	n.values["record"], n.values["event"] = record.ID, record.EventID

	checksKey := create("/sources", "checks", `"default_event": "down"`).Get("api_key").Str
	create("/rules", "checks", `"source_name": "<tenant>-checks", "event": "down", "template_name": "<tenant>-main", "channels": ["<tenant>-main"],
		"incident": {"alert_key": "<tenant>", "group_wait": "1h"}`)
	f.callWithKey(checksKey, http.StatusOK, "POST /notify", "{}")
	f.WaitForRecords(1, api.Filter{Rule: name + "-checks"})
	bustest.WaitUntil(f.t, "the incident is listed", func() bool {
		n.values["incident"] = f.call(http.StatusOK, n.expand("GET /incidents?rule=<tenant>-checks"), "").Get("data.0.id").Str
		return n.values["incident"] != ""
	})
	return n
}

// statePaths are the lists that together contain everything that a request can change.
var statePaths = []string{
	"/catalog/export?contacts=true", "/api-keys?page_size=500", "/message-logs?page_size=500", "/opt-outs?page_size=500", "/incidents",
}

// readState returns the JSON of every item in statePaths that mentions one of tenants.
func (f *fixture) readState(tenants ...*tenant) (state string) {
	for _, path := range statePaths {
		for _, list := range f.call(http.StatusOK, "GET "+path, "").Get("@values").Array() {
			for _, item := range list.Array() {
				if slices.ContainsFunc(tenants, func(n *tenant) bool { return strings.Contains(item.Raw, n.name) }) {
					state += item.Raw + "\n"
				}
			}
		}
	}
	lines := strings.Split(state, "\n")
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// createKey returns a new API key.
func (f *fixture) createKey(name string, role api.Role, team string) string {
	f.t.Helper()
	return f.call(http.StatusCreated, "POST /api-keys", fmt.Sprintf(`{"name": %q, "role": %q, "team": %q}`, name, role, team)).Get("key").Str
}

// routeWalk exercises route cases with a key of each role, with the team of own and without a team.
type routeWalk struct {
	*fixture
	own, foreign, shared *tenant
	unscoped             *tenant // what the keys without a team change
	teamKeys, globalKeys map[api.Role]string
}

func TestEveryRouteIsConfinedToItsRoleAndTeam(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		webhookURL := newMockWebhook(t, http.StatusForbidden).URL
		w := routeWalk{
			fixture: f, teamKeys: map[api.Role]string{}, globalKeys: map[api.Role]string{},
			own: f.newTenant("crimson", "crimson", webhookURL), foreign: f.newTenant("cobalt", "cobalt", webhookURL),
			shared: f.newTenant("teamless", "", webhookURL), unscoped: f.newTenant("emerald", "emerald", webhookURL),
		}
		for _, role := range access.Roles {
			w.teamKeys[role], w.globalKeys[role] = f.createKey("team-"+string(role), role, w.own.team), f.createKey(string(role), role, "")
		}
		// Nothing that is denied, and nothing that a viewer does, changes anything.
		w.expectUnchanged([]*tenant{w.own, w.foreign, w.shared, w.unscoped}, func(c routeCase) {
			w.checkRoles(c)
			w.checkForeignTargets(c)
			if c.role == api.Viewer {
				w.checkAllowed(c)
			}
		})
		w.expectUnchanged([]*tenant{w.foreign, w.shared}, func(c routeCase) {
			if c.role != api.Viewer {
				w.checkAllowed(c)
			}
		})
	})
}

// expectUnchanged calls run with each case, and fails if that changes the state of tenants.
func (w *routeWalk) expectUnchanged(tenants []*tenant, run func(routeCase)) {
	before := w.readState(tenants...)
	for _, c := range listRouteCases() {
		run(c)
		if strings.HasPrefix(c.pattern, http.MethodGet) {
			continue // the comparison after the next case covers it
		}
		if after := w.readState(tenants...); after != before {
			w.t.Fatalf("%s changed what it must not, from:\n%s\nto:\n%s", c.pattern, before, after)
		}
	}
}

// checkRoles checks that each lower role is rejected, and that each other one passes authorization.
func (w *routeWalk) checkRoles(c routeCase) {
	for _, key := range []string{"", "tk_unknown"} {
		if status, body := w.send(key, c, w.own); status != http.StatusUnauthorized {
			w.t.Errorf("%s with key %q: %d %.200s", c.pattern, key, status, body)
		}
	}
	for _, role := range access.Roles {
		for key, hasTeam := range map[string]bool{w.teamKeys[role]: true, w.globalKeys[role]: false} {
			request, expectedStatus, expectedText := c, http.StatusForbidden, "requires the role "+string(c.role)
			switch {
			case !role.Includes(c.role):
			case hasTeam && c.effect == global:
				expectedText = "requires a key without a team"
			case strings.HasPrefix(addAPIPrefix(c.request), "/api/"):
				// The unknown parameter makes an authorized request fail before it has any effect.
				path, _, _ := strings.Cut(c.request, "?")
				request.request, expectedStatus, expectedText = path+"?unknown", http.StatusBadRequest, "unknown parameter"
			default:
				expectedStatus, expectedText = http.StatusOK, ""
			}
			if status, body := w.send(key, request, w.own); status != expectedStatus || !strings.Contains(body, expectedText) {
				w.t.Errorf("%s as %s (team: %t): %d %.200s, expected %d %q", c.pattern, role, hasTeam, status, body, expectedStatus, expectedText)
			}
		}
	}
	if method, _, _ := strings.Cut(c.pattern, " "); method != http.MethodGet && c.role != api.Viewer {
		// A viewer may make a dry run where the route has one, so that must change nothing.
		path, query, _ := strings.Cut(c.request, "?")
		c.request = path + "?dry_run=true&" + query
		w.send(w.globalKeys[api.Viewer], c, w.own)
	}
}

// checkForeignTargets checks that a team's admin can neither read nor change what belongs to another team or to none.
func (w *routeWalk) checkForeignTargets(c routeCase) {
	for _, target := range []*tenant{w.foreign, w.shared} {
		status, body := w.send(w.teamKeys[api.Admin], c, target)
		w.expectNoLeak(c, target, body)
		switch isAddressedByID := strings.Contains(c.pattern, "{id}"); {
		case c.effect != targeted:
		case status < http.StatusBadRequest || status >= http.StatusInternalServerError:
			w.t.Errorf("%s of %s: %d %.200s, expected a rejection", c.pattern, target.name, status, body)
		case isAddressedByID && target == w.foreign && status != http.StatusNotFound:
			w.t.Errorf("%s of another team: %d %.200s, expected 404", c.pattern, status, body)
		}
	}
}

// checkAllowed checks that the route's role suffices, in the key's own team and without a team.
func (w *routeWalk) checkAllowed(c routeCase) {
	for key, target := range map[string]*tenant{w.teamKeys[c.role]: w.own, w.globalKeys[c.role]: w.unscoped} {
		if target == w.own && c.effect == global {
			continue
		}
		status, body := w.send(key, c, target)
		isUnsupported := c.pattern == "GET /backup" && w.Config.Database.Host != "" && status == http.StatusConflict
		if status >= http.StatusMultipleChoices && !isUnsupported {
			w.t.Errorf("%s of %s as %s: %d %.300s", c.pattern, target.name, c.role, status, body)
		}
		if target == w.own {
			w.expectNoLeak(c, target, body)
		}
	}
}

// expectNoLeak fails if the response to a team's key mentions another tenant, other than by repeating the request.
func (w *routeWalk) expectNoLeak(c routeCase, target *tenant, body string) {
	request := target.expand(c.request + " " + c.body)
	for _, other := range []*tenant{w.foreign, w.shared, w.unscoped} {
		for _, mention := range regexp.MustCompile(other.name+`[\w-]*`).FindAllString(body, -1) {
			isSharedName := other == w.shared && (c.effect == listingShared || strings.Contains(body, "is shared"))
			if !isSharedName && !strings.Contains(request, mention) {
				w.t.Errorf("%s discloses %s to another team: %.500s", c.pattern, mention, body)
			}
		}
	}
}

// send returns the status and the body of the response. It does not read an event stream.
func (w *routeWalk) send(key string, c routeCase, target *tenant) (int, string) {
	method, _, _ := strings.Cut(c.pattern, " ")
	response, err := apptest.SendRequest(w.t.Context(), method, w.URL+addAPIPrefix(target.expand(c.request)), key, target.expand(c.body))
	if err != nil {
		w.t.Fatal(err)
	}
	defer response.Body.Close()
	if response.Header.Get("Content-Type") == "text/event-stream" {
		return response.StatusCode, ""
	}
	return response.StatusCode, string(must(io.ReadAll(response.Body))(w.t))
}
