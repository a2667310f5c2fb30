package alerts

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"time"
)

const (
	// resolveTimeout is the lifetime of an alert that has no endsAt.
	resolveTimeout = 5 * time.Minute
	// minGracePeriod is the shortest time for which a new leader waits for a refresh before an alert expires.
	minGracePeriod = 5 * time.Minute
	// resolutionTTL is how long Prometheus repeats a resolved alert.
	resolutionTTL = 15 * time.Minute
	// replicaLag is how long after one replica of a sender has resolved an alert another may still report it as firing.
	replicaLag = time.Minute
)

type key struct {
	sourceID    int64
	fingerprint uint64
}

// entry is what the leader keeps in memory of a firing alert. Times are Unix milliseconds.
// It has no pointers, so the garbage collector does not scan the table.
type entry struct {
	startsAt, expiresAt, updatedAt int64
	annotationsHash                uint64
	sequence                       uint64 // of the frame with the alert's latest change
	rulesHash                      uint32
	graceSeconds                   uint32
	size                           int32 // of its JSON
	isExpiryAssumed                bool  // expiresAt is a timeout or the end of a grace period, and not the sender's endsAt
}

// resolution is a recent recovery, by which late posts of another replica are recognized. It is not stored.
type resolution struct {
	endsAt, receivedAt int64
	senderHash         uint64 // of generatorURL, which differs between replicas; 0 once that sender has fired again
}

// table decides what posts and the passage of time change. It does no I/O. Times are Unix milliseconds.
type table struct {
	firing      map[key]entry
	resolutions map[key]resolution
	firingBytes int
	nextExpiry  int64 // no entry expires before it
}

func newTable() *table {
	return &table{firing: map[key]entry{}, resolutions: map[key]resolution{}}
}

// postContext is what the alerts of one post have in common.
type postContext struct {
	sourceID  int64
	rulesHash uint32
	now       int64
	// isReadOnly allows only refreshes, because nothing can be stored.
	isReadOnly bool
}

// errReadOnly is the result of a change in a read-only post.
var errReadOnly = errors.New("changes cannot be stored")

// applyPosted updates the table. It returns the change that must be stored, or nil if there is none.
func (t *table) applyPosted(post postContext, alert *postedAlert) (*change, error) {
	if alert.isResolved(post.now) {
		return t.applyResolved(post, alert)
	}
	return t.applyFiring(post, alert)
}

func (t *table) applyFiring(post postContext, alert *postedAlert) (*change, error) {
	k := key{post.sourceID, alert.fingerprint}
	e, isFiring := t.firing[k]
	expiresAt := cmp.Or(alert.endsAt, post.now+resolveTimeout.Milliseconds())
	graceSeconds := computeGraceSeconds(expiresAt - post.now)
	if !isFiring || e.isExpiryAssumed || expiresAt >= e.expiresAt { // replicas post slightly different times, and the latest counts
		e.expiresAt, e.isExpiryAssumed = expiresAt, alert.endsAt == 0
	}
	e.updatedAt = post.now
	if isFiring {
		t.putEntry(k, e) // the expiry moves even if the rest of the change is rejected
	}

	var kind changeKind
	switch {
	case !isFiring && t.isLateFiring(k, alert, post.now):
		return nil, nil
	case !isFiring, e.rulesHash != post.rulesHash:
		kind = kindFiring
	case e.annotationsHash != alert.annotationsHash:
		kind = kindUpdated
	case graceSeconds > e.graceSeconds+e.graceSeconds/2: // the sender now refreshes much less often
		kind = kindRewritten
	default:
		return nil, nil
	}
	switch {
	case post.isReadOnly:
		return nil, errReadOnly
	case !isFiring && len(t.firing) >= MaxOpen:
		return nil, fmt.Errorf("the limit of %d firing alerts is reached", MaxOpen)
	case t.firingBytes-int(e.size)+len(alert.json) > maxOpenBytes:
		return nil, fmt.Errorf("the limit of %d MiB of firing alerts is reached", maxOpenBytes>>20)
	}
	if !isFiring {
		e.startsAt = cmp.Or(alert.startsAt, post.now)
		t.recordRestart(k, alert)
	}
	e.annotationsHash, e.rulesHash, e.graceSeconds, e.size = alert.annotationsHash, post.rulesHash, graceSeconds, int32(len(alert.json))
	t.putEntry(k, e)
	return newChange(kind, k, e, alert.json), nil
}

