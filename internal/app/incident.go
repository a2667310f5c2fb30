package app

import (
	"time"

	"github.com/tidings/tidings/stages/incident"
	"github.com/tidings/tidings/stages/match"
)

func (s *Service) newIncidentStage() incident.Stage {
	p := s.pipeline
	return incident.Stage{
		Runner: p.Runner, Input: p.Incidents, Bucket: p.IncidentBucket, Index: p.Keys, Membership: p.Membership, Elections: p.RateLimitBucket, Catalog: p.Catalog,
		Capacity: p.Capacity, Publisher: p.Publisher, Conn: p.Conn, Registry: p.Metrics.Registry, Log: s.opts.Log, Now: time.Now,
		IngestRoles: []string{Edge, Parse}, CountNotification: match.CapCounter{Keys: p.Keys, Contacts: p.Contacts}.CountNotification,
	}
}
