package pipeline

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/platform/goroutines"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	// A batch or frame that reaches one of these gets its largest source isolated.
	expensiveHandlerTime = 50 * time.Millisecond
	expensiveInputBytes  = bus.MaxFrameBytes / 2
	expensiveOutputBytes = 2 << 20

	// maxIsolatedBatches is how many batches of isolated sources a stage handles at once.
	maxIsolatedBatches = 2
	// maxReadAheadBytes is how much of its backlog a stage fetches, compressed, to find the frames of other sources.
	maxReadAheadBytes = 16 << 20
	// maxDecodedBytes is how much of that it keeps decoded.
	maxDecodedBytes = 2 * maxBatchBytes

	// duplicateNakDelay is long enough for the original of a redelivered frame to be acknowledged, or to have its deadline extended.
	duplicateNakDelay = 2 * time.Second
)

// scheduler runs the batches of a stage in lanes, so that expensive events do not delay those of other sources.
type scheduler[T Item] struct {
	*stageLoop[T]
	ctx        context.Context // of the batches
	goroutines *goroutines.Pool

	mu                        sync.Mutex
	changed                   sync.Cond
	queue                     frameQueue[T]
	queuedBytes, decodedBytes int
	runningCount              int             // of batches
	sharedFrame               *queuedFrame[T] // the first of the batch that occupies the shared lane, if any
	isStopped                 bool
}

// runInLanes handles frames until ctx ends, and then drains the queue for as long as a consumer drains its stream.
func (l *stageLoop[T]) runInLanes(ctx, workCtx context.Context, consumer *bus.Consumer) {
	s := &scheduler[T]{stageLoop: l, ctx: workCtx, goroutines: goroutines.NewPool(), queue: frameQueue[T]{isolation: l.isolation}}
	defer s.goroutines.Close()
	s.changed.L = &s.mu
	drainCtx, cancel := retry.WithGracePeriod(ctx, bus.DrainTimeout)
	defer cancel()
	context.AfterFunc(drainCtx, s.stop)
	var queuedPositions []bus.Position // from before the fetch, during which a frame may be both redelivered and completed
	for messages := range consumer.Batches(ctx) {
		s.enqueue(l.decodeFrames(removeDuplicates(messages, queuedPositions)))
		if !s.waitUntil(func() bool { return s.queuedBytes < maxReadAheadBytes }) {
			break
		}
		queuedPositions = s.appendQueuedPositions(queuedPositions[:0])
	}
	s.waitUntil(func() bool { return len(s.queue.frames) == 0 })
	s.stop()

	s.mu.Lock()
	defer s.mu.Unlock()
	for s.runningCount > 0 {
		s.changed.Wait()
	}
	for _, frame := range s.queue.frames {
		frame.message.NakWithDelay(0)
	}
}

func (s *scheduler[T]) appendQueuedPositions(positions []bus.Position) []bus.Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, frame := range s.queue.frames {
		positions = append(positions, frame.message.GetPosition())
	}
	return positions
}

// removeDuplicates naks and removes the messages at queuedPositions. After an outage that outlasts the ack
// deadline, the server redelivers every frame of the queue. The ack of the original also covers its duplicate.
func removeDuplicates(messages []*bus.Message, queuedPositions []bus.Position) []*bus.Message {
	return slices.DeleteFunc(messages, func(msg *bus.Message) bool {
		isDuplicate := slices.Contains(queuedPositions, msg.GetPosition())
		if isDuplicate {
			msg.NakWithDelay(duplicateNakDelay)
		}
		return isDuplicate
	})
}

func (s *scheduler[T]) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isStopped = true
	s.changed.Broadcast()
}

// waitUntil reports false if the scheduler has stopped. It calls condition with s.mu held.
func (s *scheduler[T]) waitUntil(condition func() bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.isStopped && !condition() {
		s.changed.Wait()
	}
	return !s.isStopped
}

func (s *scheduler[T]) enqueue(frames []*queuedFrame[T]) {
	for _, frame := range frames {
		frame.sources = measureSources(frame.items)
		s.isolateLargestSource([]*queuedFrame[T]{frame}, expensiveInputBytes)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, frame := range frames {
		s.queuedBytes += len(frame.message.Data)
		if s.decodedBytes >= maxDecodedBytes {
			frame.items = nil
		}
		s.decodedBytes += frame.size
	}
	s.queue.frames = append(s.queue.frames, frames...)
	s.startBatches()
}

// startBatches starts every batch that may run now. The caller holds s.mu.
func (s *scheduler[T]) startBatches() {
	for !s.isStopped {
		lane, frames := s.queue.takeBatch(s.canStart)
		if frames == nil {
			return
		}
		s.runningCount++
		if lane == sharedLane {
			s.sharedFrame = frames[0]
		}
		s.goroutines.Go(func() { s.runBatch(frames) })
	}
}

func (s *scheduler[T]) canStart(lane string) bool {
	if lane == sharedLane {
		return s.sharedFrame == nil
	}
	return s.countIsolatedBatches() < maxIsolatedBatches
}

func (s *scheduler[T]) countIsolatedBatches() int {
	if s.sharedFrame != nil {
		return s.runningCount - 1
	}
	return s.runningCount
}

func (s *scheduler[T]) runBatch(frames []*queuedFrame[T]) {
	for _, frame := range frames {
		if frame.items == nil {
			frame.items, _ = s.Input.DecodeFrame(nil, frame.message.Data) // it succeeded before
		}
	}
	b := s.newBatch(frames)
	b.reportExpensive = func() {
		s.isolateLargestSource(frames, 0)
		s.mu.Lock()
		defer s.mu.Unlock()
		// The shared lane continues beside a batch that has turned out to be expensive, within a bound on all batches.
		if s.sharedFrame == frames[0] && s.countIsolatedBatches() <= maxIsolatedBatches {
			s.sharedFrame = nil
		}
		s.startBatches()
	}
	b.run(s.ctx)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.runningCount--
	if s.sharedFrame == frames[0] {
		s.sharedFrame = nil
	}
	for _, frame := range frames {
		s.queuedBytes -= len(frame.message.Data)
		s.decodedBytes -= frame.size
	}
	s.queue.remove(frames)
	s.startBatches()
	s.changed.Broadcast()
}

// isolateLargestSource isolates the source with the most bytes, if it has at least minBytes.
// If another source was the expensive one, it is the largest of a later batch.
func (s *scheduler[T]) isolateLargestSource(frames []*queuedFrame[T], minBytes int) {
	var largest string
	sizeBySource := map[string]int{}
	for _, frame := range frames {
		for _, source := range frame.sources {
			sizeBySource[source.name] += source.size
			if size := sizeBySource[source.name]; size >= minBytes {
				largest, minBytes = source.name, size
			}
		}
	}
	if largest != "" {
		s.isolation.add(largest, time.Now())
	}
}

// measureSources returns each source of items once.
func measureSources[T Item](items []T) (sources []sourceShare) {
	for _, item := range items {
		event := item.Origin()
		i := slices.IndexFunc(sources, func(source sourceShare) bool { return source.name == event.Source })
		if i < 0 {
			i, sources = len(sources), append(sources, sourceShare{name: strings.Clone(event.Source)}) // the name would retain its frame
		}
		sources[i].size += event.Msgsize()
	}
	return sources
}
