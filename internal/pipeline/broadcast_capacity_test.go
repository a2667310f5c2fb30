package pipeline_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

func TestBroadcastStopsWhileOtherDeliveriesStillFit(t *testing.T) {
	p := pipelinetest.New(t, func(opts *pipeline.Options) { opts.MaxBytes = 256 << 20 })
	for deadline := time.Now().Add(bustest.Timeout); !p.Capacity.AdmitPage(new(message.Outbox)); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the streams were never measured")
		}
	}
	d := &message.Delivery{Record: message.LogRecord{ChannelID: 1}, Priority: message.Low}
	deliveries := slices.Repeat([]*message.Delivery{d}, 500)
	for route, page := range map[message.Route]*message.Outbox{message.ToQueue: {Queued: deliveries}, message.ToSchedule: {Scheduled: deliveries}} {
		pageCount := 0
		for pageCount < 10_000 && p.Capacity.AdmitPage(page) {
			pageCount++
		}
		if pageCount == 0 || pageCount == 10_000 {
			t.Errorf("route %d admitted %d pages, expected a limit above zero", route, pageCount)
		}
		if err := p.Capacity.Admit(d, route); err != nil {
			t.Errorf("route %d rejects another delivery beside a waiting broadcast: %v", route, err)
		}
	}
}
