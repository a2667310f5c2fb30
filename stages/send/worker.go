package send

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
)

// worker runs one channel's attempts, up to the channel's concurrency and in order of priority.
type worker struct {
	*sender
	channelID      int64
	failureLogRate rate.Sometimes

	mu           sync.Mutex
	runningCount int
	waiting      waitList
	timeoutTimer *time.Timer // set while first attempts wait
	pausedUntil  time.Time   // a provider that throttles one request would throttle the next
	// backlogUntil is until when lower priorities yield to a priority whose serial partition has more deliveries.
	backlogUntil [len(message.Priorities)]time.Time
	health       providerHealth
	states       stateTracker

	// Only serial channels use these, one attempt at a time. They are atomic because a channel can change.
	mergeLimit atomic.Int32
	isMerging  [len(message.Priorities)]atomic.Bool
}

// submit starts a task as soon as the channel's concurrency allows.
func (w *worker) submit(channel *snapshot.Channel, t waitingTask) {
	d, concurrency := t.getDelivery(), w.limitConcurrency(channel)
	t.stateKey = delivery.FormatStateKey(w.Catalog.Snapshot(), d)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting.push(t, d.Priority, w.Isolation.Contains(d.Event.Source))
	for w.runningCount < concurrency {
		next, ok := w.takeTask(w.runningCount + 1)
		if !ok {
			break
		}
		w.runningCount++
		w.attempts.Add(1)
		w.goroutines.Go(func() {
			defer w.attempts.Done()
			w.runTasks(next)
		})
	}
	if w.timeoutTimer == nil && w.waiting.hasFirstAttempts() {
		w.startTimeoutTimer(fastPathTimeout)
	}
}

// takeTask removes the next task, if runningCount attempts of its size fit in memory. The caller holds w.mu.
func (w *worker) takeTask(runningCount int) (t waitingTask, ok bool) {
	if t, ok = w.waiting.pop(runningCount); ok {
		w.states.startTask(&t)
		return t, true
	}
	if w.timeoutTimer != nil && !w.waiting.hasFirstAttempts() && w.timeoutTimer.Stop() {
		w.timeoutTimer = nil
		w.attempts.Done()
	}
	return t, false
}

func (w *worker) runTasks(t waitingTask) {
	for more := true; more; {
		w.runTask(t)
		w.mu.Lock()
		w.states.endTask(&t)
		if t, more = w.takeTask(w.runningCount); !more {
			w.runningCount--
		}
		w.mu.Unlock()
	}
}

func (w *worker) runTask(t waitingTask) {
	t.markStarted()
	if t.previousDone != nil {
		<-t.previousDone
		if w.ctx.Err() != nil {
			t.postpone(0) // a chain of slow attempts would delay the shutdown
			return
		}
	}
	if d := t.getDelivery(); t.stateKey != "" {
		w.mu.Lock()
		d.IsSuperseded = d.IsSuperseded || w.states.isSuperseded(t.stateKey, d.Event.Time)
		w.mu.Unlock()
	}
	if err := pipeline.RecoverPanic(w.Log, "send", func() { w.deliver(t.task) }); err != nil {
		t.commit(delivery.Change{Trigger: delivery.Fail, Reason: err.Error()})
	}
}

func (w *worker) markStateDelivered(snap *snapshot.Snapshot, d *message.Delivery) {
	if stateKey := delivery.FormatStateKey(snap, d); stateKey != "" {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.states.markDelivered(stateKey, d.Event.Time, w.Now())
	}
}

func (w *worker) startTimeoutTimer(timeout time.Duration) {
	w.attempts.Add(1)
	w.timeoutTimer = time.AfterFunc(timeout, w.requeueTimedOut)
}

// requeueTimedOut moves first attempts to the queue after fastPathTimeout, so that a slow channel blocks no frame.
func (w *worker) requeueTimedOut() {
	defer w.attempts.Done()
	w.mu.Lock()
	w.timeoutTimer = nil
	timedOut := w.waiting.removeArrivedBefore(time.Now().Add(-fastPathTimeout))
	if w.waiting.hasFirstAttempts() {
		w.startTimeoutTimer(fastPathTimeout / 10)
	}
	w.mu.Unlock()
	for _, t := range timedOut {
		t.markStarted()
		t.postpone(0)
	}
}

func (w *worker) pauseUntil(until time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pausedUntil = until
}

func (w *worker) getRemainingPause(now time.Time) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pausedUntil.Before(now) {
		return 0
	}
	return w.pausedUntil.Sub(now)
}

// yieldTo keeps lower priorities from taking the turn between two deliveries of a serial partition.
func (w *worker) yieldTo(priority message.Priority) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.backlogUntil[priority.Index()] = time.Now().Add(priorityYieldTime)
}

func (w *worker) isYielding(priority message.Priority) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.backlogUntil[:priority.Index()], time.Now().Before)
}
