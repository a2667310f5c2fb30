package alerts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
)

const (
	// maxExpiredPerTick and maxPageBytes bound the time for which posts wait behind other work.
	maxExpiredPerTick = 5000
	maxPageBytes      = 1 << 20
	// minGarbageBytes is the size of superseded changes that the log may always have.
	minGarbageBytes = 4 << 20
)

// leader is the state of one term of leadership, for one goroutine. The table changes before the log does,
// so after any error the term must end, and the next one reads the log again.
type leader struct {
	opts  *Options
	table *table
	log   *changeLog
	rules rulesCache

	lastEventTime int64
	isConfirmed   bool // the last frame is empty, so the next leader emits no event again
}

// loadLeader rebuilds the table from the log, and completes the last write of the previous leader.
func loadLeader(ctx context.Context, opts *Options) (*leader, error) {
	log, sequence, err := openLog(ctx, opts.Stream)
	if err != nil {
		return nil, err
	}
	l := &leader{opts: opts, table: newTable(), log: log}
	var lastFrame frame
	for sequence <= log.lastSequence {
		frames, err := log.readFrames(ctx, sequence, framesPerRead, 16*maxPageBytes)
		if err != nil {
			return nil, err
		}
		now := opts.Now().UnixMilli()
		for _, lastFrame = range frames {
			log.size += lastFrame.estimateSize()
			for _, c := range lastFrame.changes {
				l.table.restore(c, lastFrame.sequence, now)
				l.lastEventTime = max(l.lastEventTime, min(c.EventTime, now))
			}
		}
		sequence = lastFrame.sequence + 1
	}
	if err := l.emitEvents(lastFrame.changes); err != nil {
		return nil, err
	}
	if err := l.confirmEvents(ctx); err != nil { // this write also makes the next one of a previous leader fail
		return nil, err
	}
	return l, nil
}

// applyPosts applies posts in order, stores their changes together, and sets their results.
func (l *leader) applyPosts(ctx context.Context, posts []*post) error {
	snap, now := l.opts.Catalog.Snapshot(), l.opts.Now().UnixMilli()
	capacityErr := l.opts.Capacity.CheckAccepting()
	var changes []*change
	for _, p := range posts {
		common := postContext{sourceID: p.sourceID, rulesHash: l.rules.get(snap, p.sourceID).hash, now: now, isReadOnly: capacityErr != nil}
		for i := range p.alerts {
			c, err := l.table.applyPosted(common, &p.alerts[i])
			switch {
			case errors.Is(err, errReadOnly):
				p.err = capacityErr
			case err != nil:
				p.result.reject(&p.alerts[i], err)
			case c != nil:
				changes = append(changes, c)
			}
		}
	}
	return l.commitChanges(ctx, changes)
}

// commitChanges stores changes and emits their events, a frame at a time, so that only the last frame can have unemitted events.
func (l *leader) commitChanges(ctx context.Context, changes []*change) error {
	if len(changes) == 0 {
		return nil
	}
	l.assignEventIDs(changes)
	l.isConfirmed = false
	for len(changes) > 0 {
		stored, err := l.log.appendFrame(ctx, changes)
		if err != nil {
			return err
		}
		for _, c := range stored.changes {
			l.table.setSequence(c.getKey(), stored.sequence)
		}
		if err := l.emitEvents(stored.changes); err != nil {
			return err
		}
		changes = changes[len(stored.changes):]
	}
	return nil
}

// assignEventIDs makes times and IDs ascend, because later stages order the events of an alert by them.
func (l *leader) assignEventIDs(changes []*change) {
	l.lastEventTime = max(l.opts.Now().UnixMilli(), l.lastEventTime+1)
	ids := make([]string, len(changes))
	for i := range ids {
		ids[i] = message.NewEventID(time.UnixMilli(l.lastEventTime))
	}
	slices.Sort(ids)
	for i, c := range changes {
		if c.Kind != kindRewritten {
			c.EventID, c.EventTime = ids[i], l.lastEventTime
		}
	}
}

