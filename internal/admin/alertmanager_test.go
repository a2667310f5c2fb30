package admin_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/apptest"
)

const prometheusKey = "key-of-prometheus"

// loadAlertmanagerDocument reads api/v2/openapi.yaml of Alertmanager, which is not part of this repository.
var loadAlertmanagerDocument = sync.OnceValues(func() (*openapi3.T, error) {
	data, err := os.ReadFile("../../../shared/payloads/alertmanager-api/openapi.yaml")
	if err != nil {
		return nil, err
	}
	var tree any
	if err := yaml.Unmarshal(data, &tree); err != nil {
		return nil, err
	}
	data, _ = json.Marshal(tree)
	var document openapi2.T
	if err := json.Unmarshal(data, &document); err != nil {
		return nil, err
	}
	return openapi2conv.ToV3(&document)
})

// callV2WithKey calls Alertmanager's API with key as the Basic password, and requires the given status.
// If Alertmanager's OpenAPI document is present, it validates the response against it.
func (f *fixture) callV2WithKey(key string, status int, request, body string) gjson.Result {
	f.t.Helper()
	method, target, _ := strings.Cut(request, " ")
	response := f.Request(method, "/api/v2"+target, "", body, "Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("user:"+key)))
	if response.Status != status {
		f.t.Fatalf("%s %.200s: status %d, expected %d: %.500s", request, body, response.Status, status, response.Body)
	}
	result := gjson.Parse(strings.TrimSpace(response.Body))
	document, err := loadAlertmanagerDocument()
	if os.IsNotExist(err) || status == http.StatusUnauthorized || status == http.StatusForbidden { // Alertmanager has no authentication
		return result
	}
	path, _, _ := strings.Cut(target, "?")
	if strings.HasPrefix(path, "/silence/") {
		path = "/silence/{silenceID}"
	}
	described := must(document, err)(f.t).Paths.Value(path).GetOperation(method).Responses.Status(status)
	if described == nil {
		f.t.Fatalf("%s: the document has no status %d", request, status)
	}
	if content := described.Value.Content.Get("application/json"); content != nil {
		if err := content.Schema.Value.VisitJSON(result.Value()); err != nil || response.Header.Get("Content-Type") != "application/json" {
			f.t.Errorf("%s: %s response violates the document: %v", request, response.Header.Get("Content-Type"), err)
		}
	}
	return result
}

func (f *fixture) callV2(status int, request, body string) gjson.Result {
	f.t.Helper()
	return f.callV2WithKey(apptest.AdminKey, status, request, body)
}

func (f *fixture) applyAlertCatalog(rules string) {
	f.call(http.StatusOK, "POST /catalog/apply", `{
		"sources": [{"name": "prometheus", "preset": "alertmanager", "split": "alerts", "api_key": "`+prometheusKey+`"}, {"name": "shop", "api_key": "`+sourceKey+`"}],
		"channels": [`+logChannel+`], "rules": [`+rules+`]}`)
}

const plainAlertRule = `{"name": "all", "source_name": "prometheus", "event": "*", "template_name": "preset:alertmanager", "channels": ["out"]}`

// postAlerts posts one alert for each label set.
func (f *fixture) postAlerts(labelSets ...string) {
	f.t.Helper()
	f.callV2WithKey(prometheusKey, http.StatusOK, "POST /alerts", `[{"labels":`+strings.Join(labelSets, `},{"labels":`)+`}]`)
}

// expectAlertNames compares the sorted names of the alerts that a query returns.
func (f *fixture) expectAlertNames(query, expected string) {
	f.t.Helper()
	var names []string
	for _, name := range f.callV2(http.StatusOK, "GET /alerts?"+query, "").Get("#.labels.alertname").Array() {
		names = append(names, name.Str)
	}
	slices.Sort(names)
	if actual := strings.Join(names, " "); actual != expected {
		f.t.Errorf("alerts for %s are %q, expected %q", query, actual, expected)
	}
}

func formatSilence(id, matchers string, startsIn, endsIn time.Duration) string {
	return fmt.Sprintf(`{"id":%q,"matchers":%s,"startsAt":%q,"endsAt":%q,"createdBy":"anna","comment":"upgrade"}`,
		id, matchers, time.Now().Add(startsIn).Format(time.RFC3339), time.Now().Add(endsIn).Format(time.RFC3339))
}

func TestPostedAlertsReachRulesOnceAndInvalidOnesAreNamed(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyAlertCatalog(plainAlertRule)
	const alert = `{"labels":{"alertname":"DiskFull","instance":"db-2"},"annotations":{"summary":"%s"},"generatorURL":"http://prometheus/graph"%s}`
	body := "[" + fmt.Sprintf(alert, "5% free", "") + `,{"labels":{"alertname":"Bad","port":80}}]`
	if text := f.callV2WithKey(prometheusKey, http.StatusBadRequest, "POST /alerts", body).Str; !strings.Contains(text, `alerts[1] (Bad): labels: the value of "port"`) {
		t.Errorf("the response is %q", text)
	}
	f.callV2WithKey(sourceKey, http.StatusForbidden, "POST /alerts", body)
	f.callV2WithKey(apptest.AdminKey, http.StatusUnauthorized, "POST /alerts", body)
	f.callV2WithKey(prometheusKey, http.StatusUnauthorized, "GET /alerts", "")

	f.Restart()
	f.callV2WithKey(prometheusKey, http.StatusOK, "POST /alerts", "["+fmt.Sprintf(alert, "4% free", "")+"]")
	f.expectJSON(f.callV2(http.StatusOK, "GET /alerts", ""), "#", "1", "0.annotations.summary", `"4% free"`, "0.receivers", `[{"name":"all"}]`)
	for range 2 {
		f.callV2WithKey(prometheusKey, http.StatusOK, "POST /alerts", "["+fmt.Sprintf(alert, "fine", `,"endsAt":"`+time.Now().Format(time.RFC3339Nano)+`"`)+"]")
	}
	f.expectJSON(f.callV2(http.StatusOK, "GET /alerts", ""), "@this", "[]")
	f.WaitForRecords(1, api.Filter{Event: "resolved"}, message.Success)
	records := f.WaitForRecords(2, api.Filter{}, message.Success)
	if !strings.Contains(records[0].Title, "Resolved: DiskFull") || !strings.Contains(records[1].Title, "Firing: DiskFull") {
		t.Errorf("the records are %+v", records)
	}
}

func TestListAlertsAndGroups(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.expectAlertNames("", "")
	f.applyAlertCatalog(`
		{"name": "critical", "source_name": "prometheus", "event": "*", "template_name": "preset:alertmanager", "channels": ["out"],
		 "conditions": [{"field": "labels.severity", "op": "eq", "value": "critical"}], "incident": {}},
		{"name": "rest", "source_name": "prometheus", "event": "*", "template_name": "preset:alertmanager", "channels": ["out"], "otherwise": true,
		 "incident": {"group_by": ["labels.cluster"], "inhibited_by": [{"conditions": [{"field": "labels.severity", "op": "eq", "value": "critical"}], "equal": ["labels.cluster"]}]}}`)
	f.postAlerts(`{"alertname":"A","cluster":"eu","severity":"critical"}`, `{"alertname":"B","cluster":"eu"}`, `{"alertname":"C","cluster":"us"}`, `{"alertname":"D","cluster":"us"}`)
	id := f.callV2(http.StatusOK, "POST /silences", formatSilence("", `[{"name":"alertname","value":"D","isRegex":false}]`, 0, time.Hour)).Get("silenceID")

	for query, expected := range map[string]string{
		"unprocessed=true": "A B C D", "active=false": "B D", "silenced=false&inhibited=false": "A C", "receiver=crit.*": "A", "receiver=crit": "",
		"receiver_matchers=name%3Drest": "B C D", "filter=cluster%3Dus&filter=" + url.QueryEscape(`alertname!~"C|X"`): "D", "filter=severity%3D": "B C D",
	} {
		f.expectAlertNames(query, expected)
	}
	all := f.callV2(http.StatusOK, "GET /alerts", "")
	f.expectJSON(all, `#(labels.alertname=="D").status.silencedBy.0`, id.Raw, `#(labels.alertname=="B").status.state`, `"suppressed"`,
		`#(labels.alertname=="B").status.inhibitedBy.0`, all.Get(`#(labels.alertname=="A").fingerprint`).Raw)
	f.expectJSON(f.callV2(http.StatusOK, "GET /alerts/groups", ""), "#.receiver.name", `["critical","rest","rest"]`, "2.labels", `{"cluster":"us"}`, "2.alerts.#", "2")
	f.expectJSON(f.callV2(http.StatusOK, "GET /alerts/groups?muted=false&receiver=rest", ""), "#.labels", `[{"cluster":"us"}]`)
	f.expectJSON(f.callV2(http.StatusOK, "GET /receivers", ""), "#.name", `["critical","rest"]`)
	f.expectJSON(f.callV2WithKey(apptest.ViewerKey, http.StatusOK, "GET /status", ""), "versionInfo.version", `"test"`)
	for _, query := range []string{"filter=cluster", "filter=a%3D~(", "receiver=(", "active=maybe"} {
		f.callV2(http.StatusBadRequest, "GET /alerts?"+query, "")
	}
}

func TestSilenceMatchersHaveAlertmanagerSemantics(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyAlertCatalog(plainAlertRule + `,{"name": "orders", "source_name": "shop", "event": "*", "template_name": "preset:alertmanager", "channels": ["out"]}`)
	f.postAlerts(`{"alertname":"absent"}`, `{"alertname":"db","v":"db"}`, `{"alertname":"db2","v":"db2"}`, `{"alertname":"1.1","v":"1.1"}`, `{"alertname":"1.10","v":"1.10"}`)
	for expression, expected := range map[string]string{
		"= db": "db", "= 1.10": "1.10", "= ": "absent", "!= db": "1.1 1.10 absent db2", "!= 1.1": "1.10 absent db db2", "!= ": "1.1 1.10 db db2",
		"=~ db|1.1": "1.1 db", "=~ db|": "absent db", "=~ ": "absent", "!~ db.*": "1.1 1.10 absent", "!~ (db.*)?": "1.1 1.10",
	} {
		operator, value, _ := strings.Cut(expression, " ")
		matchers := fmt.Sprintf(`[{"name":"v","value":%q,"isRegex":%t,"isEqual":%t}`, value, strings.HasSuffix(operator, "~"), operator[0] == '=')
		if operator[0] == '=' {
			matchers += `,{"name":"alertname","value":".+","isRegex":true,"isEqual":true}`
		}
		matchers += "]"
		id := f.callV2(http.StatusOK, "POST /silences", formatSilence("", matchers, 0, time.Hour)).Get("silenceID").Str
		f.expectAlertNames("active=false", expected)
		f.expectAlertNames("filter="+url.QueryEscape("v"+operator+value), expected)
		f.expectJSON(f.callV2(http.StatusOK, "GET /silence/"+id, ""), "matchers", matchers)
		f.expectJSON(f.postEvent(`{"order":1}`), "accepted", "true") // it has no labels, so it is not an alert
		f.callV2(http.StatusOK, "DELETE /silence/"+id, "")
	}
}

func TestSilenceLifecycle(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		const matchers, otherMatchers = `[{"name":"job","value":"api","isRegex":false}]`, `[{"name":"job","value":"db","isRegex":false}]`
		save := func(body string) string { return f.callV2(http.StatusOK, "POST /silences", body).Get("silenceID").Str }
		id, pendingID := save(formatSilence("", matchers, -time.Hour, time.Hour)), save(formatSilence("", otherMatchers, time.Hour, 2*time.Hour))
		if updatedID := save(formatSilence(id, matchers, 0, 3*time.Hour)); updatedID != id {
			t.Errorf("a later end changed the ID from %s to %s", id, updatedID)
		}
		replacementID := save(formatSilence(id, otherMatchers, 0, time.Hour))
		f.expectJSON(f.callV2(http.StatusOK, "GET /silences", ""), "#.id", fmt.Sprintf("[%q,%q,%q]", replacementID, pendingID, id),
			"#.status.state", `["active","pending","expired"]`, "0.createdBy", `"anna"`)
		f.expectJSON(f.callV2(http.StatusOK, "GET /silences?pending=false&filter=job%3Ddb", ""), "#.id", fmt.Sprintf("[%q]", replacementID))
		for range 2 {
			f.callV2(http.StatusOK, "DELETE /silence/"+pendingID, "")
		}
		f.expectJSON(f.callV2(http.StatusOK, "GET /silence/"+pendingID, ""), "status.state", `"expired"`)

		f.call(http.StatusOK, "PUT /silences/by-name/merchant", `{"conditions":[{"field":"merchant","op":"eq","value":"42"}]}`)
		f.call(http.StatusOK, "PUT /silences/by-name/staging", `{"event":"firing","conditions":[{"field":"labels.env","op":"in","value":["dev","qa.1"]}]}`)
		listed := f.callV2(http.StatusOK, "GET /silences?expired=false", "")
		f.expectJSON(listed, "#", "2", "1.matchers.0.value", `"dev|qa\\.1"`, "1.annotations", `{"event":"firing","name":"staging"}`)
		save(listed.Get("1").Raw) // a permanent silence, unchanged
		f.expectJSON(f.callV2(http.StatusOK, "GET /silences?expired=false", ""), "#", "2")

		const merchantID = "00000000-0000-4000-8000-000000000004"
		f.callV2(http.StatusNotFound, "DELETE /silence/"+merchantID, "")
		f.callV2(http.StatusNotFound, "POST /silences", formatSilence("6ba7b810-9dad-11d1-80b4-00c04fd430c8", matchers, 0, time.Hour))
		f.callV2WithKey(apptest.ViewerKey, http.StatusForbidden, "DELETE /silence/"+replacementID, "")
		for body, expected := range map[string]string{
			formatSilence("", matchers, -2*time.Hour, -time.Hour):                            "endsAt: is in the past",
			formatSilence("", matchers, 2*time.Hour, time.Hour):                              "endsAt: must be after startsAt",
			formatSilence("", `[]`, 0, time.Hour):                                            "matchers: at least one",
			formatSilence("", `[{"name":"job","value":".*","isRegex":true}]`, 0, time.Hour):  "must not match the empty string",
			formatSilence("", `[{"name":"job","value":"a)(","isRegex":true}]`, 0, time.Hour): "matchers[0]: error parsing regexp",
			`{"matchers":7}`: "/matchers",
		} {
			if text := f.callV2(http.StatusBadRequest, "POST /silences", body).Str; !strings.Contains(text, expected) {
				t.Errorf("%s: the error is %q, expected %q", body, text, expected)
			}
		}
	})
}

