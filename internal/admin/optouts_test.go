package admin_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/testing/apptest"
)

func TestOptOutsAreCreatedListedAndDeleted(t *testing.T) {
	runOnEachDatabase(t, func(_ *testing.T, f *fixture) {
		created := f.call(http.StatusCreated, "POST /opt-outs", `{"category": "库存", "address": "Anna <Anna@Example.com>"}`)
		f.expectJSON(created, "category", `"库存"`, "address", `"anna@example.com"`, "address_kind", `"email"`, "origin", `"api"`)
		f.expectJSON(f.call(http.StatusOK, "POST /opt-outs", `{"category": "库存", "address": "anna@example.com"}`), "@this", created.Raw)
		f.call(http.StatusCreated, "POST /opt-outs", `{"category": "news", "address": "13800000000"}`)
		f.call(http.StatusCreated, "POST /opt-outs", `{"category": "news", "address": "oABC", "address_kind": "wechat"}`)

		f.expectJSON(f.callWithKey(apptest.ViewerKey, http.StatusOK, "GET /opt-outs?page_size=2&page=2", ""), "total", "3", "data.#", "1")
		f.expectJSON(f.call(http.StatusOK, "GET /opt-outs?category=news", ""), "total", "2")
		f.expectJSON(f.call(http.StatusOK, "GET /opt-outs?address=%2B8613800000000", ""), "data.#.address", `["+8613800000000"]`)
		f.expectJSON(f.call(http.StatusOK, "GET /opt-outs?contact=nobody", ""), "data", "[]")

		f.callWithKey(apptest.ViewerKey, http.StatusForbidden, "DELETE /opt-outs/"+created.Get("id").Str, "")
		f.call(http.StatusNoContent, "DELETE /opt-outs/"+created.Get("id").Str, "")
		f.call(http.StatusNotFound, "DELETE /opt-outs/"+created.Get("id").Str, "")
		f.call(http.StatusNotFound, "DELETE /opt-outs/restored", "")
		f.call(http.StatusNoContent, "DELETE /opt-outs?category=news&address=13800000000", "")
		f.call(http.StatusNoContent, "DELETE /opt-outs", `{"category": "news", "address": "oABC", "address_kind": "wechat"}`)
		f.expectJSON(f.call(http.StatusOK, "GET /opt-outs", ""), "total", "0")
	})
}

func TestInvalidOptOutOrCategoryNamesTheField(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	for body, field := range map[string]string{
		`{"address": "a@example.com"}`:                                "category",
		`{"category": " news", "address": "a@example.com"}`:           "category",
		`{"category": "news"}`:                                        "contact",
		`{"category": "news", "address": "1.38E+10"}`:                 "address",
		`{"category": "news", "address": "a@"}`:                       "address",
		`{"category": "news", "address": "a@b.c", "contact": "anna"}`: "address",
		`{"category": "news", "address": "a", "address_kind": "fax"}`: "address_kind",
	} {
		f.expectJSON(f.call(http.StatusBadRequest, "POST /opt-outs", body), "field", `"`+field+`"`)
	}
	f.call(http.StatusBadRequest, "DELETE /opt-outs?category=news", "")

	f.applyShopCatalog(logChannel)
	response := f.call(http.StatusBadRequest, "PUT /rules/1", `{"category": "news"}`)
	if response.Get("field").Str != "category" || !strings.Contains(response.Get("message").Str, "server.public_url") {
		t.Errorf("without server.public_url: %s", response.Raw)
	}
}
