package cache

import (
	"time"

	"github.com/tidings/tidings/internal/admin/api"
)

const historyLength = 120 // polls

// Stats holds the latest server stats and the recent rate history.
type Stats struct {
	Latest    api.Stats
	Channels  map[int64]api.ChannelStats
	Rates     map[string][]float64 // by stage, oldest first
	UpdatedAt time.Time
	Err       error // error of the last poll
}

// Record stores the result of a successful poll.
func (s *Stats) Record(stats api.Stats) {
	channels, rates := make(map[int64]api.ChannelStats, len(stats.Channels)), map[string][]float64{}
	for _, channel := range stats.Channels {
		channels[channel.ID] = channel
	}
	for _, stage := range stats.Stages {
		history := append(s.Rates[stage.Name], stage.Rate)
		rates[stage.Name] = history[max(len(history)-historyLength, 0):]
	}
	*s = Stats{Latest: stats, Channels: channels, Rates: rates, UpdatedAt: time.Now()}
}

// TotalBacklog returns how many deliveries are in the channels' queues.
func (s *Stats) TotalBacklog() (total uint64) {
	for _, channel := range s.Latest.Channels {
		total += channel.Backlog
	}
	return total
}
