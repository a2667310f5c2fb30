package kv

import (
	"hash/maphash"
	"maps"
	"time"
)

const secondsPerMinute = 60

// location is where the latest record of a key is. It has no pointers, so the garbage collector does not scan the index.
type location struct {
	sequence  uint64 // of its frame; 0 if the key is absent
	expiresAt uint32
	size      uint32
}

// usage is a number of keys, and the size of their latest records.
type usage struct{ keyCount, bytes int }

func (u usage) plus(other usage) usage {
	return usage{u.keyCount + other.keyCount, u.bytes + other.bytes}
}

func (u usage) negate() usage { return usage{-u.keyCount, -u.bytes} }

// index locates the keys of a [Log] by a 64-bit hash. It does no I/O.
//
// If two keys have the same hash, the later write makes the other key absent. A key never gets the value
// of another, because a read compares the whole key with those in the frame.
type index struct {
	hashKey   func([]byte) uint64
	locations map[uint64]location
	peakCount int // of locations

	firstSequence, lastSequence uint64 // of the frames that exist and were applied
	now                         time.Time

	// live includes each key until the end of the minute in which it expires.
	live           usage
	liveByExpiry   map[int64]usage // by Unix minute
	earliestMinute int64           // that liveByExpiry can have
}

func newIndex(now time.Time) *index {
	seed := maphash.MakeSeed()
	return &index{
		hashKey:   func(key []byte) uint64 { return maphash.Bytes(seed, key) },
		locations: map[uint64]location{}, liveByExpiry: map[int64]usage{}, now: now, earliestMinute: now.Unix() / secondsPerMinute,
	}
}

// findSequence returns the sequence of the frame with the latest record of key, or 0 if the key is absent.
func (x *index) findSequence(key []byte) uint64 {
	if found := x.locations[x.hashKey(key)]; x.isLive(found) {
		return found.sequence
	}
	return 0
}

// isLive also tests the sequence: a process that was behind may have missed the write that replaced a purged record.
func (x *index) isLive(l location) bool {
	return int64(l.expiresAt) > x.now.Unix() && l.sequence >= x.firstSequence
}

// applyFrame adds the records of the next frame.
func (x *index) applyFrame(sequence uint64, records []*Record) {
	for _, record := range records {
		hash := x.hashKey(record.Key)
		x.removeHash(hash)
		if latest := (location{sequence, record.ExpiresAt, uint32(record.estimateSize())}); x.isLive(latest) {
			x.locations[hash] = latest
			x.addUsage(latest.expiresAt, usage{1, int(latest.size)})
		}
	}
	x.lastSequence, x.peakCount = sequence, max(x.peakCount, len(x.locations))
}

func (x *index) removeHash(hash uint64) {
	if old, exists := x.locations[hash]; exists {
		delete(x.locations, hash)
		x.addUsage(old.expiresAt, usage{1, int(old.size)}.negate())
	}
}

func (x *index) addUsage(expiresAt uint32, delta usage) {
	minute := int64(expiresAt) / secondsPerMinute
	if minute < x.earliestMinute {
		return
	}
	x.live, x.liveByExpiry[minute] = x.live.plus(delta), x.liveByExpiry[minute].plus(delta)
	if x.liveByExpiry[minute] == (usage{}) {
		delete(x.liveByExpiry, minute)
	}
}

// setTime expires keys. It scans the locations only when a fifth of them have expired, so the amortized cost per key is constant.
func (x *index) setTime(now time.Time) {
	currentMinute, previousCount := now.Unix()/secondsPerMinute, x.live.keyCount
	for minute := x.earliestMinute; minute < currentMinute; minute++ {
		x.live = x.live.plus(x.liveByExpiry[minute].negate())
		delete(x.liveByExpiry, minute)
	}
	x.now, x.earliestMinute = now, currentMinute
	if x.live.keyCount == previousCount || len(x.locations) <= x.live.keyCount+x.live.keyCount/4 {
		return
	}
	for hash, l := range x.locations {
		if !x.isLive(l) {
			x.removeHash(hash)
		}
	}
	if len(x.locations) < x.peakCount/4 { // a map never shrinks
		x.locations, x.peakCount = maps.Collect(maps.All(x.locations)), len(x.locations)
	}
}
