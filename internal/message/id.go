package message

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strconv"
	"time"

	"github.com/oklog/ulid/v2"
)

// IDs sort by time, and each begins with the ID it derives from:
//
//	01JGZ4…            an event (a ULID)
//	01JGZ4…_00007      the eighth part of a split event
//	01JGZ4…-8F3KQ2M9XA1B  a record of an event or of a part
//
// So the log's primary key alone serves "newest first", "since" and "the records of this event".

var crockford = base32.NewEncoding("0123456789ABCDEFGHJKMNPQRSTVWXYZ").WithPadding(base32.NoPadding)

// NewEventID returns a fresh ID for an event accepted at t.
func NewEventID(t time.Time) string {
	return ulid.MustNew(ulid.Timestamp(t), ulid.DefaultEntropy()).String()
}

// DerivedEventID returns the ID of an event that Tidings makes itself. The same
// time and seed give the same ID, so making the event twice logs it once.
func DerivedEventID(t time.Time, seed string) string {
	id := idAt(t)
	sum := sha256.Sum256([]byte(seed))
	copy(id[6:], sum[:])
	return id.String()
}

// FirstIDAt returns a string that sorts after every ID older than t, and before all others.
func FirstIDAt(t time.Time) string { return idAt(t).String() }

func idAt(t time.Time) (id ulid.ULID) {
	_ = id.SetTime(min(uint64(max(t.UnixMilli(), 0)), ulid.MaxTime())) // clamped, so it cannot fail
	return id
}

// PartID returns the ID of the event that element index of a split body becomes.
func PartID(eventID string, index int) string { return fmt.Sprintf("%s_%05d", eventID, index) }

// RootID returns the ID that the sender was given for an event, part or record.
func RootID(id string) string { return id[:min(len(id), ulid.EncodedSize)] }

// RecordID returns the ID of an event's record. It derives from its arguments alone, so a
// redelivered event finds the same records. The variant distinguishes records of one rule and channel:
// it is the recipient, or the record that this one replaces.
func RecordID(eventID string, ruleID, channelID int64, variant string) string {
	key := strconv.AppendInt(make([]byte, 0, 64), ruleID, 10)
	key = strconv.AppendInt(append(key, ' '), channelID, 10)
	sum := sha256.Sum256(append(append(key, ' '), variant...))
	var digits [16]byte
	crockford.Encode(digits[:], sum[:10])
	return eventID + "-" + string(digits[:12])
}

// Hash returns a short name for parts that is safe in subjects and keys, whatever they contain.
func Hash(parts ...string) string {
	key := make([]byte, 0, 128)
	for _, part := range parts {
		key = append(append(strconv.AppendInt(key, int64(len(part)), 10), ':'), part...)
	}
	sum := sha256.Sum256(key)
	return crockford.EncodeToString(sum[:15])
}
