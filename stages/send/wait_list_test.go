package send

import (
	"slices"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/message"
)

func TestWaitListAlternatesLanesWithinAPriority(t *testing.T) {
	var list waitList
	push := func(name string, size int, priority message.Priority, isIsolated bool) {
		list.push(waitingTask{stateKey: name, size: size, arrivedAt: time.Now()}, priority, isIsolated)
	}
	popAll := func(runningCount int) (names []string) {
		for task, ok := list.pop(runningCount); ok; task, ok = list.pop(runningCount) {
			names = append(names, task.stateKey)
		}
		return names
	}
	high, normal := message.Priorities[0], message.Priorities[1]
	for _, name := range []string{"bulk-1", "bulk-2", "bulk-3"} {
		push(name, 1, normal, true)
	}
	push("alert-1", 1, normal, false)
	push("alert-2", 1, normal, false)
	push("page", 1, high, true)
	if got, expected := popAll(1), []string{"page", "alert-1", "bulk-1", "alert-2", "bulk-2", "bulk-3"}; !slices.Equal(got, expected) {
		t.Errorf("the tasks start in the order %v, expected %v", got, expected)
	}

	push("large", maxChannelBytes, normal, true)
	push("alert-3", 1, normal, false)
	push("alert-4", 1, normal, false)
	if got, expected := popAll(2), []string{"alert-3", "alert-4"}; !slices.Equal(got, expected) {
		t.Errorf("beside a running attempt %v start, expected %v", got, expected)
	}
}
