package match

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/message"
)

//go:generate go tool msgp -file=history.go -o=history_gen.go -io=false -tests=false -unexported
//msgp:tuple position alarm delayState
//msgp:vartuple keyHistory acceptedEvent

// historyFormat is the version byte that starts an encoded keyHistory.
// Format 1 lacks the trailing fields OpenAlarm, MissedChannelIDs, Alarm and Delay, which decode as zero.
const historyFormat = 2

// anyChannel is the channel ID for a key that does not distinguish channels.
const anyChannel = 0

// In addition to what its window needs, a history retains up to maxGraceEvents events of the last
// gracePeriod, so that a redelivered event is checked against the same earlier events.
const (
	gracePeriod    = 5 * time.Minute
	maxGraceEvents = 4096
)

// keyHistory is the stored value of every key: the events that were accepted under it, in order of position.
// A suppressed event is added only if it changes the state, so a burst of duplicates causes no write.
type keyHistory struct {
	Events []acceptedEvent
	// PrunedCount is the number of events that were removed, and LowWatermark is the position of the last. An event
	// at or before LowWatermark may have been accepted already, so it is accepted and not added again.
	PrunedCount  int
	LowWatermark position
	TTL          time.Duration
	OpenAlarm    alarm // dedupe: the alarms since the last recovery; zero if there are none

	revision uint64 `msg:"-"`
	changed  bool   `msg:"-"`
}

// position orders events by time, and then by ID: the parts of a split event share a time.
type position struct {
	UnixNano int64 // the event's time
	EventID  string
}

type acceptedEvent struct {
	Position        position
	State           string   // dedupe: a hash of the event's state
	PriorCount      int      // caps: the count that it was checked against
	FailedRecordIDs []string // the deliveries that have ended unsent so far
	Released        bool     // all its deliveries ended unsent, or it had none
	// MissedChannelIDs are the channels that did not get the event: silenced, disabled, or sent an earlier one.
	MissedChannelIDs []int64
	// Alarm is the open alarm that a recovery ended. For any other event, its DueAt is set once the open alarm includes it.
	Alarm alarm
	Delay *delayState // set in the history of a delay key, and nil in any other
}

// delayState describes an event that started a delay, or a cancel event.
type delayState struct {
	DueAt      int64    // in Unix nanoseconds; 0 for a cancel event
	EndedBy    position // of the event that cancelled or replaced the delay; zero if none did
	IsReplaced bool     // EndedBy is a restart
	ReplayOf   string   // of the event
}

// alarm summarizes the events of a dedupe key that were accepted between two recoveries.
type alarm struct {
	DueAt   int64  // the earliest time at which one is sent, in Unix nanoseconds
	EventID string // of the last one
}

func (pos position) compare(other position) int {
	if pos.UnixNano != other.UnixNano {
		return cmp.Compare(pos.UnixNano, other.UnixNano)
	}
	return strings.Compare(pos.EventID, other.EventID)
}

// decodeHistory treats an unreadable value as empty: a duplicate message is better than a lost one.
func decodeHistory(entry kv.Entry) *keyHistory {
	h := &keyHistory{revision: entry.Revision}
	if len(entry.Value) > 0 && entry.Value[0] <= historyFormat {
		if _, err := h.UnmarshalMsg(entry.Value[1:]); err != nil {
			return &keyHistory{revision: entry.Revision}
		}
	}
	return h
}

func (h *keyHistory) encode() []byte {
	value, _ := h.MarshalMsg(append(make([]byte, 0, 1+h.Msgsize()), historyFormat)) // no field can fail to encode
	return value
}

func (h *keyHistory) computeTTL() time.Duration {
	if h.OpenAlarm.DueAt != 0 {
		return max(h.TTL, alarmRetention)
	}
	return cmp.Or(h.TTL, gracePeriod)
}

// findIndex returns the index of pos in Events, or the index at which to insert it.
func (h *keyHistory) findIndex(pos position) (index int, found bool) {
	return slices.BinarySearchFunc(h.Events, pos, func(event acceptedEvent, pos position) int { return event.Position.compare(pos) })
}

func (h *keyHistory) isPruned(pos position) bool {
	return h.PrunedCount > 0 && pos.compare(h.LowWatermark) <= 0
}

