package pipeline

import (
	"slices"

	"github.com/tidings/tidings/bus"
)

// sharedLane has the frames of all sources that are not isolated. Each isolated source has a lane with its name.
const sharedLane = ""

// queuedFrame is a fetched frame that is not acknowledged yet.
type queuedFrame[T Item] struct {
	message   *bus.Message
	items     []T // nil if they must be decoded again
	size      int // when decoded
	sources   []sourceShare
	isRunning bool
}

// sourceShare is the size of one source's events in a frame.
type sourceShare struct {
	name string
	size int
}

// frameQueue chooses the frames that a stage handles next. A frame waits only for the earlier
// frames that have one of its sources, so each source keeps its order and no source waits for another.
type frameQueue[T Item] struct {
	isolation *Isolation
	frames    []*queuedFrame[T] // in stream order
	// recentLanes are the lanes that had a batch while the queue was not empty, the latest last.
	recentLanes []string
}

func (q *frameQueue[T]) getLane(frame *queuedFrame[T]) string {
	for _, source := range frame.sources {
		if q.isolation.Contains(source.name) {
			return source.name
		}
	}
	return sharedLane
}

// listBatches returns the next batch of each lane that has one. Any of them may run concurrently.
func (q *frameQueue[T]) listBatches() map[string][]*queuedFrame[T] {
	const blocked = "\x00" // no source has this name
	batches, batchBytes := map[string][]*queuedFrame[T]{}, map[string]int{}
	laneBySource := map[string]string{} // of the source's previous frame
	for _, frame := range q.frames {
		lane := q.getLane(frame)
		isBehindOtherLane := slices.ContainsFunc(frame.sources, func(source sourceShare) bool {
			previousLane, hasPrevious := laneBySource[source.name]
			return hasPrevious && previousLane != lane
		})
		if frame.isRunning || isBehindOtherLane || len(batches[lane]) > 0 && batchBytes[lane]+frame.size > maxBatchBytes {
			lane = blocked
		} else {
			batches[lane] = append(batches[lane], frame)
			batchBytes[lane] += frame.size
		}
		for _, source := range frame.sources {
			laneBySource[source.name] = lane
		}
	}
	return batches
}

// takeBatch marks a batch as running and returns it, or returns nil. Of the lanes
// that canStart accepts, it chooses the one whose previous batch started first.
func (q *frameQueue[T]) takeBatch(canStart func(lane string) bool) (lane string, frames []*queuedFrame[T]) {
	for candidate, batch := range q.listBatches() {
		if canStart(candidate) && (frames == nil || slices.Index(q.recentLanes, candidate) < slices.Index(q.recentLanes, lane)) {
			lane, frames = candidate, batch
		}
	}
	if frames != nil {
		q.recentLanes = append(slices.DeleteFunc(q.recentLanes, func(recent string) bool { return recent == lane }), lane)
	}
	for _, frame := range frames {
		frame.isRunning = true
	}
	return lane, frames
}

// remove takes a completed batch out of the queue.
func (q *frameQueue[T]) remove(batch []*queuedFrame[T]) {
	q.frames = slices.DeleteFunc(q.frames, func(frame *queuedFrame[T]) bool { return frame.isRunning && slices.Contains(batch, frame) })
	if len(q.frames) == 0 {
		q.recentLanes = nil
	}
}
