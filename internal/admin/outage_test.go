package admin_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/admin"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/service"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/messagelog"
	"github.com/tidings/tidings/internal/monitor"
	"github.com/tidings/tidings/internal/platform/httpserver"
	"github.com/tidings/tidings/internal/store/storetest"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

func TestDatabaseOutageReturns503WithCause(t *testing.T) {
	t.Parallel()
	cfg, db, router := config.Default(), storetest.New(t), httpserver.NewRouter()
	b := pipelinetest.New(t)
	catalogService := must(service.Open(t.Context(), db, service.Options{Replica: b.Catalog, Membership: b.Membership, Cipher: b.Options.Cipher, Log: b.Options.Log}))(t)
	key := must(catalogService.Create(t.Context(), &catalog.APIKey{Name: "anna", Role: api.Editor}))(t).(*catalog.APIKey).Key
	admin.New(admin.Options{
		Config: cfg, Replica: b.Catalog, Keys: b.Keys, Registry: b.Metrics.Registry,
		MessageLog: messagelog.New(db, messagelog.Options{
			Catalog: b.Catalog, Circuits: b.Circuits, Capacity: b.Capacity, Ingester: b.Ingester, Publisher: b.Publisher, Journal: b.JournalWriter, Log: b.Options.Log,
		}),
		Monitor: monitor.New(db, monitor.Options{Catalog: b.Catalog, Circuits: b.Circuits, Capacity: b.Capacity, Membership: b.Membership, RateLimiter: b.RateLimiter}),
		Catalog: catalogService,
	}).Register(router)
	db.Close()

	call := func(request string) (int, string) {
		var ctx fasthttp.RequestCtx
		method, path, _ := strings.Cut(request, " ")
		ctx.Init(new(fasthttp.Request), nil, nil)
		ctx.Request.Header.SetMethod(method)
		ctx.Request.Header.Set("Authorization", "Bearer "+key)
		ctx.Request.SetRequestURI(path)
		body := strings.NewReader("{}")
		ctx.Request.SetBodyStream(body, body.Len())
		if router.Handler(&ctx); path == "/metrics" && body.Len() == 0 {
			t.Error("/metrics read a body, which has no limit there")
		}
		return ctx.Response.StatusCode(), string(ctx.Response.Body())
	}
	for _, request := range []string{
		"GET /api/v1/rules", "GET /api/v1/rules/1", "GET /api/v1/rules?name=x", "POST /api/v1/silences", "POST /api/v1/catalog/apply",
		"GET /api/v1/message-logs", "POST /api/v1/message-logs/resend?since=1h", "GET /api/v1/stats",
	} {
		if status, body := call(request); status != http.StatusServiceUnavailable || !strings.Contains(body, "database is closed") {
			t.Errorf("%s: %d %s", request, status, body)
		}
	}
	if status, body := call("GET /metrics"); status != http.StatusOK || !strings.Contains(body, "\ntidings_database_up 0\n") {
		t.Errorf("/metrics: %d %.200s", status, body)
	}
}
