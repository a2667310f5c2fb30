package store

import (
	"context"
	"fmt"

	"github.com/uptrace/bun"

	"github.com/tidings/tidings/internal/message"
)

// saveBodies stores each shared body once, although every page of a broadcast journals it.
func (b *writeBatch) saveBodies(ctx context.Context, tx bun.Tx) error {
	insert := b.store.newBulkInsert(ctx, tx, b.store.insertIgnoreSQL()+" log_bodies (id, event_id, doc)", "")
	for _, body := range b.bodies {
		if _, err := parseIDTime(body.ID); b.rejectOnError(err) {
			continue
		}
		if doc, err := insert.encode(body.ID, body); !b.rejectOnError(err) {
			insert.add(body.ID, eventIDOf(body.ID), doc)
		}
	}
	return insert.finish()
}

func deleteBodies(ctx context.Context, tx bun.Tx, eventIDs []string) error {
	if len(eventIDs) == 0 {
		return nil
	}
	_, err := tx.ExecContext(ctx, "DELETE FROM log_bodies WHERE event_id IN ?", bun.Tuple(eventIDs))
	return err
}

// unpackContent restores a content that refers to a shared body. Without its body, the content
// becomes empty, so that a resend renders it again and does not send a fragment.
func unpackContent(ctx context.Context, db bun.IDB, cache *message.BodyCache, content *message.Content) error {
	id := content.BodyID
	if id == "" {
		return nil
	}
	body := cache.Get(id)
	if body == nil {
		docs, err := readDocumentSet(ctx, db, "log_bodies", []string{id})
		if err != nil {
			return err
		}
		doc, err := docs.get(ctx, id)
		if len(doc) == 0 {
			*content = message.Content{}
			return err
		}
		body = new(message.SharedBody)
		if err := decodeDocument(doc, body); err != nil {
			return fmt.Errorf("body %s: %w", id, err)
		}
		cache.Add(body)
	}
	*content = body.Unpack(*content)
	return nil
}
