package store

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/oklog/ulid/v2"
	"github.com/tinylib/msgp/msgp"

	"github.com/tidings/tidings/internal/message"
)

// The first byte of a document is its version.
const (
	plainDocument      = 1 // the rest is MessagePack
	compressedDocument = 2 // the rest is a Zstandard frame of MessagePack
)

// minCompressedBytes is the size below which compression saves too little to be worth its CPU time.
const minCompressedBytes = 1 << 10

// The constructors fail only for invalid options. There is one encoder state, because writers are serialized.
var (
	zstdEncoder, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<18))
	zstdDecoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(2))
)

// compressDocument converts a plain document in place, unless it is small or incompressible.
func compressDocument(doc []byte) []byte {
	if len(doc) < minCompressedBytes {
		return doc
	}
	compressed := zstdEncoder.EncodeAll(doc[1:], append(make([]byte, 0, len(doc)), compressedDocument))
	if len(compressed) >= len(doc) {
		return doc
	}
	return append(doc[:0], compressed...)
}

// decodeDocument unmarshals doc into value, which may alias doc's memory.
func decodeDocument(doc []byte, value msgp.Unmarshaler) (err error) {
	if len(doc) == 0 || doc[0] != plainDocument && doc[0] != compressedDocument {
		return errors.New("log document has an unknown format version")
	}
	body := doc[1:]
	if doc[0] == compressedDocument {
		if body, err = zstdDecoder.DecodeAll(body, nil); err != nil {
			return fmt.Errorf("decompress log document: %w", err)
		}
	}
	_, err = value.UnmarshalMsg(body)
	return err
}

// statusCodes maps each stored status code to its status. The schema depends on 1 and 2 being the waiting statuses.
var statusCodes = []message.Status{
	1: message.Pending, message.Retrying, message.Success, message.Failed, message.Expired, message.Ignored, message.Merged,
	message.Unmatched, message.Filtered, message.Duplicate, message.Capped, message.Silenced, message.Invalid, message.Rejected,
	statusOtherMatch: message.Filtered,
}

const (
	// statusDeleted marks a tombstone, which prevents late journal entries from recreating a deleted record.
	statusDeleted = 0
	// statusOtherMatch is the code of a filtered record with HasOtherMatch, so that log_counts serves Filter.HideFiltered.
	statusOtherMatch = 15
	// waitingCondition must equal the WHERE clause of the partial index, or SQLite does not use the index.
	waitingCondition = "status IN (1, 2)"
)

// statusCode returns a negative number for an unknown status.
func statusCode(status message.Status) int64 {
	if status == "" {
		return -1
	}
	return int64(slices.Index(statusCodes, status))
}

// recordStatusCode returns the value of record's status column.
func recordStatusCode(record *message.LogRecord) int64 {
	if record.Status == message.Filtered && record.HasOtherMatch {
		return statusOtherMatch
	}
	return statusCode(record.Status)
}

// maxIndexKeyLength is the width of the ref, name_key and contact_key columns.
const maxIndexKeyLength = 128

// encodeIndexKey returns the index key of a ref, an event name or a contact. Short values are not
// hashed, so that sequential business IDs are inserted into the same few index pages.
func encodeIndexKey(value string) any {
	switch {
	case value == "":
		return nil
	case len(value) < maxIndexKeyLength:
		return []byte(value)
	}
	hash := message.Hash(value)
	return []byte(value[:maxIndexKeyLength-len(hash)] + hash)
}

const (
	maxIDLength = 64
	// idUpperBound sorts after every ID character, so id+idUpperBound follows every ID derived from id.
	idUpperBound = "~"
)

// parseIDTime returns the Unix millisecond timestamp of id, or an error if id is malformed.
func parseIDTime(id string) (int64, error) {
	root := message.RootID(id)
	parsed, err := ulid.ParseStrict(root)
	if err != nil || len(id) > maxIDLength || strings.ToUpper(root) != root ||
		strings.ContainsFunc(id[len(root):], func(r rune) bool { return r <= ' ' || r >= '~' }) {
		return 0, fmt.Errorf("%.70q is not a valid ID", id)
	}
	return int64(parsed.Time()), nil
}

func isID(id string) bool {
	_, err := parseIDTime(id)
	return err == nil
}

// getRecordIDBounds returns exclusive bounds for the IDs of the records of an event, including those of its split parts.
func getRecordIDBounds(eventID string) (after, before string) {
	// In a record ID, "-" follows the event ID. In the ID of a split part, "_" follows the root ID.
	if eventID == message.RootID(eventID) {
		return eventID + "-", eventID + idUpperBound
	}
	return eventID + "-", eventID + "."
}

// eventIDOf returns the event ID prefix of a record ID.
func eventIDOf(recordID string) string {
	id, _, _ := strings.Cut(recordID, "-")
	return id
}
