package admin

import (
	"github.com/fasthttp/router"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"
	"github.com/valyala/fasthttp/pprofhandler"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog/replica"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/platform/authfailure"
)

// RegisterMetrics adds /metrics and /debug/pprof to the router of a process without the admin role.
// It exposes only that process's counters and Go runtime metrics.
func RegisterMetrics(r *router.Router, keys config.Server, catalog *replica.Replica, authFailures *authfailure.Recorder, processMetrics prometheus.Gatherer) {
	registerMetrics(r, authorizer{keys, catalog, authFailures}, processMetrics)
}

func registerMetrics(r *router.Router, auth authorizer, processMetrics prometheus.Gatherer, extraCollectors ...prometheus.Collector) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(extraCollectors...)
	metricsHandler := fasthttpadaptor.NewFastHTTPHandler(promhttp.HandlerFor(prometheus.Gatherers{processMetrics, registry}, promhttp.HandlerOpts{}))
	r.GET("/metrics", guardAdaptedHandler(auth, api.Viewer, metricsHandler))
	r.GET("/debug/pprof/{profile}", guardAdaptedHandler(auth, api.Admin, pprofhandler.PprofHandler))
}

// guardAdaptedHandler authorizes the request and discards its body, which the net/http adapter would read without a size limit.
func guardAdaptedHandler(auth authorizer, requiredRole api.Role, handle fasthttp.RequestHandler) fasthttp.RequestHandler {
	return func(ctx *fasthttp.RequestCtx) {
		if _, err := auth.authorize(ctx, requiredRole, closedToTeams); err != nil {
			writeError(ctx, err)
			return
		}
		ctx.Request.ResetBody()
		handle(ctx)
	}
}
