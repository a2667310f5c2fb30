package admin_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/testing/apptest"
)

const annaJSON = `{
	"display_name": "Anna Müller", "addresses": {"email": "anna@example.com", "phone": "+49 151 00000042"},
	"timezone": "Europe/Berlin", "locale": "de_at", "tags": ["merchants", "eu"], "attributes": {"tier": "gold", "account": 12345678901234567890}
}`

func TestContactLifecycle(t *testing.T) {
	runOnEachDatabase(t, func(_ *testing.T, f *fixture) {
		created := f.call(http.StatusOK, "PUT /contacts/by-name/shop%2F42", annaJSON)
		f.expectJSON(created, "id", "1", "name", `"shop/42"`, "addresses.phone", `"+4915100000042"`, "locale", `"de-AT"`,
			"attributes", `{"account":12345678901234567890,"tier":"gold"}`)
		f.expectJSON(f.call(http.StatusOK, "PUT /contacts/by-name/shop%2F42", annaJSON), "@this", created.Raw)
		f.expectJSON(f.callWithKey(apptest.ViewerKey, http.StatusOK, "GET /contacts/by-name/shop%2F42", ""), "@this", created.Raw)
		f.callWithKey(apptest.ViewerKey, http.StatusForbidden, "DELETE /contacts/1", "")

		f.call(http.StatusCreated, "POST /contacts", `{"name": "李雷", "tags": ["merchants-cn"], "id": 1}`)
		f.expectJSON(f.call(http.StatusConflict, "POST /contacts", `{"name": "李雷"}`), "field", `"name"`)
		f.call(http.StatusConflict, "PUT /contacts/2", `{"name": "shop/42"}`)
		for query, expectedIDs := range map[string]string{
			"": "[1,2]", "page=2&page_size=1": "[2]", "tag=merchants": "[1]", "q=M%C3%9CLLER": "[1]", "q=ANNA@": "[1]",
			"q=%E9%9B%B7": "[2]", "name=shop": "[]", "q=%25": "[]", "tag=eu&q=%E9%9B%B7": "[]",
		} {
			f.expectJSON(f.call(http.StatusOK, "GET /contacts?"+query, ""), "data.#.id", expectedIDs)
		}

		updated := f.call(http.StatusOK, "PUT /contacts/1", `{"name": "anna", "addresses": {"phone": null}, "attributes": {"tier": null}, "locale": null}`)
		f.expectJSON(updated, "addresses", `{"email":"anna@example.com"}`, "attributes", `{"account":12345678901234567890}`,
			"locale", "", "timezone", `"Europe/Berlin"`, "created_at", created.Get("created_at").Raw)
		f.call(http.StatusNotFound, "GET /contacts/by-name/shop%2F42", "")
		f.expectJSON(f.call(http.StatusOK, "PUT /contacts/by-name/anna", `{}`), "id", "1", "addresses", "")
		f.call(http.StatusNoContent, "DELETE /contacts/by-name/anna", "")
		f.call(http.StatusNotFound, "DELETE /contacts/1", "")
	})
}

func TestInvalidContactNamesTheField(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	for body, field := range map[string]string{
		`{"name": "other"}`:                         "name",
		`{"email": "anna@example.com"}`:             "email",
		`{"addresses": {"fax": "1"}}`:               "addresses.fax",
		`{"addresses": {"email": "anna"}}`:          "addresses.email",
		`{"addresses": {"phone": 13800000000}}`:     "addresses.phone",
		`{"addresses": {"phone": "4915100000042"}}`: "addresses.phone",
		`{"addresses": {"dingtalk": "1.38E+10"}}`:   "addresses.dingtalk",
		`{"timezone": "Berlin"}`:                    "timezone",
		`{"timezone": "Local"}`:                     "timezone",
		`{"locale": "German"}`:                      "locale",
		`{"tags": ["a", "b,c"]}`:                    "tags[1]",
		`{"tags": "a"}`:                             "tags",
		`{"attributes": [1]}`:                       "attributes",
		`{"timezone": "America/Chicago", "addresses": {"phone": "13125550123"}}`: "addresses.phone",
	} {
		f.expectJSON(f.call(http.StatusBadRequest, "PUT /contacts/by-name/anna", body), "field", fmt.Sprintf("%q", field))
	}
}

