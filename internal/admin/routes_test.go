package admin

import (
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/tidings/tidings/internal/admin/api"
)

// The other tests validate the responses against the document: see contractTransport in fixture_test.go.
func TestOpenAPIDescribesTheRoutes(t *testing.T) {
	doc, err := openapi3.NewLoader().LoadFromData(api.OpenAPI)
	if err != nil {
		t.Fatal(err)
	}
	if err := doc.Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
	documented := map[string][]string{}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			var params []string
			for _, param := range operation.Parameters {
				params = append(params, param.Value.Name)
			}
			documented[method+" "+path] = params
		}
	}
	for _, r := range new(Admin).listRoutes() {
		name := r.method + " " + api.Prefix + strings.ReplaceAll(r.path, ":*", "")
		if params, ok := documented[name]; !ok || !slices.Equal(params, r.params) {
			t.Errorf("%s takes %v, and is described (%t) as taking %v", name, r.params, ok, params)
		}
		delete(documented, name)
	}
	servedElsewhere := []string{
		"GET /api/v1/ping/{name}", "POST /api/v1/ping/{name}", "GET /api/v1/ping/{name}/{signal}", "POST /api/v1/ping/{name}/{signal}",
		"POST /api/v1/notify", "POST /api/v1/notify/batch", "GET /api/v1/openapi.yaml", "GET /metrics", "GET /healthz", "GET /readyz",
	}
	for name := range documented {
		if !slices.Contains(servedElsewhere, name) {
			t.Errorf("%s is described, but not served", name)
		}
	}
}
