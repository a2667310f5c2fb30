package send

import (
	"time"

	"github.com/tidings/tidings/internal/message"
)

// maxChannelBytes bounds the memory of one channel's attempts in progress, so large messages have less concurrency.
const maxChannelBytes = 8 << 20

type waitingTask struct {
	task
	size      int
	arrivedAt time.Time // zero unless it is on the fast path

	stateKey           string
	previousDone, done chan struct{} // see stateTracker
}

// waitList orders the tasks that wait for a worker. A higher priority goes first.
// Within a priority, isolated sources take turns with the others, so that neither waits for the other's backlog.
type waitList [len(message.Priorities)]struct {
	lanes    [2]taskLane // of shared and of isolated sources
	nextLane int
}

// taskLane is two FIFO queues. Queued attempts run before first attempts, which cannot starve because they move to the queue.
type taskLane struct{ queued, first []waitingTask }

func (l *waitList) push(t waitingTask, priority message.Priority, isIsolated bool) {
	lane := &l[priority.Index()].lanes[0]
	if isIsolated {
		lane = &l[priority.Index()].lanes[1]
	}
	if t.arrivedAt.IsZero() {
		lane.queued = append(lane.queued, t)
	} else {
		lane.first = append(lane.first, t)
	}
}

// pop removes the next task, if runningCount attempts of its size fit in maxChannelBytes. One always does.
func (l *waitList) pop(runningCount int) (t waitingTask, ok bool) {
	for i := range l {
		level, hasTasks := &l[i], false
		for _, laneIndex := range [...]int{level.nextLane, 1 - level.nextLane} {
			list := &level.lanes[laneIndex].queued
			if len(*list) == 0 {
				list = &level.lanes[laneIndex].first
			}
			if len(*list) == 0 {
				continue
			}
			hasTasks = true
			if runningCount == 1 || runningCount*(*list)[0].size <= maxChannelBytes {
				level.nextLane = 1 - laneIndex
				return popTask(list), true
			}
		}
		if hasTasks {
			break
		}
	}
	return t, false
}

func (l *waitList) hasFirstAttempts() bool {
	for i := range l {
		if len(l[i].lanes[0].first)+len(l[i].lanes[1].first) > 0 {
			return true
		}
	}
	return false
}

// removeArrivedBefore removes first attempts only.
func (l *waitList) removeArrivedBefore(deadline time.Time) (removed []task) {
	for i := range l {
		for j := range l[i].lanes {
			list := &l[i].lanes[j].first
			for len(*list) > 0 && !(*list)[0].arrivedAt.After(deadline) {
				removed = append(removed, popTask(list).task)
			}
		}
	}
	return removed
}

func popTask(list *[]waitingTask) waitingTask {
	t := (*list)[0]
	(*list)[0] = waitingTask{}
	if len(*list) == 1 {
		*list = (*list)[:0] // the next task reuses the array
	} else {
		*list = (*list)[1:]
	}
	return t
}
