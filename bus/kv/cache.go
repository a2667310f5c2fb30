package kv

const (
	maxCacheBytes = 8 << 20
	// cacheOverheadBytes estimates the memory of a cached entry without its key and value.
	cacheOverheadBytes = 100
)

// entryCache holds the entries of a [Log] that were used more than once, so that a burst on the same keys reads no frame.
// An entry is current if its revision is the sequence in the index. The zero value is an empty cache.
type entryCache struct {
	entries map[string]Entry
	size    int
}

// put empties the cache when it is full.
func (c *entryCache) put(key string, entry Entry) {
	if c.entries == nil || c.size > maxCacheBytes {
		*c = entryCache{entries: map[string]Entry{}}
	}
	if old, exists := c.entries[key]; exists {
		c.size -= cap(old.Value)
	} else {
		c.size += cacheOverheadBytes + len(key)
	}
	c.entries[key] = entry
	c.size += cap(entry.Value)
}