func TestImportContacts(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, f *fixture) {
		f.call(http.StatusOK, "PUT /contacts/by-name/anna", annaJSON)
		var file strings.Builder
		file.WriteString("name,phone,attributes.tier\nanna,,silver\n")
		for i := range 600 { // more than one batch
			fmt.Fprintf(&file, "merchant-%d,138%08d,\n", i, i)
		}
		invalid := file.String() + "li,1.38E+10,\nanna,,\n"
		f.expectJSON(f.call(http.StatusBadRequest, "POST /contacts/import", invalid), "line", "603", "field", `"addresses.phone"`)
		_, err := f.Client.ImportContacts(t.Context(), []byte(invalid), api.ImportOptions{})
		if apiErr, ok := errors.AsType[*api.Error](err); !ok || !strings.HasSuffix(apiErr.Message, `line 604: name: "anna" is also on line 2`) {
			t.Errorf("the import returned %v, expected the errors of both lines", err)
		}
		f.expectJSON(f.call(http.StatusOK, "POST /contacts/import?dry_run=true", file.String()), "created", "600", "updated", "1")
		f.expectJSON(f.call(http.StatusOK, "GET /contacts", ""), "total", "1", "data.0.attributes.tier", `"gold"`)

		result := must(f.Client.ImportContacts(t.Context(), []byte(file.String()), api.ImportOptions{}))(t)
		if expected := (api.ContactImport{Created: 600, Updated: 1}); result != expected {
			t.Errorf("the import returned %+v, expected %+v", result, expected)
		}
		f.expectJSON(f.call(http.StatusOK, "GET /contacts", ""), "total", "601", "data.0.addresses", `{"email":"anna@example.com"}`,
			"data.0.attributes", `{"account":12345678901234567890,"tier":"silver"}`, "data.0.locale", `"de-AT"`)
		f.expectJSON(f.call(http.StatusOK, "POST /contacts/import", file.String()), "unchanged", "601")

		f.expectJSON(f.call(http.StatusOK, "POST /contacts/import", `{"name": "anna", "locale": "en"}`), "updated", "1")
		f.expectJSON(f.call(http.StatusOK, "GET /contacts/1", ""), "locale", `"en"`, "addresses", "")
	})
}

func TestApplyAndExportLeaveContactsAloneUnlessAsked(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.call(http.StatusOK, "PUT /contacts/by-name/li", `{}`)
	const document = `{"channels": [` + logChannel + `], "contacts": [{"name": 42, "addresses": {"phone": 13800000000}}]}`
	f.expectJSON(f.call(http.StatusOK, "POST /catalog/apply?prune=true", document), "changes.#.name", `["out","42"]`)
	f.expectJSON(f.call(http.StatusOK, "GET /catalog/export", ""), "contacts", "")
	exported := f.call(http.StatusOK, "GET /catalog/export?contacts=true", "")
	f.expectJSON(exported, "contacts", `[{"name":"li"},{"name":"42","addresses":{"phone":"13800000000"}}]`)
	f.expectJSON(f.call(http.StatusOK, "POST /catalog/apply?prune_contacts=true", exported.Raw), "changes", "[]", "unchanged", "3")

	f.expectJSON(f.call(http.StatusBadRequest, "POST /catalog/apply", `{"contacts": [{"name": "a"}, {"name": "b", "locale": "?"}]}`), "field", `"contacts[1].locale"`)
	f.call(http.StatusBadRequest, "POST /catalog/apply", `{"contacts": [{"name": "a"}], "channels": [{"name": "c", "type": "pigeon"}]}`)
	f.call(http.StatusBadRequest, "POST /catalog/apply?prune_contacts=true", `{"channels": []}`)
	f.expectJSON(f.call(http.StatusOK, "GET /contacts", ""), "total", "2")

	diff := f.call(http.StatusOK, "POST /catalog/apply?prune_contacts=true", `{"contacts": [{"name": "li", "locale": "zh"}]}`)
	f.expectJSON(diff, "changes.#.action", `["update","delete"]`, "changes.0.fields", `[{"field":"locale","new":"zh"}]`)
	f.expectJSON(f.call(http.StatusOK, "GET /contacts", ""), "data.#.name", `["li"]`)
}

func TestRuleCannotUseAnotherTeamsContact(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	f.applyErasureCatalog()
	f.call(http.StatusOK, "POST /catalog/apply", `{
		"contacts": [
			{"name": "anna", "team": "hr", "tags": ["all"], "addresses": {"email": "anna@example.com"}},
			{"name": "bob", "tags": ["all"], "addresses": {"email": "bob@example.com"}}
		],
		"templates": [{"name": "address", "content": "to {{.Contact.addresses.email}}"}],
		"rules": [
			{"team": "sales", "source_name": "shop", "event": "x", "template_name": "address", "channels": [{"name": "mail", "to": "tag:all,contact:anna"}]},
			{"team": "sales", "source_name": "shop", "event": "x", "template_name": "address", "channels": ["out"], "contact": "anna"}
		]
	}`)
	preview := f.call(http.StatusOK, "POST /preview", `{"source_name": "shop", "body": {"event": "x"}}`).Raw
	if strings.Contains(preview, "anna@example.com") || !strings.Contains(preview, "to bob@example.com") {
		t.Errorf("expected only the contact without a team in %s", preview)
	}
}
