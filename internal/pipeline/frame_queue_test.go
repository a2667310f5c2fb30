package pipeline

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/internal/message"
)

type eventFrame = queuedFrame[*message.Event]

func newEventFrame(size int, sources ...string) *eventFrame {
	frame := &eventFrame{size: size}
	for _, source := range sources {
		frame.sources = append(frame.sources, sourceShare{name: source})
	}
	return frame
}

func acceptAnyLane(string) bool { return true }

func TestFrameQueueKeepsTheOrderOfEachSource(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		queue := frameQueue[*message.Event]{isolation: newIsolation()}
		source := rapid.SampledFrom([]string{"a", "b", "c", "d"})
		var running [][]*eventFrame
		t.Repeat(map[string]func(*rapid.T){
			"fetch": func(t *rapid.T) {
				sources := rapid.SliceOfNDistinct(source, 1, 2, rapid.ID).Draw(t, "sources")
				queue.frames = append(queue.frames, newEventFrame(rapid.IntRange(1, 2*maxBatchBytes).Draw(t, "size"), sources...))
			},
			"isolate":       func(t *rapid.T) { queue.isolation.add(source.Draw(t, "source"), time.Time{}) },
			"end isolation": func(*rapid.T) { queue.isolation.refresh(nil, time.Now()) },
			"complete": func(t *rapid.T) {
				if len(running) > 0 {
					i := rapid.IntRange(0, len(running)-1).Draw(t, "index")
					queue.remove(running[i])
					running = slices.Delete(running, i, i+1)
				}
			},
			"start": func(t *rapid.T) {
				_, batch := queue.takeBatch(acceptAnyLane)
				if batch == nil && len(running) == 0 && len(queue.frames) > 0 {
					t.Fatal("frames wait although none is running")
				}
				for i, frame := range batch {
					for _, earlier := range queue.frames[:slices.Index(queue.frames, frame)] {
						hasSameSource := slices.ContainsFunc(earlier.sources, func(s sourceShare) bool { return slices.Contains(frame.sources, s) })
						if hasSameSource && !slices.Contains(batch[:i], earlier) {
							t.Fatalf("a frame of %v overtakes one of %v", frame.sources, earlier.sources)
						}
					}
				}
				if batch != nil {
					running = append(running, batch)
				}
			},
		})
	})
}

func TestIsolatedSourcesTakeTurns(t *testing.T) {
	queue := frameQueue[*message.Event]{isolation: newIsolation()}
	for _, source := range []string{"a", "b", "c"} {
		queue.isolation.add(source, time.Now())
		queue.frames = append(queue.frames, newEventFrame(maxBatchBytes, source), newEventFrame(maxBatchBytes, source))
	}
	var lanes []string
	for len(queue.frames) > 0 {
		lane, batch := queue.takeBatch(acceptAnyLane)
		lanes = append(lanes, lane)
		queue.remove(batch)
	}
	if len(lanes) != 6 || !slices.Equal(lanes[:3], lanes[3:]) {
		t.Errorf("the lanes ran in the order %v, expected two rounds of three", lanes)
	}
}

func TestIsolationExpiresAndIncludesPeers(t *testing.T) {
	isolation, now := newIsolation(), time.Now()
	isolation.add("own", now)
	isolation.refresh([]cluster.Peer{{IsolatedSources: []string{"remote"}}}, now.Add(isolationPeriod))
	if !isolation.Contains("own") || !isolation.Contains("remote") || isolation.Contains("other") {
		t.Errorf("the isolated sources are %v, expected own and remote", isolation.listSources())
	}
	lanes := isolation.splitByLane([]string{"own", "a", "own", "b"}, func(source string) *message.Event { return &message.Event{Source: source} })
	if expected := [][]string{{"a", "b"}, {"own", "own"}}; !slices.EqualFunc(lanes, expected, slices.Equal) {
		t.Errorf("the lanes are %v, expected %v", lanes, expected)
	}
	isolation.refresh(nil, now.Add(isolationPeriod+1))
	if sources := isolation.listSources(); len(sources) > 0 {
		t.Errorf("%v are still isolated", sources)
	}
}