func TestTeamKeySeesAndSilencesOnlyItsOwnAlerts(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	const rule = `{"name": %[1]q, "team": %[1]q, "source_name": "prometheus", "event": "*", "template_name": "preset:alertmanager", "channels": ["out"],
		"conditions": [{"field": "labels.alertname", "op": "eq", "value": %[1]q}]}`
	f.applyAlertCatalog(fmt.Sprintf(rule, "db") + "," + fmt.Sprintf(rule, "web"))
	f.postAlerts(`{"alertname":"db"}`, `{"alertname":"web"}`, `{"alertname":"unrouted"}`)
	key := f.call(http.StatusCreated, "POST /api-keys", `{"name":"dba","role":"responder","team":"db"}`).Get("key").Str
	everything := formatSilence("", `[{"name":"alertname","value":".+","isRegex":true}]`, 0, time.Hour)
	f.callV2WithKey(key, http.StatusOK, "POST /silences", everything)
	f.expectAlertNames("active=false", "db")

	globalID := f.callV2(http.StatusOK, "POST /silences", everything).Get("silenceID").Str
	f.callV2WithKey(key, http.StatusNotFound, "DELETE /silence/"+globalID, "")
	f.expectJSON(f.callV2WithKey(key, http.StatusOK, "GET /silences", ""), "#.annotations.team", `["db"]`)
	f.expectJSON(f.callV2WithKey(key, http.StatusOK, "GET /alerts", ""), "#.labels.alertname", `["db"]`)
	f.expectJSON(f.callV2WithKey(key, http.StatusOK, "GET /alerts/groups", ""), "#.receiver.name", `["db"]`)
	f.expectJSON(f.callV2WithKey(key, http.StatusOK, "GET /receivers", ""), "#.name", `["db"]`)
}
