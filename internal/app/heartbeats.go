package app

import (
	"time"

	"github.com/tidings/tidings/internal/heartbeat"
)

// startHeartbeatTracker starts storing pings. Call it before the HTTP server starts, so that it stops after the last request.
func (s *Service) startHeartbeatTracker() *heartbeat.Tracker {
	tracker := heartbeat.NewTracker(s.pipeline.Heartbeats, s.pipeline.Catalog, time.Now)
	s.startLoop("the heartbeat tracker", tracker.Run)
	return tracker
}

// startHeartbeatMonitor starts detecting missed runs. Call it after the HTTP server has started, so that it runs only while pings are accepted.
func (s *Service) startHeartbeatMonitor() {
	p := s.pipeline
	s.startLoop("the heartbeat monitor", heartbeat.Monitor{
		Store: p.Heartbeats, Catalog: p.Catalog, Membership: p.Membership, Retrier: p.Conn.Retrier, Publish: p.Publisher.Publish, Now: time.Now,
	}.Run)
}
