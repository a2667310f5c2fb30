package incidents

import (
	"strconv"

	"github.com/klauspost/compress/s2"
	"github.com/valyala/bytebufferpool"

	"github.com/tidings/tidings/bus"
)

// The keys of the bucket, and the prefixes of those with an ID.
const (
	TotalsKey       = "totals"
	StatePrefix     = "state."
	PagePrefix      = "page."
	IndexChangesKey = "index_changes"
	InhibitorPrefix = "inhibitors."

	// IndexShardPrefix begins the keys in which storage format 3 had the index.
	IndexShardPrefix = "index."

	// The timers.
	WakePrefix   = "wake."
	OutputPrefix = "output."
	SweepPrefix  = "sweep."
)

// FormatPageKey returns the key of an incident's [Page].
func FormatPageKey(incidentID string, pageIndex int) string {
	return PagePrefix + incidentID + "." + strconv.Itoa(pageIndex)
}

var buffers bytebufferpool.Pool

// Encode returns the stored form of a record: the format version, then MessagePack compressed with Snappy.
func Encode(record bus.Item) []byte {
	plain, compressed := buffers.Get(), buffers.Get()
	defer buffers.Put(plain)
	defer buffers.Put(compressed)
	plain.B, _ = record.MarshalMsg(plain.B) // generated code never fails for our field types
	compressed.B = s2.EncodeSnappy(compressed.B[:cap(compressed.B)], plain.B)
	return append([]byte{bus.FormatVersion}, compressed.B...)
}

// Decode reverses [Encode]. An absent value leaves record unchanged.
func Decode(value []byte, record bus.Item) error {
	if value == nil {
		return nil
	}
	compressed, err := bus.StripVersion(value)
	if err != nil {
		return err
	}
	plain, err := s2.Decode(nil, compressed)
	if err != nil {
		return err
	}
	_, err = record.UnmarshalMsg(plain)
	return err
}
