package kv

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/bus"
)

// maxLogFrameBytes is small because the read of one key transfers and decodes its whole frame.
const maxLogFrameBytes = 32 << 10

// Log is a key-value store for millions of keys that expire. It is safe for concurrent use, and any number of processes may share it.
//
// A [Bucket] costs the server a subject, a message and a timer for each key. A Log appends each commit to a stream as frames
// of records, and each process that uses it follows the stream into an index. The read of an absent key needs only that index.
type Log struct {
	Stream *bus.Stream

	conn     *bus.Conn
	frames   *bus.FrameStream[*Record]
	getTime  func(*jetstream.StreamInfo) time.Time
	keyCount atomic.Int64

	mu    sync.Mutex
	index *index // nil until the first use
	cache entryCache
	// What the stream and the connection were at the last catchUp.
	info           *jetstream.StreamInfo
	reconnectCount uint64
}

// OpenLog creates or updates a log, and reads nothing yet. name is as in [bus.StreamConfig].
func OpenLog(ctx context.Context, conn *bus.Conn, name string) (*Log, error) {
	stream, err := conn.CreateLogStream(ctx, name)
	if err != nil {
		return nil, err
	}
	return &Log{
		Stream: stream, conn: conn, frames: &bus.FrameStream[*Record]{Stream: stream, NewItem: func() *Record { return new(Record) }},
		getTime: func(info *jetstream.StreamInfo) time.Time { return info.TimeStamp }, // one clock for all processes
	}, nil
}

// CountKeys returns the number of keys when this process last used the log. It includes those that expired in that minute.
func (l *Log) CountKeys() int { return int(l.keyCount.Load()) }

// Commit is [Bucket.Commit] for entries that Get returned. The writes must fit in [bus.MaxBatch] frames,
// so there can be many more if they are small. It ignores Header, and only a TTL removes a key. The caller must not modify the values afterwards.
func (l *Log) Commit(ctx context.Context, writes ...Write) error {
	if len(writes) == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.appendRecords(ctx, func() ([]*Record, error) {
		records := make([]*Record, len(writes))
		for i, write := range writes {
			records[i] = newRecord(write.Key, write.Value, l.index.now, write.TTL)
			if !write.IsUnconditional && l.index.findSequence(records[i].Key) != write.Revision {
				return nil, ErrConflict
			}
		}
		return records, nil
	})
}

// appendRecords stores the records that build derives from the index, all or none.
// If another process has appended first, it updates the index and calls build again.
func (l *Log) appendRecords(ctx context.Context, build func() ([]*Record, error)) error {
	for isStale := l.index == nil; ; isStale = true {
		if isStale {
			if err := l.catchUp(ctx); err != nil {
				return err
			}
		}
		records, err := build()
		if err != nil || len(records) == 0 {
			return err
		}
		chunks := splitRecords(records)
		msgs := make([]*nats.Msg, len(chunks))
		for i, chunk := range chunks {
			msgs[i], _ = l.frames.EncodeFrame("", chunk)
		}
		err = l.frames.AppendFrames(ctx, l.index.lastSequence, msgs...)
		if errors.Is(err, bus.ErrSequenceMismatch) {
			continue
		}
		for i := 0; err == nil && i < len(chunks); i++ {
			l.applyFrame(l.index.lastSequence+1, chunks[i])
		}
		return err
	}
}

// splitRecords returns the records of each frame. A record above maxLogFrameBytes has a frame of its own.
func splitRecords(records []*Record) (chunks [][]*Record) {
	start, size := 0, 0
	for i, record := range records {
		size += record.estimateSize()
		if size > maxLogFrameBytes && i > start {
			chunks = append(chunks, records[start:i])
			start, size = i, record.estimateSize()
		}
	}
	return append(chunks, records[start:])
}

func (l *Log) applyFrame(sequence uint64, records []*Record) {
	l.index.applyFrame(sequence, records)
	l.keyCount.Store(int64(l.index.live.keyCount))
	for _, record := range records {
		if _, isCached := l.cache.entries[string(record.Key)]; isCached {
			l.cache.put(string(record.Key), newEntry(record, sequence))
		}
	}
}
