package contact

import (
	"crypto/sha256"
	"encoding/binary"
)

// ShardCount is the number of KV values into which contacts are packed. Stored data depends on it.
const ShardCount = 4096

// ComputeShard returns the index of the shard that contains the contact with the given name.
func ComputeShard(name string) int {
	sum := sha256.Sum256([]byte(name))
	return int(binary.BigEndian.Uint16(sum[:]) % ShardCount)
}

// ListShardIndexes returns the index of every shard, in order.
func ListShardIndexes() []int {
	indexes := make([]int, ShardCount)
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}
