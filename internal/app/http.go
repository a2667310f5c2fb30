package app

import (
	"context"
	"net"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/admin"
	"github.com/tidings/tidings/internal/catalog/replica"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/httpserver"
	"github.com/tidings/tidings/stages/edge"
)

const (
	// httpGracePeriod is how long requests in progress may take at shutdown.
	httpGracePeriod = 5 * time.Second
	// pingTimeout keeps a readiness probe fast while the database hangs.
	pingTimeout = 500 * time.Millisecond
)

// startHTTP starts the HTTP server, which every process has for its probes and metrics. adminAPI is nil without the admin role.
func (s *Service) startHTTP(adminAPI *admin.Admin) error {
	handler, err := s.buildHandler(adminAPI)
	if err != nil {
		return err
	}
	settings := s.cfg.Server
	server, err := httpserver.Listen(httpserver.Options{
		Addr: net.JoinHostPort(settings.Host, strconv.Itoa(settings.Port)), TLSCert: settings.TLSCert, TLSKey: settings.TLSKey,
		Log: s.opts.Log, Handler: handler,
	})
	if err != nil {
		return err
	}
	s.startLoop("the HTTP server", func(ctx context.Context) error {
		served := make(chan error, 1)
		go func() { served <- server.Serve() }()
		select {
		case err := <-served:
			return err
		case <-ctx.Done():
		}
		shutdownCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), httpGracePeriod)
		defer cancel()
		_ = server.Shutdown(shutdownCtx) // a client that is disconnected gets no response, so it retries
		return <-served
	})
	s.URL = settings.URL(server.Port())
	if adminAPI == nil {
		return nil
	}
	return s.cfg.WriteURLFile(s.URL)
}

func (s *Service) buildHandler(adminAPI *admin.Admin) (fasthttp.RequestHandler, error) {
	s.pipeline.Metrics.Registry.MustRegister(s.authFailures)
	router := httpserver.NewRouter()
	for path, handler := range map[string]fasthttp.RequestHandler{"/healthz": serveLiveness, "/readyz": s.serveReadiness} {
		router.GET(path, handler)
		router.HEAD(path, handler)
	}
	if adminAPI != nil {
		adminAPI.Register(router)
	} else {
		admin.RegisterMetrics(router, s.cfg.Server, s.pipeline.Catalog, s.authFailures, s.pipeline.Metrics.Registry)
	}
	if !s.opts.Roles.Has(Edge) {
		return router.Handler, nil
	}
	s.newPages().Register(router)
	ingest, err := s.startEdge()
	router.POST(edge.AlertsPath, ingest.ServeAlerts)
	router.ANY(edge.PingPathPrefix+"{path:*}", ingest.ServePing)
	return func(ctx *fasthttp.RequestCtx) {
		if edge.IsIngestPath(ctx.Path()) {
			ingest.ServeHTTP(ctx)
		} else {
			router.Handler(ctx)
		}
	}, err
}

func serveLiveness(ctx *fasthttp.RequestCtx) {
	httpserver.WriteJSON(ctx, fasthttp.StatusOK, map[string]string{"status": "ok"})
}

// serveReadiness needs no key, so its response names the problem and nothing else.
func (s *Service) serveReadiness(ctx *fasthttp.RequestCtx) {
	response := map[string]string{"status": "ready"}
	problem := s.findReadinessProblem()
	if problem == "" && s.store != nil {
		problem = s.findDatabaseProblem()
		// An edge must stay in its load balancer, because delivery continues without the database.
		if problem != "" && s.opts.Roles.Has(Edge) {
			problem, response["database"] = "", "unavailable"
		}
	}
	if problem != "" {
		httpserver.NewUnavailableError(problem).WriteResponse(ctx)
		return
	}
	httpserver.WriteJSON(ctx, fasthttp.StatusOK, response)
}

// findReadinessProblem returns why events cannot be accepted or delivered, or "".
func (s *Service) findReadinessProblem() string {
	if s.pipeline.Catalog.Snapshot() == nil {
		return replica.ErrNotLoaded.Error()
	}
	for _, stall := range s.pipeline.Health.ListStalls() {
		if stall.Kind != pipeline.StallRecord {
			return stall.Summary
		}
	}
	return ""
}

// findDatabaseProblem returns why this process cannot use the database, or "". A read-only database still responds to a ping.
func (s *Service) findDatabaseProblem() string {
	ctx, cancel := context.WithTimeout(context.Background(), pingTimeout)
	defer cancel()
	if s.store.Ping(ctx) != nil {
		return "the database is unavailable"
	}
	for _, stall := range s.pipeline.Health.ListStalls() {
		if stall.Kind == pipeline.StallRecord && s.opts.Roles.Has(Record) {
			return stall.Summary
		}
	}
	return ""
}
