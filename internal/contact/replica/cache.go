package replica

import (
	"slices"
	"sync"

	"github.com/tidings/tidings/internal/contact"
)

// maxCacheBytes holds about 130,000 typical contacts.
const maxCacheBytes = 16 << 20

// cache holds decrypted shards. Each is at least as new as the change changeID.
type cache struct {
	mu         sync.Mutex
	changeID   uint64
	shards     map[int]shard
	totalBytes int
	tagFilters [contact.ShardCount]*tagFilter // nil if unknown; a filter outlives the eviction of its shard
}

// invalidate drops the shards that changed between the cache's change and the latest one in h. The caller holds mu.
func (c *cache) invalidate(h *head) {
	index := slices.IndexFunc(h.Changes, func(ch change) bool { return ch.ID == c.changeID })
	c.changeID = h.getChangeID()
	if index < 0 || c.shards == nil {
		c.shards, c.totalBytes = map[int]shard{}, 0
		clear(c.tagFilters[:])
		return
	}
	for _, ch := range h.Changes[index+1:] {
		for _, shardIndex := range ch.Shards {
			c.evictShard(shardIndex)
			c.tagFilters[shardIndex] = nil
		}
	}
}

func (c *cache) evictShard(index int) {
	c.totalBytes -= len(c.shards[index])
	delete(c.shards, index)
}

// getShards returns those of the shards that are cached as of h, and the indexes of the others.
func (c *cache) getShards(h *head, indexes []int) (found map[int]shard, missing []int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.invalidate(h)
	found = make(map[int]shard, len(indexes))
	for _, index := range indexes {
		if cached, ok := c.shards[index]; ok {
			found[index] = cached
		} else {
			missing = append(missing, index)
		}
	}
	return found, missing
}

// putShard adds a shard that was read after h. Eviction is random, because names are hashed, so all shards are used about equally.
func (c *cache) putShard(h *head, index int, s shard) {
	filter := s.buildTagFilter()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changeID != h.getChangeID() {
		return // a concurrent call has seen another change, which s may lack
	}
	c.evictShard(index)
	for victim := range c.shards {
		if c.totalBytes+len(s) <= maxCacheBytes {
			break
		}
		c.evictShard(victim)
	}
	c.shards[index], c.tagFilters[index] = s, filter
	c.totalBytes += len(s)
}

// listCandidates returns up to limit shards, from firstIndex on, that may contain members of tag as of h.
func (c *cache) listCandidates(h *head, tag string, firstIndex, limit int) (indexes []int) {
	var expected tagFilter
	expected.add([]byte(tag))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.invalidate(h)
	for index := firstIndex; index < contact.ShardCount && len(indexes) < limit; index++ {
		if filter := c.tagFilters[index]; filter == nil || filter.contains(&expected) {
			indexes = append(indexes, index)
		}
	}
	return indexes
}
