package ratelimit_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

func TestRateLimitIsSharedAcrossProcessesAndChannels(t *testing.T) {
	p := pipelinetest.New(t)
	newChannel := func(name string) *catalog.Channel {
		return &catalog.Channel{Name: name, Type: "dingtalk", Status: catalog.Enabled,
			Config: map[string]any{"webhook_url": "http://127.0.0.1:1/robot/send?access_token=shared"}}
	}
	p.Put(newChannel("a"), newChannel("b"))
	var sendCount atomic.Int32
	var senders sync.WaitGroup
	for i, process := range []*pipeline.Services{p.Services, p.Join(), p.Join(), p.Join()} {
		channel := p.Catalog.Snapshot().Channels()[i%2]
		senders.Go(func() {
			for range 12 {
				if wait, err := process.RateLimiter.SendWithRateLimit(p.Catalog.Snapshot(), channel, message.Normal, func(int) time.Duration { sendCount.Add(1); return 0 }); err != nil || wait > 61*time.Second {
					t.Errorf("wait %s, %v", wait, err)
				}
			}
		})
	}
	senders.Wait()
	remaining, err := p.RateLimiter.GetRemainingQuotas(t.Context(), p.Catalog.Snapshot().Channels())
	if sendCount.Load() != 20 || err != nil || len(remaining) != 2 || remaining[1] != 0 {
		t.Errorf("sent %d of a quota of 20; remaining %v, %v", sendCount.Load(), remaining, err)
	}
}
