package admin

import (
	"slices"
	"time"

	"github.com/tidings/tidings/internal/admin/api"
)

func (a *Admin) getIdentity(r *request) (any, error) {
	zone := a.opts.Config.Zone.String()
	if zone == "Local" { // Go does not expose the IANA name of the system time zone
		zone = time.Now().In(a.opts.Config.Zone).Format("UTC-07:00")
	}
	return api.Identity{Name: r.principal.Name, Role: r.principal.Role, Team: r.principal.Team, Version: a.opts.Version, Timezone: zone}, nil
}

// getStats gives a team only its channels and incidents, because the other figures include the traffic of every team.
func (a *Admin) getStats(r *request) (any, error) {
	stats, err := a.opts.Monitor.Stats()
	if err == nil {
		stats.Incidents, err = a.opts.Incidents.CountOpen(r.ctx)
	}
	if r.principal.Team == "" {
		return stats, err
	}
	snap := a.opts.Replica.Snapshot()
	stats.Held, stats.Stages = 0, []api.StageStats{}
	stats.Channels = slices.DeleteFunc(slices.Clone(stats.Channels), func(channelStats api.ChannelStats) bool {
		channel := snap.Channel(channelStats.ID)
		return channel == nil || !r.principal.CanAccess(channel.Team)
	})
	return stats, err
}
