package app

import (
	"time"

	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/internal/alerts"
	"github.com/tidings/tidings/internal/catalog/snapshot"
)

// startAlertTracker starts the part of the edge that keeps the state of the Alertmanager API's alerts.
func (s *Service) startAlertTracker(onFiring func(*snapshot.Source, []string)) *alerts.Tracker {
	p := s.pipeline
	tracker := alerts.NewTracker(alerts.Options{
		Conn: p.Conn, Stream: p.AlertLog, Election: cluster.NewElection(p.Membership, p.RateLimitBucket, "alerts"),
		Catalog: p.Catalog, Capacity: p.Capacity, Ingester: p.Ingester, Log: s.opts.Log, Now: time.Now, OnFiring: onFiring,
	})
	s.startLoop("the alert tracker", tracker.Run)
	return tracker
}
