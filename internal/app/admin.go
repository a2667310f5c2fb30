package app

import (
	"context"
	"time"

	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/internal/admin"
	"github.com/tidings/tidings/internal/auditlog"
	"github.com/tidings/tidings/internal/backup"
	"github.com/tidings/tidings/internal/catalog/service"
	contactservice "github.com/tidings/tidings/internal/contact/service"
	"github.com/tidings/tidings/internal/erasure"
	incidentservice "github.com/tidings/tidings/internal/incidents/service"
	"github.com/tidings/tidings/internal/messagelog"
	"github.com/tidings/tidings/internal/monitor"
	"github.com/tidings/tidings/internal/platform/secret"
)

// startAdmin publishes the catalog, starts the services of the admin role and returns its HTTP handlers.
// With a wrong secret key it returns [secret.ErrWrongKey] and changes nothing.
func (s *Service) startAdmin(ctx context.Context, storage localStorage, cipher *secret.Cipher) (*admin.Admin, error) {
	p, log := s.pipeline, s.opts.Log
	contacts := contactservice.New(s.store, p.Contacts, log)
	catalogService, err := service.Open(ctx, s.store, service.Options{
		Replica: p.Catalog, Contacts: contacts, Membership: p.Membership, Cipher: cipher, Log: log, IsNATSEmbedded: s.cfg.NATS.URL == "",
	})
	if err != nil {
		return nil, err
	}
	messageLog := messagelog.New(s.store, messagelog.Options{
		Catalog: p.Catalog, Circuits: p.Circuits, Capacity: p.Capacity, Ingester: p.Ingester, Publisher: p.Publisher, Journal: p.JournalWriter,
		Contacts: p.Contacts, Log: log,
	})
	stats := monitor.New(s.store, monitor.Options{Catalog: p.Catalog, Circuits: p.Circuits, Capacity: p.Capacity, Membership: p.Membership, RateLimiter: p.RateLimiter})
	if err := p.Catalog.Load(ctx); err != nil {
		return nil, err
	}
	if err := contacts.Reconcile(ctx); err != nil {
		return nil, err
	}
	if err := catalogService.FinishRotation(ctx, contacts.Compact); err != nil {
		return nil, err
	}
	var backupSource *backup.Source
	if storage.server != nil && s.cfg.Database.Host == "" {
		backupSource = &backup.Source{DataDir: s.cfg.DataDir, Server: storage.server, Store: s.store, Disk: storage.disk, Cipher: cipher}
		if err := backupSource.RemoveStagedFiles(); err != nil {
			return nil, err
		}
	}
	optOuts, err := s.startOptOutArchive(ctx)
	if err != nil {
		return nil, err
	}
	if s.opts.Prepare != nil {
		if err := s.opts.Prepare(ctx, catalogService); err != nil {
			return nil, err
		}
	}
	reconciler := &messagelog.Reconciler{
		Service: messageLog, Topology: p.Topology, Election: cluster.NewElection(p.Membership, p.RateLimitBucket, "reconcile"), Now: time.Now,
	}
	s.startWorker(stats.Run)
	s.startWorker(reconciler.Run)
	s.startLoop(Admin, func(ctx context.Context) error { return catalogService.Run(ctx, s.cfg.MessageLog.Retention) })
	s.startLoop(Admin, contacts.Run)
	eraser := &erasure.Service{
		Store: s.store, Catalog: p.Catalog, Contacts: contacts, MessageLog: messageLog, OptOuts: optOuts, Topology: p.Topology, Journal: p.JournalWriter, Log: log,
		Incidents: p.IncidentClient,
	}
	s.startLoop(Admin, eraser.Run)
	auditLog := &auditlog.Service{Store: s.store, Publisher: p.Publisher, Journal: p.JournalWriter, Log: log}
	s.startWorker(func(ctx context.Context) { auditLog.Run(ctx, s.cfg.AuditLog.Retention) })
	return admin.New(admin.Options{
		Config: s.cfg, Version: s.opts.Version, Catalog: catalogService, Contacts: contacts, Erasure: eraser, MessageLog: messageLog, Monitor: stats,
		OptOuts: optOuts, Heartbeats: p.Heartbeats, AuditLog: auditLog, Backup: backupSource,
		Incidents: &incidentservice.Service{Client: p.IncidentClient, Store: s.store, Catalog: p.Catalog, Journal: p.JournalWriter, Log: log},
		Conn:      p.Conn, Replica: p.Catalog, RateLimiter: p.RateLimiter, Keys: p.Keys, Directory: p.Contacts, AuthFailures: s.authFailures, Registry: p.Metrics.Registry,
	}), nil
}
