package edge

import (
	"math"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
)

// batchUsagePrefix separates batch items from requests in the counts that edges exchange. No source name has a dot.
const batchUsagePrefix = "batch."

// batchLimiter limits the items of each source's batches to its rate limit, on average.
//
// It is a leaky bucket that drains at the rate limit. A batch of any size is allowed while the buckets of all
// edges together hold less than one second's items, so a large batch is accepted whole and delays the next one.
type batchLimiter struct {
	peers peerUsage
	now   func() time.Duration

	mu      sync.Mutex
	buckets map[string]*leakyBucket // by batchUsagePrefix and the source's KeyScope
}

type leakyBucket struct {
	level     float64 // in items
	rate      float64 // the source's limit, in items per second
	updatedAt time.Duration
}

func newBatchLimiter(peers peerUsage) *batchLimiter {
	start := time.Now()
	return &batchLimiter{peers: peers, now: func() time.Duration { return time.Since(start) }, buckets: map[string]*leakyBucket{}}
}

// reserve counts itemCount items and returns 0, or else returns the seconds until source may send a batch.
func (l *batchLimiter) reserve(source *snapshot.Source, itemCount int) (retryAfter int) {
	if source.RequestsPerSecond <= 0 {
		return 0
	}
	key := batchUsagePrefix + source.KeyScope
	l.mu.Lock()
	defer l.mu.Unlock()
	bucket := l.buckets[key]
	if bucket == nil {
		bucket = new(leakyBucket)
		l.buckets[key] = bucket
	}
	bucket.rate = float64(source.RequestsPerSecond)
	retryAfter = int(l.drainBucket(key, bucket) / bucket.rate)
	if retryAfter == 0 {
		bucket.level += float64(itemCount)
		l.peers.SendHeartbeatEarly()
	}
	return retryAfter
}

// refund takes back reserved items that were not stored, so that their retry need not wait.
func (l *batchLimiter) refund(source *snapshot.Source, itemCount int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if bucket := l.buckets[batchUsagePrefix+source.KeyScope]; bucket != nil {
		bucket.level = max(0, bucket.level-float64(itemCount))
	}
}

// drainBucket updates bucket to the current time, and returns the total level of all edges.
// Each edge drains in proportion to its level, so that together they drain at the rate limit.
func (l *batchLimiter) drainBucket(key string, bucket *leakyBucket) (totalLevel float64) {
	peerLevel, _ := l.peers.PeerRequestCount(key)
	now := l.now()
	if bucket.level > 0 {
		share := bucket.level / (bucket.level + float64(peerLevel))
		bucket.level = max(0, bucket.level-share*bucket.rate*(now-bucket.updatedAt).Seconds())
	}
	bucket.updatedAt = now
	return bucket.level + float64(peerLevel)
}

// reportUsage returns the level of each bucket, and deletes the empty ones.
func (l *batchLimiter) reportUsage() map[string]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	levels := map[string]int{}
	for key, bucket := range l.buckets {
		l.drainBucket(key, bucket)
		if bucket.level > 0 {
			levels[key] = int(math.Round(bucket.level))
		} else {
			delete(l.buckets, key)
		}
	}
	return levels
}
