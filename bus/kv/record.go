package kv

import (
	"math"
	"time"
)

//go:generate go tool msgp -file=record.go -o=record_gen.go -io=false -tests=false
//msgp:tuple Record

// NoExpiry is the ExpiresAt of a record without a TTL.
const NoExpiry = math.MaxUint32

// recordOverheadBytes is the encoded size of a typical record without its key and value.
const recordOverheadBytes = 10

// Record is an item of a [Log]'s frames: one write of one key. A decoded record shares the memory of its frame.
type Record struct {
	Key       []byte `msg:",zerocopy"`
	Value     []byte `msg:",zerocopy"`
	ExpiresAt uint32 // in Unix seconds, by the server's clock
}

func newRecord(key string, value []byte, writtenAt time.Time, ttl time.Duration) *Record {
	record := &Record{Key: []byte(key), Value: value, ExpiresAt: NoExpiry}
	if ttl > 0 {
		record.ExpiresAt = uint32(min(writtenAt.Add(ttl).Unix()+1, NoExpiry))
	}
	return record
}

func (r *Record) estimateSize() int { return recordOverheadBytes + len(r.Key) + len(r.Value) }
