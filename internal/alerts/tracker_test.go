package alerts

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

type fixture struct {
	*pipelinetest.Pipeline
	t           testing.TB
	source      *snapshot.Source
	events      *pipelinetest.Reader[*message.Event]
	clockOffset atomic.Int64
	markerCount int
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{Pipeline: pipelinetest.New(t), t: t}
	f.Put(&catalog.Source{Name: "prometheus", Status: catalog.Enabled, Preset: "alertmanager"})
	f.source, f.events = f.Catalog.Snapshot().Source("prometheus"), f.Read(f.Raw)
	return f
}

func (f *fixture) getTime() time.Time { return time.Now().Add(time.Duration(f.clockOffset.Load())) }

func (f *fixture) newOptions(p *pipeline.Services) Options {
	return Options{
		Conn: p.Conn, Stream: p.AlertLog, Election: cluster.NewElection(p.Membership, p.RateLimitBucket, "alerts"),
		Catalog: p.Catalog, Capacity: p.Capacity, Ingester: p.Ingester, Log: f.Server.Log, Now: f.getTime,
	}
}

func (f *fixture) startTracker(p *pipeline.Services) (_ *Tracker, stop func()) {
	bustest.Must(f.t, p.Catalog.Load(f.t.Context()))
	tracker := NewTracker(f.newOptions(p))
	return tracker, f.Start(tracker.Run)
}

// formatAlert returns an alert whose endsAt is lifetime from now.
func (f *fixture) formatAlert(name, summary string, lifetime time.Duration) string {
	return fmt.Sprintf(`{"labels":{"alertname":%q},"annotations":{"summary":%q},"endsAt":%q}`, name, summary, f.getTime().Add(lifetime).Format(time.RFC3339Nano))
}

func (f *fixture) post(tracker *Tracker, alerts ...string) {
	f.t.Helper()
	result, err := tracker.Post(f.t.Context(), f.source, []byte("["+strings.Join(alerts, ",")+"]"))
	if err != nil || result.BodyError != "" || result.RejectedCount > 0 {
		f.t.Fatalf("post failed: %v, %+v", err, result)
	}
}

// expectEvent reads the next event, and compares its status, alert name and summary.
func (f *fixture) expectEvent(expected string) *message.Event {
	f.t.Helper()
	event := f.events.Next()
	values := gjson.GetManyBytes(event.Payload, "status", "labels.alertname", "annotations.summary")
	if actual := fmt.Sprint(values[0], " ", values[1], " ", values[2]); actual != expected {
		f.t.Fatalf("event is %.100q, expected %.100q", actual, expected)
	}
	return event
}

// expectNoEvent posts a new alert, whose event must be the next.
func (f *fixture) expectNoEvent(tracker *Tracker) {
	f.t.Helper()
	f.markerCount++
	f.post(tracker, f.formatAlert(fmt.Sprint("Marker", f.markerCount), "-", time.Hour))
	f.expectEvent(fmt.Sprint("firing Marker", f.markerCount, " -"))
}

func TestTwoEdgesEmitEachChangeOnce(t *testing.T) {
	f := newFixture(t)
	first, _ := f.startTracker(f.Services)
	second, _ := f.startTracker(f.Join())
	for _, tracker := range []*Tracker{first, second, first} {
		f.post(tracker, f.formatAlert("Down", "one", time.Hour))
	}
	f.expectEvent("firing Down one")
	f.expectNoEvent(second)

	f.Put(&catalog.Rule{Name: "all", SourceName: "prometheus", Event: "*", TemplateName: "preset:alertmanager", Enabled: true})
	for _, tracker := range []*Tracker{first, second} {
		bustest.WaitUntil(t, "the rule is loaded", func() bool { return tracker.opts.Catalog.Snapshot().HasRules("prometheus") })
	}
	for _, tracker := range []*Tracker{second, first} {
		f.post(tracker, f.formatAlert("Down", "one", time.Hour))
	}
	f.expectEvent("firing Down one")

	for _, tracker := range []*Tracker{second, first, second} {
		f.post(tracker, f.formatAlert("Down", "one", -time.Second))
	}
	f.expectEvent("resolved Down one")
	f.expectNoEvent(first)
}

func TestAlertExpiresWithItsLatestAnnotations(t *testing.T) {
	f := newFixture(t)
	tracker, _ := f.startTracker(f.Services)
	f.post(tracker, f.formatAlert("Down", "one", 5*time.Second), f.formatAlert("Down", "two", 5*time.Second))
	f.expectEvent("firing Down one")
	f.clockOffset.Store(int64(5 * time.Second))
	f.expectEvent("resolved Down two")
}