// computeGraceSeconds returns the grace period of an alert that was posted with endsAt lifetimeMillis ahead.
// Prometheus and vmalert refresh an alert four times in its lifetime, so half of it covers two refreshes.
func computeGraceSeconds(lifetimeMillis int64) uint32 {
	return uint32(min(max(lifetimeMillis/2, minGracePeriod.Milliseconds())/1000, math.MaxInt32))
}

// isLateFiring reports whether alert comes from a replica that has not yet seen the recovery that another has just posted.
func (t *table) isLateFiring(k key, alert *postedAlert, now int64) bool {
	r := t.resolutions[k]
	isOtherSender := r.senderHash != 0 && r.senderHash != hashSender(alert)
	return isOtherSender && alert.startsAt != 0 && alert.startsAt < r.endsAt && now-r.receivedAt < replicaLag.Milliseconds()
}

func (t *table) recordRestart(k key, alert *postedAlert) {
	if r := t.resolutions[k]; r.senderHash == hashSender(alert) {
		r.senderHash = 0
		t.resolutions[k] = r
	}
}

func hashSender(alert *postedAlert) uint64 { return appendHash(fnvOffset, alert.generatorURL) }

func (t *table) applyResolved(post postContext, alert *postedAlert) (*change, error) {
	k := key{post.sourceID, alert.fingerprint}
	e, isFiring := t.firing[k]
	switch {
	case !isFiring, t.isEarlierResolution(k, e, alert):
		return nil, nil
	case post.isReadOnly:
		return nil, errReadOnly
	}
	t.removeEntry(k)
	if len(t.resolutions) < MaxOpen {
		t.resolutions[k] = resolution{endsAt: alert.endsAt, receivedAt: post.now, senderHash: hashSender(alert)}
	}
	e.expiresAt, e.updatedAt = alert.endsAt, post.now
	return newChange(kindResolved, k, e, alert.json), nil
}

// isEarlierResolution reports whether alert repeats a recovery after which e has fired again.
func (t *table) isEarlierResolution(k key, e entry, alert *postedAlert) bool {
	r, hasResolved := t.resolutions[k]
	isRepeat := r.senderHash == hashSender(alert) && r.endsAt == alert.endsAt
	return hasResolved && alert.startsAt != 0 && (alert.endsAt < e.startsAt || isRepeat)
}

// listExpired returns the keys of up to limit expired alerts, by the sequence of their frame.
func (t *table) listExpired(now int64, limit int) map[uint64][]key {
	if now < t.nextExpiry {
		return nil
	}
	expired := map[uint64][]key{}
	t.nextExpiry = math.MaxInt64
	for k, e := range t.firing {
		t.nextExpiry = min(t.nextExpiry, e.expiresAt)
		if e.expiresAt <= now && limit > 0 {
			expired[e.sequence] = append(expired[e.sequence], k)
			limit--
		}
	}
	return expired
}

func (t *table) pruneResolutions(now int64) {
	maps.DeleteFunc(t.resolutions, func(_ key, r resolution) bool { return now-r.receivedAt > resolutionTTL.Milliseconds() })
}

// restore applies a change from the log. Refreshes are not in the log, so the alert gets a grace period from now.
func (t *table) restore(c *change, sequence uint64, now int64) {
	if c.Kind == kindResolved {
		t.removeEntry(c.getKey())
		return
	}
	t.putEntry(c.getKey(), entry{
		startsAt: c.StartsAt, expiresAt: max(c.EndsAt, now+1000*int64(c.GraceSeconds)), isExpiryAssumed: true, updatedAt: c.UpdatedAt,
		annotationsHash: c.AnnotationsHash, sequence: sequence, rulesHash: c.RulesHash, graceSeconds: c.GraceSeconds, size: int32(len(c.JSON)),
	})
}

// setSequence records that the frame with that sequence has the latest change of an alert.
func (t *table) setSequence(k key, sequence uint64) {
	if e, isFiring := t.firing[k]; isFiring {
		e.sequence = sequence
		t.firing[k] = e
	}
}

func (t *table) putEntry(k key, e entry) {
	t.firingBytes += int(e.size - t.firing[k].size)
	t.firing[k] = e
	t.nextExpiry = min(t.nextExpiry, e.expiresAt)
}

func (t *table) removeEntry(k key) {
	t.firingBytes -= int(t.firing[k].size)
	delete(t.firing, k)
}

func newChange(kind changeKind, k key, e entry, json string) *change {
	return &change{
		Kind: kind, SourceID: k.sourceID, Fingerprint: k.fingerprint, JSON: json, StartsAt: e.startsAt, EndsAt: e.expiresAt, UpdatedAt: e.updatedAt,
		AnnotationsHash: e.annotationsHash, RulesHash: e.rulesHash, GraceSeconds: e.graceSeconds,
	}
}
