package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/uptrace/bun"
)

// maxPrefetchBytes is the size of the largest document that is fetched in a batch query.
const maxPrefetchBytes = 16 << 10

// documentSet is the result of a batch lookup. It fetches large documents
// on demand, so its memory use is bounded regardless of document size.
type documentSet struct {
	db    bun.IDB
	table string
	docs  map[string]sql.Null[[]byte] // not Valid for a document above maxPrefetchBytes
}

func readDocumentSet(ctx context.Context, db bun.IDB, table string, ids []string) (documentSet, error) {
	s := documentSet{db: db, table: table}
	if len(ids) == 0 {
		return s, nil
	}
	rows, err := db.QueryContext(ctx, "SELECT id, CASE WHEN LENGTH(doc) <= ? THEN doc END FROM "+table+" WHERE id IN ?", maxPrefetchBytes, bun.Tuple(ids))
	if err != nil {
		return s, err
	}
	defer rows.Close()
	s.docs = make(map[string]sql.Null[[]byte], len(ids))
	for rows.Next() {
		var id string
		var doc sql.Null[[]byte]
		if err := rows.Scan(&id, &doc); err != nil {
			return s, err
		}
		s.docs[id] = doc
	}
	return s, rows.Err()
}

// get returns nil if the document does not exist, and an empty document for a tombstone.
func (s documentSet) get(ctx context.Context, id string) ([]byte, error) {
	doc, found := s.docs[id]
	if !found || doc.Valid {
		return doc.V, nil
	}
	err := s.db.QueryRowContext(ctx, "SELECT doc FROM "+s.table+" WHERE id = ?", id).Scan(&doc)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return doc.V, err
}