// findDuplicate returns the last event before pos that was sent to channelID within window, if the state has not changed since.
// With includeLaterEvents it also tries the events after pos, which were decided out of order.
func (h *keyHistory) findDuplicate(pos position, state string, channelID int64, window time.Duration, includeLaterEvents bool) *acceptedEvent {
	index, exists := h.findIndex(pos)
	if exists && !slices.Contains(h.Events[index].MissedChannelIDs, channelID) || h.isPruned(pos) {
		return nil
	}
	search := func(start, step int) *acceptedEvent {
		for i := start; i >= 0 && i < len(h.Events); i += step {
			event := &h.Events[i]
			if event.State != state || time.Duration(pos.UnixNano-event.Position.UnixNano).Abs() >= window {
				break
			}
			if !event.Released && !slices.Contains(event.MissedChannelIDs, channelID) {
				return event
			}
		}
		return nil
	}
	original := search(index-1, -1)
	if original == nil && includeLaterEvents && !exists {
		return search(index, 1)
	}
	return original
}

// isAdjacentToState reports whether the event just before or just after pos has state.
func (h *keyHistory) isAdjacentToState(pos position, state string) bool {
	index, _ := h.findIndex(pos)
	return index > 0 && h.Events[index-1].State == state || index < len(h.Events) && h.Events[index].State == state
}

// countEvents returns the number of accepted events in the window that ends at pos or, with includeLaterEvents,
// in the fullest window that contains pos. A window of zero means the whole history.
func (h *keyHistory) countEvents(pos position, window time.Duration, includeLaterEvents bool) int {
	index, exists := h.findIndex(pos)
	switch {
	case exists:
		return h.Events[index].PriorCount
	case h.isPruned(pos):
		return 0
	case window == 0 && includeLaterEvents:
		return h.PrunedCount + len(h.Events)
	case window == 0:
		return h.PrunedCount + index
	}
	count := index - h.findFirstAfter(pos.UnixNano-int64(window))
	for i := index; includeLaterEvents && i < len(h.Events) && h.Events[i].Position.UnixNano-pos.UnixNano < int64(window); i++ {
		count = max(count, i+1-h.findFirstAfter(h.Events[i].Position.UnixNano-int64(window)))
	}
	return count
}

func (h *keyHistory) findFirstAfter(unixNano int64) int {
	return sort.Search(len(h.Events), func(i int) bool { return h.Events[i].Position.UnixNano > unixNano })
}

// add inserts event unless it is present or pruned, and prunes old events.
// The next check needs up to requiredCount events, none older than window.
func (h *keyHistory) add(event acceptedEvent, window time.Duration, requiredCount int) {
	index, exists := h.findIndex(event.Position)
	if exists || h.isPruned(event.Position) {
		return
	}
	h.Events, h.TTL, h.changed = slices.Insert(h.Events, index, event), window+gracePeriod, true
	if pruneCount := max(h.findFirstAfter(event.Position.UnixNano-int64(window+gracePeriod)), len(h.Events)-requiredCount-maxGraceEvents); pruneCount > 0 {
		h.PrunedCount, h.LowWatermark, h.Events = h.PrunedCount+pruneCount, h.Events[pruneCount-1].Position, h.Events[pruneCount:]
	}
}

// addFailure records a delivery that ended unsent. A released event suppresses nothing, but stays so that its redelivery is recognized.
func (h *keyHistory) addFailure(release *message.DedupeKeyRelease) {
	if release.Status == message.Ignored && strings.HasPrefix(release.Key, idempotencyPrefix) {
		return // the delivery was cancelled on purpose, so a retry of its request must not restart it
	}
	if release.ReopensAlarm {
		h.OpenAlarm.DueAt, h.changed = possiblySent, true
	}
	index := slices.IndexFunc(h.Events, func(event acceptedEvent) bool { return event.Position.EventID == release.EventID })
	if index < 0 || h.Events[index].Released {
		return
	}
	event := &h.Events[index]
	if h.OpenAlarm.DueAt != 0 && !event.isRecovery() {
		h.OpenAlarm.DueAt = possiblySent // an operator can resend the record
	}
	if release.Status == message.Silenced && release.ChannelID != anyChannel && !slices.Contains(event.MissedChannelIDs, release.ChannelID) {
		event.MissedChannelIDs = append(event.MissedChannelIDs, release.ChannelID)
	}
	if !slices.Contains(event.FailedRecordIDs, release.RecordID) {
		event.FailedRecordIDs = append(event.FailedRecordIDs, release.RecordID)
	}
	if len(event.FailedRecordIDs) >= release.DeliveryCount {
		event.FailedRecordIDs, event.Released = nil, true
	}
	h.changed = true
}
