package app

import (
	"context"
	"time"

	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/internal/auditlog"
	"github.com/tidings/tidings/stages/edge"
	"github.com/tidings/tidings/stages/edge/pages"
	"github.com/tidings/tidings/stages/match"
	"github.com/tidings/tidings/stages/parse"
	"github.com/tidings/tidings/stages/record"
	"github.com/tidings/tidings/stages/render"
	"github.com/tidings/tidings/stages/schedule"
	"github.com/tidings/tidings/stages/send"
)

// startStages starts the stages of the process's roles, last stage first. The edge starts with the HTTP server.
func (s *Service) startStages(sendTypes []string) {
	p, log := s.pipeline, s.opts.Log
	for _, stage := range []struct {
		role string
		run  func(context.Context) error
	}{
		{Record, record.Stage{
			Runner: p.Runner, Input: p.Journal, Store: s.store, Log: log,
			Retention: s.cfg.MessageLog.Retention, MaxBytes: int64(s.cfg.MessageLog.MaxBytes),
		}.Run},
		{Send, send.Stage{
			ChannelTypes: sendTypes, FastPath: p.FastPath, Queues: p.Queues, Retries: p.Retries, RateLimiter: p.RateLimiter,
			OptOuts: p.OptOuts, Circuits: p.Circuits, Catalog: p.Catalog, Capacity: p.Capacity, Isolation: p.Isolation,
			Runner: p.Runner, Publisher: p.Publisher, Registry: p.Metrics.Registry, Log: log, Now: time.Now,
		}.Run},
		{Render, schedule.Stage{
			Scheduled: p.Scheduled, Retries: p.Retries, Membership: p.Membership, Elections: p.RateLimitBucket, Catalog: p.Catalog,
			OptOuts: p.OptOuts, Contacts: p.Contacts, Capacity: p.Capacity, Watermark: p.NewWatermark(), Publisher: p.Publisher, Retrier: p.Conn.Retrier, Log: log, Now: time.Now,
		}.Run},
		{Render, render.Broadcaster{
			Broadcasts: p.Broadcasts, Bodies: p.Queues.Progress.Bodies, Contacts: p.Contacts, Election: cluster.NewElection(p.Membership, p.RateLimitBucket, "broadcasts"),
			OptOuts: p.OptOuts, Catalog: p.Catalog, Capacity: p.Capacity, Publisher: p.Publisher, Retrier: p.Conn.Retrier, Log: log, Now: time.Now,
		}.Run},
		{Render, render.Stage{Runner: p.Runner, Input: p.Matched, Capacity: p.Capacity, Scheduled: p.Scheduled, Contacts: p.Contacts, OptOuts: p.OptOuts, Now: time.Now}.Run},
		{Match, s.newIncidentStage().Run},
		{Match, match.Stage{Runner: p.Runner, Input: p.Parsed, Releases: p.Releases, Keys: p.Keys, Contacts: p.Contacts}.Run},
		{Parse, parse.Stage{Runner: p.Runner, Input: p.Raw}.Run},
	} {
		if s.opts.Roles.Has(stage.role) {
			s.startLoop(stage.role, stage.run)
		}
	}
}

func (s *Service) startEdge() (*edge.Edge, error) {
	p, heartbeats := s.pipeline, s.startHeartbeatTracker()
	started, err := edge.Start(edge.Options{
		MaxBody: int(s.cfg.Server.MaxBody), VerdictTimeout: s.cfg.Server.VerdictTimeout, Conn: p.Conn, Catalog: p.Catalog,
		Membership: p.Membership, Ingester: p.Ingester, Publisher: p.Publisher, Keys: p.RejectionBucket, AuthFailures: s.authFailures, Log: s.opts.Log,
		Alerts: s.startAlertTracker(heartbeats.RecordFiringAlerts), Heartbeats: heartbeats,
	})
	if err == nil {
		s.onStop(started.Stop)
	}
	return started, err
}

func (s *Service) newPages() *pages.Pages {
	p := s.pipeline
	return &pages.Pages{
		PublicURL: s.cfg.Server.PublicURL, Catalog: p.Catalog, Contacts: p.Contacts, OptOuts: p.OptOuts, Incidents: p.IncidentClient, Log: s.opts.Log,
		AuditLog: &auditlog.Service{Publisher: p.Publisher, Log: s.opts.Log},
	}
}
