package match

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

// minDelayEntries is how many of a key's newest entries are never pruned. One batch of
// a backlog can span more than gracePeriod, and its redelivery must get the same decisions.
const minDelayEntries = 32

// lateCancelWindow is how long after its due time a key's last delay can be cancelled, because
// its messages may wait for a rate limit or a retry. It equals the default max_age of a channel.
const lateCancelWindow = units.Day

// The history of a delay key has an entry for each event that started a delay, and for each cancel event.
// A cancel event is stored even if nothing waits, because an earlier event may be decided after it.

func (e *acceptedEvent) isCancelEvent() bool   { return e.Delay.DueAt == 0 }
func (e *acceptedEvent) isEnded() bool         { return e.Delay.EndedBy.EventID != "" }
func (e *acceptedEvent) getDueTime() time.Time { return time.Unix(0, e.Delay.DueAt) }

// isWaitingAt reports whether the delay of e, which precedes pos, had neither ended nor become due before pos.
func (e *acceptedEvent) isWaitingAt(pos position) bool {
	if e.Delay.DueAt <= pos.UnixNano {
		return false
	}
	if e.isEnded() {
		return e.Delay.EndedBy.compare(pos) >= 0
	}
	return !e.Released
}

// canEndDelay is false if e is a replay whose original precedes the original of start.
func (e *acceptedEvent) canEndDelay(start *acceptedEvent) bool {
	return e.Delay.ReplayOf == "" || message.RootID(cmp.Or(start.Delay.ReplayOf, start.Position.EventID)) <= e.Delay.ReplayOf
}

// endDelay records that ending cancelled or replaced the delay of e.
func (e *acceptedEvent) endDelay(ending *acceptedEvent) {
	e.Delay.EndedBy, e.Delay.IsReplaced = ending.Position, !ending.isCancelEvent()
}

// findWaitingDelay returns the entry whose delay waits at pos, or nil.
func (h *keyHistory) findWaitingDelay(pos position) *acceptedEvent {
	index, _ := h.findIndex(pos)
	for i := index - 1; i >= 0; i-- {
		if h.Events[i].isWaitingAt(pos) {
			return &h.Events[i]
		}
	}
	return nil
}

// findDueDelay returns the last delay before cancel if it became due within lateCancelWindow and may have unsent messages, or nil.
func (h *keyHistory) findDueDelay(cancel *acceptedEvent) *acceptedEvent {
	index, _ := h.findIndex(cancel.Position)
	for _, start := range slices.Backward(h.Events[:index]) {
		if start.isCancelEvent() {
			continue
		}
		if start.isEnded() || start.Released || !cancel.canEndDelay(&start) || cancel.Position.UnixNano-start.Delay.DueAt >= int64(lateCancelWindow) {
			return nil
		}
		return &start
	}
	return nil
}

// findNextDelayEntry returns the first entry between start, which is not in the history, and its due time.
// There is one only if events are decided out of order.
func (h *keyHistory) findNextDelayEntry(start *acceptedEvent) *acceptedEvent {
	index, _ := h.findIndex(start.Position)
	for i := index; i < len(h.Events) && h.Events[i].Position.UnixNano < start.Delay.DueAt; i++ {
		next := &h.Events[i]
		if next.isCancelEvent() && next.canEndDelay(start) || !next.isCancelEvent() && (next.isEnded() || !next.Released) {
			return next
		}
	}
	return nil
}

// addDelayEntry inserts entry and ends the delay that waits at its position. It returns the stored
// entry, and the entry that it ended, if any. A redelivered event gets the same results and changes nothing.
func (h *keyHistory) addDelayEntry(entry acceptedEvent) (stored, ended *acceptedEvent) {
	index, exists := h.findIndex(entry.Position)
	if waiting := h.findWaitingDelay(entry.Position); waiting != nil && entry.canEndDelay(waiting) {
		if waiting.Delay.EndedBy != entry.Position {
			waiting.endDelay(&entry)
			h.changed = true
		}
		ended = new(*waiting) // a copy, because the insertion moves the entries
	}
	if exists {
		return &h.Events[index], ended
	}
	if next := h.findNextDelayEntry(&entry); next != nil {
		entry.endDelay(next)
	}
	h.Events, h.changed = slices.Insert(h.Events, index, entry), true
	h.pruneDelayEntries(entry.Position.UnixNano)
	return &entry, ended
}

// pruneDelayEntries removes the entries that no event at or after now needs, and sets the TTL that the others need.
func (h *keyHistory) pruneDelayEntries(now int64) {
	graceStart, expiresAt := now-int64(gracePeriod), now
	retained := h.Events[:0]
	for i, entry := range h.Events {
		newer := h.Events[i+1:]
		neededUntil := max(entry.Position.UnixNano, entry.Delay.DueAt)
		if entry.isEnded() {
			neededUntil = entry.Delay.EndedBy.UnixNano
		} else if !entry.isCancelEvent() && !slices.ContainsFunc(newer, func(e acceptedEvent) bool { return !e.isCancelEvent() }) {
			neededUntil += int64(lateCancelWindow)
		}
		if len(newer) < minDelayEntries || neededUntil > now || neededUntil >= graceStart && len(newer) < maxGraceEvents {
			retained, expiresAt = append(retained, entry), max(expiresAt, neededUntil, entry.Delay.DueAt)
		}
	}
	h.Events, h.TTL = retained, time.Duration(expiresAt-now)+gracePeriod
}
