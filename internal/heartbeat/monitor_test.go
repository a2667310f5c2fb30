package heartbeat_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/heartbeat"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/units"
	"github.com/tidings/tidings/internal/report"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

func newMonitor(s *pipeline.Services) heartbeat.Monitor {
	return heartbeat.Monitor{Store: s.Heartbeats, Catalog: s.Catalog, Membership: s.Membership, Retrier: s.Conn.Retrier, Publish: s.Publisher.Publish, Now: time.Now}
}

// startPipeline returns a pipeline whose catalog has the heartbeat "job", with a period of an hour.
func startPipeline(t *testing.T) *pipelinetest.Pipeline {
	t.Parallel()
	p, now := pipelinetest.New(t), time.Now()
	p.Put(
		&catalog.Source{ID: 1, Name: "cron", Status: catalog.Enabled},
		&catalog.Heartbeat{ID: 1, Name: "job", CreatedAt: now, UpdatedAt: now, SourceName: "cron", Period: units.Duration(time.Hour), Enabled: true},
	)
	return p
}

func TestProcessesEmitEachChangeOnce(t *testing.T) {
	p := startPipeline(t)
	var trackers []*heartbeat.Tracker
	for _, services := range []*pipeline.Services{p.Services, p.Join()} {
		tracker := heartbeat.NewTracker(services.Heartbeats, services.Catalog, time.Now)
		p.Start(tracker.Run)
		p.Start(newMonitor(services).Run)
		trackers = append(trackers, tracker)
	}
	h, events := p.Catalog.Snapshot().Heartbeat("job"), p.Read(p.Raw)
	seenKeys := map[string]bool{}
	for round := range 4 {
		var pings sync.WaitGroup
		for i := range 20 {
			pings.Go(func() {
				if err := trackers[i%2].RecordPing(h, heartbeat.Ping{At: time.Now(), Signal: []heartbeat.Signal{heartbeat.Failure, heartbeat.Success}[round%2]}); err != nil {
					t.Error(err)
				}
			})
		}
		pings.Wait()
		event := events.Next()
		for seenKeys[event.IdempotencyKey] { // a repeat, after a change of the leader
			event = events.Next()
		}
		seenKeys[event.IdempotencyKey] = true
		if expected := []string{heartbeat.DownEvent, heartbeat.UpEvent}[round%2]; event.Name != expected || event.Source != "cron" {
			t.Fatalf("round %d emitted %s from %s, expected %s", round, event.Name, event.Source, expected)
		}
	}
}

func TestEventIsRepeatedWithSameKeyAfterCrash(t *testing.T) {
	p := startPipeline(t)
	tracker := heartbeat.NewTracker(p.Heartbeats, p.Catalog, time.Now)
	p.Start(tracker.Run)
	if err := tracker.RecordPing(p.Catalog.Snapshot().Heartbeat("job"), heartbeat.Ping{At: time.Now(), Signal: heartbeat.Failure}); err != nil {
		t.Fatal(err)
	}
	// The first monitor stores the event, but never learns that it has.
	crashing, events := newMonitor(p.Services), p.Read(p.Raw)
	var isPublished atomic.Bool
	crashing.Publish = func(ctx context.Context, out *message.Outbox) error {
		if !isPublished.Swap(true) {
			_ = p.Publisher.Publish(ctx, out) // the test times out if this fails
		}
		return context.DeadlineExceeded
	}
	stop := p.Start(crashing.Run)
	first := events.Next()
	stop()
	p.Start(newMonitor(p.Services).Run)
	if second := events.Next(); second.IdempotencyKey != first.IdempotencyKey || second.ID == first.ID {
		t.Errorf("the events are %+v and %+v, expected two with one idempotency key", first, second)
	}
}

func TestRestartAfterDeadlineCausesNoAlarm(t *testing.T) {
	p := startPipeline(t)
	stop := p.Start(newMonitor(p.Services).Run)
	bustest.WaitUntil(t, "the uptime is confirmed", func() bool {
		entries, _ := p.Heartbeats.Uptime.Get(t.Context(), "uptime")
		return entries["uptime"].Value != nil
	})
	stop()

	restarted, isHandled := newMonitor(p.Services), new(atomic.Bool)
	restarted.Now = func() time.Time { return time.Now().Add(3 * time.Hour) }
	restarted.Publish = func(context.Context, *message.Outbox) error {
		isHandled.Store(true)
		return nil
	}
	stop = p.Start(restarted.Run)
	bustest.WaitUntil(t, "the overdue timer has fired", isHandled.Load)
	stop() // waits for the handler
	statuses, err := p.Heartbeats.ListStatuses(t.Context(), p.Catalog.Snapshot().Heartbeats(), restarted.Now())
	if err != nil || statuses[0].Status != report.HeartbeatNew || !statuses[0].NextDueAt.After(restarted.Now()) {
		t.Errorf("statuses = %+v (%v), expected a new heartbeat that is due a period after the restart", statuses, err)
	}
}

func TestAlarmEndsWhenNoPingCanEndIt(t *testing.T) {
	for detail, edit := range map[string]func(*pipelinetest.Pipeline, catalog.Heartbeat){
		"deleted": func(p *pipelinetest.Pipeline, h catalog.Heartbeat) { p.Remove(&h) },
		"disabled": func(p *pipelinetest.Pipeline, h catalog.Heartbeat) {
			h.Enabled = false
			p.Put(&h)
		},
		"moved": func(p *pipelinetest.Pipeline, h catalog.Heartbeat) {
			h.SourceName = "other"
			p.Put(&catalog.Source{ID: 2, Name: "other", Status: catalog.Enabled}, &h)
		},
	} {
		t.Run(detail, func(t *testing.T) {
			p := startPipeline(t)
			tracker, h, events := heartbeat.NewTracker(p.Heartbeats, p.Catalog, time.Now), p.Catalog.Snapshot().Heartbeat("job"), p.Read(p.Raw)
			p.Start(tracker.Run)
			p.Start(newMonitor(p.Services).Run)
			bustest.Must(t, tracker.RecordPing(h, heartbeat.Ping{At: time.Now(), Signal: heartbeat.Failure}))
			events.Next()
			bustest.WaitUntil(t, "the alarm is stored", func() bool {
				entries, _ := p.Heartbeats.Timers.Bucket.Get(t.Context(), "1")
				return strings.Contains(string(entries["1"].Value), `"alarm"`)
			})

			edit(p, *h.Heartbeat)
			if event := events.Next(); event.Name != heartbeat.UpEvent || event.Source != "cron" || !strings.Contains(string(event.Payload), "job is no longer monitored: the heartbeat was "+detail) {
				t.Fatalf("got %s from %s with %s, expected %s from cron", event.Name, event.Source, event.Payload, heartbeat.UpEvent)
			}
			if detail != "moved" {
				return
			}
			if event := events.Next(); event.Name != heartbeat.DownEvent || event.Source != "other" {
				t.Errorf("got %s from %s, expected %s from the new source", event.Name, event.Source, heartbeat.DownEvent)
			}
		})
	}
}
