package incident

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/bus/timer"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot/snapshottest"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

var waitingTimerCount = flag.Int("timers.waiting", 100_000, "timers that wait during BenchmarkStepDelay")

// BenchmarkStepDelay runs the stage on a NATS server, among timers that never become due. Each iteration opens 100 incidents at once.
// It reports the time from when their step is due until its notification can be read from the render stage's stream.
func BenchmarkStepDelay(b *testing.B) {
	const incidentCount, ruleID, stepWait = 100, 1, time.Second
	p := pipelinetest.New(b)
	channels := []catalog.RuleChannel{{Name: "ops", Enabled: true}}
	p.Put(
		&catalog.Rule{
			ID: ruleID, Name: "alerts", SourceName: "checks", Event: "*", TemplateName: "preset:incident", Channels: channels, Enabled: true,
			Incident: &catalog.Incident{AlertKey: "{{.name}}", EscalationPolicy: "database"},
		},
		&catalog.Source{Name: "checks", Status: catalog.Enabled},
		&catalog.Channel{Name: "ops", Type: "log", Status: catalog.Enabled},
		&catalog.EscalationPolicy{Name: "database", Steps: []catalog.EscalationStep{{After: units.Duration(stepWait), Channels: channels}}},
	)
	waiting := make([]timer.Timer, *waitingTimerCount)
	for i := range waiting {
		now := time.Now()
		waiting[i] = timer.Timer{Key: incidents.WakePrefix + message.NewEventID(now), Due: now.Add(units.Day), Payload: []byte{bus.FormatVersion}}
	}
	for chunk := range slices.Chunk(waiting, bus.MaxBatch) {
		bustest.Must(b, (&timer.Store{Bucket: p.IncidentBucket}).Set(b.Context(), chunk...))
	}
	p.Start(Stage{
		Runner: p.Runner, Input: p.Incidents, Bucket: p.IncidentBucket, Index: p.Keys, Membership: p.Membership, Elections: p.RateLimitBucket, Catalog: p.Catalog,
		Capacity: p.Capacity, Publisher: p.Publisher, Conn: p.Conn, Registry: p.Metrics.Registry, Now: time.Now,
	}.Run)
	notifications := p.Read(p.Matched)

	runEscalations := func() (delays []time.Duration) {
		openedAt, out := time.Now(), new(message.Outbox)
		for i := range incidentCount {
			event := snapshottest.Event("checks", "check", fmt.Sprintf(`{"name":"alert-%d"}`, i), openedAt)
			event.ID = message.NewEventID(openedAt)
			out.Incidents = append(out.Incidents, &message.IncidentInput{
				Action: message.UpdateAlerts, Event: *event, Alerts: []message.AlertUpdate{{RuleID: ruleID, Key: event.ID}},
			})
		}
		p.Store(out)
		for len(delays) < incidentCount {
			if notifications.Next().Event.Incident.Step > 0 {
				delays = append(delays, time.Since(openedAt)-stepWait)
			}
		}
		return delays
	}
	runEscalations() // waits until the dispatcher has indexed the timers
	var delays []time.Duration
	for b.Loop() {
		delays = append(delays, runEscalations()...)
	}
	slices.Sort(delays)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(delays[len(delays)/2].Milliseconds()), "median-ms")
	b.ReportMetric(float64(delays[len(delays)-1].Milliseconds()), "max-ms")
}
