package store

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/tinylib/msgp/msgp"
	"github.com/uptrace/bun"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

// FindEvent returns an event, or nil if it does not exist or was deleted.
func (t LogTx) FindEvent(ctx context.Context, id string) (*message.Event, error) {
	events, err := readEventSet(ctx, t.tx, []string{id})
	if err != nil {
		return nil, err
	}
	return events.get(ctx, id)
}

// ReplaceEvent overwrites a stored event.
func (t LogTx) ReplaceEvent(ctx context.Context, event *message.Event) error {
	return t.replaceDocument(ctx, "log_events", event.ID, event)
}

// ReplaceRecord overwrites a stored record. The fields that the log counts or indexes must be unchanged.
func (t LogTx) ReplaceRecord(ctx context.Context, record *message.LogRecord) error {
	return t.replaceDocument(ctx, "log_rows", record.ID, record)
}

// ListBodies returns the shared bodies of an event's broadcasts.
func (t LogTx) ListBodies(ctx context.Context, eventID string) ([]*message.SharedBody, error) {
	var docs [][]byte
	if err := t.tx.NewRaw("SELECT doc FROM log_bodies WHERE event_id = ?", eventID).Scan(ctx, &docs); err != nil {
		return nil, err
	}
	bodies := make([]*message.SharedBody, len(docs))
	for i, doc := range docs {
		bodies[i] = new(message.SharedBody)
		if err := decodeDocument(doc, bodies[i]); err != nil {
			return nil, err
		}
	}
	return bodies, nil
}

// ReplaceBody overwrites a stored body. Its text must keep its length, because records refer to ranges of it.
func (t LogTx) ReplaceBody(ctx context.Context, body *message.SharedBody) error {
	return t.replaceDocument(ctx, "log_bodies", body.ID, body)
}

func (t LogTx) replaceDocument(ctx context.Context, table, id string, value msgp.Marshaler) error {
	doc, err := value.MarshalMsg([]byte{plainDocument})
	if err != nil {
		return err
	}
	_, err = t.tx.Tx.ExecContext(ctx, "UPDATE "+table+" SET doc = ? WHERE id = ?", compressDocument(doc), id)
	return err
}

// RequestCompaction durably notes that deleted data must be removed from the files.
func (s *Store) RequestCompaction(ctx context.Context) error {
	return s.runWriteTx(ctx, func(ctx context.Context, tx bun.Tx) error {
		_, err := tx.ExecContext(ctx, "INSERT INTO compaction_requests (token) VALUES (?)", rand.Text())
		return err
	})
}

// ListCompactionRequests returns the tokens of the open requests.
func (s *Store) ListCompactionRequests(ctx context.Context) (tokens []string, err error) {
	err = s.reader.NewRaw("SELECT token FROM compaction_requests").Scan(ctx, &tokens)
	return tokens, err
}

// DeleteCompactionRequests closes the requests with the given tokens.
func (s *Store) DeleteCompactionRequests(ctx context.Context, tokens []string) error {
	return s.runWriteTx(ctx, func(ctx context.Context, tx bun.Tx) error {
		for chunk := range slices.Chunk(tokens, idBatchSize) {
			if _, err := tx.ExecContext(ctx, "DELETE FROM compaction_requests WHERE token IN ?", bun.Tuple(chunk)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Compact rewrites the SQLite file and empties its WAL, so that neither contains deleted data. Other writers wait meanwhile.
// secure_delete would not suffice: it must be on for every earlier write too. On MySQL, Compact does nothing.
func (s *Store) Compact(ctx context.Context) error {
	if s.isMySQL() {
		return nil
	}
	pages, err := s.readSQLitePages(ctx)
	if err != nil {
		return err
	}
	if err := s.vacuumFile(ctx, units.Size((pages.totalCount-pages.freeCount)*pages.size)); err != nil {
		return err
	}
	var isBusy bool
	var walPages, movedPages int
	if err := s.db.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&isBusy, &walPages, &movedPages); err != nil {
		return err
	}
	if isBusy {
		return errors.New("a reader prevents the WAL from being truncated")
	}
	return nil
}