func (l *leader) emitEvents(changes []*change) error {
	snap := l.opts.Catalog.Snapshot()
	var events []*message.Event
	for _, c := range changes {
		source := snap.SourceByID(c.SourceID)
		if source == nil || c.Kind == kindRewritten || c.Kind == kindUpdated && !l.rules.get(snap, c.SourceID).hasIncidentRule {
			continue
		}
		event := snap.NewEvent(source, snapshot.Request{
			ID: c.EventID, Time: time.UnixMilli(c.EventTime), ContentType: "application/json",
			Body: c.decodeAlert().EncodeEventBody(source.Name, c.Kind == kindResolved),
		})
		event.IsTrackedAlert, event.IsAlertUpdate = true, c.Kind == kindUpdated
		events = append(events, event)
	}
	if len(events) == 0 {
		return nil
	}
	_, errs := l.opts.Ingester.SubmitAll(events, 0)
	return cmp.Or(errs...)
}

// confirmEvents appends an empty frame, unless the last one is.
func (l *leader) confirmEvents(ctx context.Context) error {
	if l.isConfirmed {
		return nil
	}
	_, err := l.log.appendFrame(ctx, nil)
	l.isConfirmed = err == nil
	return err
}

// canStore reports whether the pipeline has room for events, and the disk for the log.
func (l *leader) canStore() bool { return l.opts.Capacity.CheckAccepting() == nil }

// runMaintenance does the work that no post triggers.
func (l *leader) runMaintenance(ctx context.Context, now time.Time) error {
	if !l.canStore() {
		return nil
	}
	if err := l.expireAlerts(ctx, now); err != nil {
		return err
	}
	if err := l.compactLog(ctx); err != nil {
		return err
	}
	return l.confirmEvents(ctx)
}

// expireAlerts resolves alerts whose expiry has passed.
func (l *leader) expireAlerts(ctx context.Context, now time.Time) error {
	expired := l.table.listExpired(now.UnixMilli(), maxExpiredPerTick)
	var changes []*change
	for _, sequence := range slices.Sorted(maps.Keys(expired)) {
		frames, err := l.log.readFrames(ctx, sequence, 1, maxPageBytes)
		if err != nil {
			return err
		}
		current := l.findCurrent(frames[0])
		for _, k := range expired[sequence] {
			c := current[k]
			if c == nil {
				return fmt.Errorf("frame %d of %s lacks alert %016x", sequence, l.log.stream.Name, k.fingerprint)
			}
			c.Kind = kindResolved
			changes = append(changes, c)
			l.table.removeEntry(k)
		}
	}
	return l.commitChanges(ctx, changes)
}

// findCurrent returns the present state of the firing alerts whose latest change is in f.
func (l *leader) findCurrent(f frame) map[key]*change {
	current := map[key]*change{}
	for _, c := range f.changes {
		if e := l.table.firing[c.getKey()]; e.sequence == f.sequence {
			current[c.getKey()] = newChange(kindRewritten, c.getKey(), e, c.JSON)
		}
	}
	return current
}

// compactLog does one short step if more than half of the log is superseded:
// it appends the firing alerts of the oldest frames again, and purges those frames.
func (l *leader) compactLog(ctx context.Context) error {
	currentBytes := l.table.firingBytes + overheadBytes*len(l.table.firing)
	if l.log.size <= 2*currentBytes+minGarbageBytes || !l.canStore() {
		return nil
	}
	frames, err := l.log.readFrames(ctx, 1, framesPerRead, maxPageBytes)
	if err != nil {
		return err
	}
	var changes []*change
	for _, f := range frames {
		changes = slices.AppendSeq(changes, maps.Values(l.findCurrent(f)))
	}
	if err := l.commitChanges(ctx, changes); err != nil {
		return err
	}
	return l.log.purgeFrames(ctx, frames)
}

// page is a part of the list of firing alerts.
type page struct {
	Alerts       []*Alert `json:"alerts"`
	NextSequence uint64   `json:"next_sequence"` // 0 on the last page
}

// readPage returns the firing alerts of the next frames. An alert that changes between two pages can be on both.
func (l *leader) readPage(ctx context.Context, fromSequence uint64) (page, error) {
	var p page
	if len(l.table.firing) == 0 || fromSequence > l.log.lastSequence {
		return p, nil
	}
	frames, err := l.log.readFrames(ctx, fromSequence, framesPerRead, maxPageBytes/4) // escapes can make JSON several times larger
	if err != nil {
		return p, err
	}
	for _, f := range frames {
		for _, c := range l.findCurrent(f) {
			p.Alerts = append(p.Alerts, c.decodeAlert())
		}
	}
	if last := frames[len(frames)-1].sequence; last < l.log.lastSequence {
		p.NextSequence = last + 1
	}
	return p, nil
}
