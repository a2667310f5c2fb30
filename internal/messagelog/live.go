package messagelog

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/store"
)

// LivePayloadBytes is the length of the payload prefix that a [LiveRecord] is guaranteed to carry.
const LivePayloadBytes = 4 << 10

const (
	cacheGenerationBytes = 2 << 20 // size of each generation of the event cache
	cacheEntryOverhead   = 128     // bytes that a cache entry uses in addition to its text
)

// LiveRecord is a new state of a log record, read from the journal. Followers share it, and must not modify it.
type LiveRecord struct {
	Record *message.LogRecord
	// Payload is the event's payload, cut to LivePayloadBytes+1 bytes so that truncation is detectable.
	Payload string
	// Alert is the [incidents.NameAlert] of the event.
	Alert string
	// HasPayload is false if the event was journaled before the subscription began, or was evicted from the cache.
	HasPayload bool
	// LacksContent is true if the text of a broadcast's record is missing for the same reasons.
	LacksContent bool

	matches   []eventMatch
	encodings []encoding
}

type encoding struct {
	variant string
	data    []byte
}

// EncodeOnce returns encode(r). It calls encode only for the first follower that requests the variant.
func (r *LiveRecord) EncodeOnce(variant string, encode func(*LiveRecord) []byte) []byte {
	for _, cached := range r.encodings {
		if cached.variant == variant {
			return cached.data
		}
	}
	data := encode(r)
	r.encodings = append(r.encodings, encoding{variant, data})
	return data
}

// Follower receives the live log. Its methods must not block.
type Follower interface {
	// AddRecords receives the matching records of one journal frame. They are valid only during the call.
	AddRecords([]*LiveRecord)
	// ReportGap reports that an unknown number of records is missing from the live log, or from a subsequent List.
	ReportGap()
}

// Follow passes each new record state that matches filter to follower, until stop is called.
// It waits for SQL to store the earlier states, so that a subsequent List leaves no gap, and reports a gap if that times out.
func (s *Service) Follow(ctx context.Context, filter store.Filter, follower Follower) (stop func(), err error) {
	member := &groupMember{follower, store.NewMatcher(restrictToTeam(ctx, filter))}
	group := s.joinGroup(filter.Source, member)
	stop = sync.OnceFunc(func() { s.leaveGroup(group, member) })
	if err := group.subscribe(s.opts.Journal); err != nil {
		stop()
		return nil, err
	}
	if !s.opts.Journal.WaitUntilRecorded(ctx) {
		follower.ReportGap()
	}
	return stop, nil
}

func (s *Service) joinGroup(source string, member *groupMember) *liveGroup {
	s.liveMu.Lock()
	defer s.liveMu.Unlock()
	group := s.liveGroups[source]
	if group == nil {
		group = &liveGroup{service: s, source: source, current: map[string]cachedEvent{}}
		s.liveGroups[source] = group
	}
	group.mu.Lock()
	defer group.mu.Unlock()
	group.members = append(group.members, member)
	return group
}

func (s *Service) leaveGroup(group *liveGroup, member *groupMember) {
	s.liveMu.Lock()
	defer s.liveMu.Unlock()
	group.mu.Lock()
	defer group.mu.Unlock()
	group.members = slices.DeleteFunc(group.members, func(other *groupMember) bool { return other == member })
	if len(group.members) > 0 {
		return
	}
	delete(s.liveGroups, group.source)
	if group.unsubscribe != nil {
		group.unsubscribe()
	}
}

// liveGroup serves the followers whose filters have the same source, or none. They share its cache, from which the
// events of other sources then evict nothing. The journal contains each event once, before the event's records.
type liveGroup struct {
	service *Service
	source  string

	mu          sync.Mutex
	members     []*groupMember
	unsubscribe func() // nil until a member has subscribed

	current, previous map[string]cachedEvent // two generations, by event ID
	currentBytes      int
	bodies            message.BodyCache
}

type groupMember struct {
	Follower
	matcher *store.Matcher
}

// cachedEvent is what the live log needs of an event.
type cachedEvent struct {
	payloadPrefix, alert string
	matches              []eventMatch // evaluated on the complete event; zero results are omitted
}

type eventMatch struct {
	matcher *store.Matcher
	result  store.EventMatch
}

// subscribe subscribes the group to the journal, unless an earlier member has.
func (g *liveGroup) subscribe(journal *pipeline.JournalWriter) (err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.unsubscribe == nil {
		g.unsubscribe, err = journal.Subscribe(pipeline.JournalSubscriber{OnEntries: g.dispatchEntries, OnGap: g.reportGap})
	}
	return err
}

func (g *liveGroup) reportGap() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, member := range g.members {
		member.ReportGap()
	}
}

func (g *liveGroup) dispatchEntries(entries []*message.JournalEntry) {
	g.mu.Lock()
	defer g.mu.Unlock()
	records := make([]LiveRecord, 0, len(entries))
	for _, entry := range entries {
		switch {
		case entry.Event != nil && g.includesSource(entry.Event.Source):
			g.cacheEvent(entry.Event)
		case entry.Body != nil:
			g.bodies.Add(entry.Body)
		case entry.Record != nil && g.includesSource(entry.Record.Source):
			records = append(records, g.newLiveRecord(entry.Record))
		}
	}
	selected := make([]*LiveRecord, 0, len(records))
	for _, member := range g.members {
		selected = selected[:0]
		for i := range records {
			if records[i].isSelectedBy(member.matcher) {
				selected = append(selected, &records[i])
			}
		}
		member.AddRecords(selected)
	}
}

func (g *liveGroup) includesSource(source string) bool { return g.source == "" || g.source == source }

func (g *liveGroup) cacheEvent(event *message.Event) {
	text := event.Text()
	cached := cachedEvent{payloadPrefix: string(text[:min(len(text), LivePayloadBytes+1)]), alert: strings.Clone(incidents.NameAlert(event))}
	for _, member := range g.members {
		if result := member.matcher.MatchEvent(event); result != (store.EventMatch{}) {
			cached.matches = append(cached.matches, eventMatch{member.matcher, result})
		}
	}
	if g.currentBytes >= cacheGenerationBytes {
		g.current, g.previous, g.currentBytes = make(map[string]cachedEvent, len(g.current)), g.current, 0
	}
	g.current[strings.Clone(event.ID)] = cached
	g.currentBytes += len(cached.payloadPrefix) + len(cached.alert) + cacheEntryOverhead
}

func (g *liveGroup) newLiveRecord(record *message.LogRecord) LiveRecord {
	event, isCached := g.current[record.EventID]
	if !isCached {
		event, isCached = g.previous[record.EventID]
	}
	live := LiveRecord{Record: record, Payload: event.payloadPrefix, Alert: event.alert, HasPayload: isCached, matches: event.matches}
	waitReason := g.service.findWaitReason(record)
	if waitReason == "" && record.Content.BodyID == "" {
		return live
	}
	live.Record = new(*record) // other subscribers share the journal's record
	live.Record.Reason = cmp.Or(waitReason, record.Reason)
	if body := g.bodies.Get(record.Content.BodyID); body != nil {
		live.Record.Content = body.Unpack(record.Content)
	} else if record.Content.BodyID != "" {
		live.Record.Content.Text, live.LacksContent = "", true
	}
	return live
}

func (r *LiveRecord) isSelectedBy(matcher *store.Matcher) bool {
	for _, match := range r.matches {
		if match.matcher == matcher {
			return matcher.MatchRecord(r.Record, match.result)
		}
	}
	return matcher.MatchRecord(r.Record, store.EventMatch{})
}