func TestChangedAnnotationsReachIncidentRules(t *testing.T) {
	f := newFixture(t)
	f.Put(&catalog.Rule{Name: "page", SourceName: "prometheus", Event: "*", TemplateName: "preset:alertmanager", Enabled: true, Incident: &catalog.Incident{}})
	tracker, _ := f.startTracker(f.Services)
	f.post(tracker, f.formatAlert("Down", "one", time.Hour))
	f.post(tracker, f.formatAlert("Down", "two", time.Hour))
	start, update := f.expectEvent("firing Down one"), f.expectEvent("firing Down two")
	if start.IsAlertUpdate || !update.IsAlertUpdate || start.ID >= update.ID {
		t.Errorf("the start is %+v and the update is %+v", start, update)
	}
}

func TestDowntimeCausesNoRecovery(t *testing.T) {
	f := newFixture(t)
	first, stopFirst := f.startTracker(f.Services)
	f.post(first, f.formatAlert("Down", "one", time.Minute))
	f.expectEvent("firing Down one")
	second, _ := f.startTracker(f.Join())
	stopFirst()

	// The first alert would expire no later than one that is posted now.
	expectOnlyNewExpiry := func(name string) {
		f.post(second, f.formatAlert(name, "-", 5*time.Second))
		f.expectEvent("firing " + name + " -")
		f.clockOffset.Add(int64(5 * time.Second))
		f.expectEvent("resolved " + name + " -")
	}
	f.clockOffset.Add(int64(time.Hour))
	expectOnlyNewExpiry("AfterFailover")
	term := second.term.Load()
	f.clockOffset.Add(int64(time.Hour))
	bustest.Receive(t, term.done)
	expectOnlyNewExpiry("AfterPause")

	f.post(second, f.formatAlert("Down", "one", time.Minute))
	f.expectNoEvent(second)
}

func TestNextLeaderEmitsStoredEventAndFencesPreviousLeader(t *testing.T) {
	f := newFixture(t)
	crashed, err := loadLeader(t.Context(), new(f.newOptions(f.Services)))
	bustest.Must(t, err)
	posted, _ := parsePost([]byte("[" + f.formatAlert("Down", "one", time.Hour) + "]"))
	c, _ := crashed.table.applyPosted(postContext{sourceID: f.source.ID, now: f.getTime().UnixMilli()}, &posted[0])
	crashed.assignEventIDs([]*change{c})
	_, err = crashed.log.appendFrame(t.Context(), []*change{c})
	bustest.Must(t, err)

	tracker, _ := f.startTracker(f.Services)
	if event := f.expectEvent("firing Down one"); event.ID != c.EventID {
		t.Errorf("event ID is %s, expected %s", event.ID, c.EventID)
	}
	f.expectNoEvent(tracker)
	if _, err := crashed.log.appendFrame(t.Context(), []*change{c}); err == nil {
		t.Error("the previous leader could still append")
	}
}

func TestCompactionKeepsFiringAlerts(t *testing.T) {
	f := newFixture(t)
	tracker, stop := f.startTracker(f.Services)
	const alertCount = 40
	padding := strings.Repeat("x", 30<<10)
	f.post(tracker, f.formatAlert("Oldest", "kept", time.Hour))
	for round := range 8 {
		var alerts []string
		for i := range alertCount {
			alerts = append(alerts, f.formatAlert(fmt.Sprint("Large", i), fmt.Sprint(round, padding), time.Hour))
		}
		f.post(tracker, alerts...)
	}
	bustest.WaitUntil(t, "the oldest frames are purged", func() bool {
		info, err := f.AlertLog.GetInfo(t.Context(), "")
		return err == nil && info.State.FirstSeq > 5
	})
	stop()

	f.startTracker(f.Services)
	listed := map[uint64]bool{}
	err := ForEach(t.Context(), f.Conn, func(alert *Alert) {
		listed[alert.Fingerprint] = true
		if summary := alert.Annotations["summary"]; summary != "kept" && summary != "7"+padding {
			t.Errorf("%v has the outdated summary %.10s", alert.Labels, summary)
		}
	})
	if err != nil || len(listed) != alertCount+1 {
		t.Fatalf("listed %d alerts with error %v, expected %d", len(listed), err, alertCount+1)
	}
}

func TestRefreshWritesNothingAndIsReported(t *testing.T) {
	f := newFixture(t)
	reports := make(chan string, 8)
	opts := f.newOptions(f.Services)
	opts.OnFiring = func(source *snapshot.Source, alertNames []string) { reports <- fmt.Sprint(source.Name, alertNames) }
	tracker := NewTracker(opts)
	f.Start(tracker.Run)
	for range 4 {
		f.post(tracker, f.formatAlert("Watchdog", "-", time.Hour), f.formatAlert("Over", "-", -time.Second), f.formatAlert("Watchdog", "-", time.Hour))
		if report := bustest.Receive(t, reports); report != "prometheus[Watchdog]" {
			t.Fatalf("OnFiring got %s", report)
		}
	}
	info, err := f.AlertLog.GetInfo(t.Context(), "")
	if err != nil || info.State.LastSeq > 3 { // the start of the term, the alert and its confirmation
		t.Errorf("the log has %d frames, with error %v", info.State.LastSeq, err)
	}
}
