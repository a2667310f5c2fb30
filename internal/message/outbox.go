package message

import "iter"

//msgp:ignore Outbox Route

// Outbox collects a stage's output. Stages only fill it: package pipeline stores it, sends the replies,
// and acknowledges the input once all of it is on disk. A dry run only reads it.
type Outbox struct {
	Raw             []*Event
	Parsed          []*Event
	Matched         []*MatchedEvent
	Incidents       []*IncidentInput
	Broadcasts      []*Broadcast
	FastPath        []*Delivery // first attempts, for channels that are neither rate-limited nor ordered
	Queued          []*Delivery
	Scheduled       []*Delivery // until their ReadyAt
	Retries         []*Delivery // until their NextAttemptAt
	Releases        []*DedupeKeyRelease
	Journal         []*JournalEntry
	Progress        []*Progress
	DeliveredStates []DeliveredState
	// Cancelled holds the LogRecord.Key of waiting deliveries that must not be sent.
	Cancelled []string
	// EndedRedrives is like Cancelled, for failed records that stay failed and keep their dedupe keys.
	EndedRedrives   []string
	CancelledDelays []DelayCancellation
	Replies         map[string][]*IngestResult // by reply subject

	// RemainingCount is how many items at the end of the stage's batch are unprocessed, because the outbox is full.
	RemainingCount int

	size     int
	measured struct{ raw, parsed, matched, broadcasts, incidents, fastPath, queued, scheduled, retries, journal int } // the items that size includes
}

const maxOutboxBytes = 8 << 20

// IsFull reports whether the outbox should be stored before more is added. Small inputs can produce
// large outputs, so limiting what a stage reads does not limit its memory.
func (o *Outbox) IsFull() bool { return o.Measure() >= maxOutboxBytes }

// Measure returns an upper bound of the encoded size of the items.
func (o *Outbox) Measure() int {
	m := &o.measured
	o.size += measureNew(o.Raw, &m.raw) + measureNew(o.Parsed, &m.parsed) + measureNew(o.Matched, &m.matched) +
		measureNew(o.FastPath, &m.fastPath) + measureNew(o.Queued, &m.queued) + measureNew(o.Scheduled, &m.scheduled) +
		measureNew(o.Incidents, &m.incidents) + measureNew(o.Retries, &m.retries) + measureNew(o.Journal, &m.journal) + measureNew(o.Broadcasts, &m.broadcasts)
	return o.size
}

// measureNew returns the size of the items from index measuredCount on, and advances measuredCount.
func measureNew[T interface{ Msgsize() int }](items []T, measuredCount *int) (size int) {
	for _, item := range items[*measuredCount:] {
		size += item.Msgsize()
	}
	*measuredCount = len(items)
	return size
}

// UntilFull yields the items of a batch until the outbox is full, and counts the others in RemainingCount.
func (o *Outbox) UntilFull[T any](batch []T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for i, item := range batch {
			if i > 0 && o.IsFull() {
				o.RemainingCount = len(batch) - i
				return
			}
			if !yield(item) {
				return
			}
		}
	}
}

// Route says where a delivery is stored next.
type Route uint8

// The routes, each of which has its list in an outbox.
const (
	ToQueue Route = iota
	ToFastPath
	ToSchedule
	ToRetryTimer
)

// AppendDelivery stores d on a route.
func (o *Outbox) AppendDelivery(d *Delivery, route Route) {
	list := [...]*[]*Delivery{ToFastPath: &o.FastPath, ToQueue: &o.Queued, ToSchedule: &o.Scheduled, ToRetryTimer: &o.Retries}[route]
	*list = append(*list, d)
}

// AppendRecord journals a state of a log record.
func (o *Outbox) AppendRecord(record LogRecord) {
	o.Journal = append(o.Journal, &JournalEntry{Record: &record})
}

// AppendEvent journals an event, which its log records refer to.
func (o *Outbox) AppendEvent(e *Event) { o.Journal = append(o.Journal, &JournalEntry{Event: e}) }

// CompleteEvent ends an event that goes no further: it journals the event and its records, and replies to the sender.
func (o *Outbox) CompleteEvent(e *Event, result IngestResult, records ...LogRecord) {
	o.AppendEvent(e)
	for _, record := range records {
		o.AppendRecord(record)
	}
	o.AddReply(e, result)
}

// AddReply sends an event's result to its ReplyTo subject, if it has one.
func (o *Outbox) AddReply(e *Event, result IngestResult) {
	if e.ReplyTo == "" {
		return
	}
	if o.Replies == nil {
		o.Replies = map[string][]*IngestResult{}
	}
	result.EventID, result.Parts = RootID(e.ID), e.Parts
	o.Replies[e.ReplyTo] = append(o.Replies[e.ReplyTo], &result)
}
