package store

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/tidings/tidings/internal/catalog"
)

// CatalogReader reads catalog records. Results are ordered by ID.
type CatalogReader struct{ db bun.IDB }

// Catalog returns a reader of the committed catalog.
func (s *Store) Catalog() CatalogReader { return CatalogReader{s.reader} }

// CatalogState is the catalog's metadata.
type CatalogState struct {
	Revision uint64                 `json:"revision"`
	LastIDs  map[catalog.Kind]int64 `json:"last_ids"`
	// Changed lists the keys that the latest revision modified, unless there were too many.
	Changed []catalog.Key `json:"changed"`
	// KeyCheck is encrypted like the credentials, so that a wrong secret_key is detected before any write.
	KeyCheck []byte `json:"key_check"`
	// InstallationKey is a secret.InstallationKey, encrypted like the credentials.
	InstallationKey []byte `json:"installation_key"`
	// IsRotating is set while NATS may have contacts that are encrypted with a previous secret key.
	IsRotating bool `json:"rotating,omitempty"`
}

// ReadState returns the catalog's state.
func (r CatalogReader) ReadState(ctx context.Context) (CatalogState, error) {
	return r.readState(ctx, "")
}

func (r CatalogReader) readState(ctx context.Context, lockClause string) (state CatalogState, err error) {
	var doc []byte
	if err = r.db.QueryRowContext(ctx, "SELECT doc FROM catalog_state WHERE id = 1"+lockClause).Scan(&doc); err == nil {
		err = json.Unmarshal(doc, &state)
	}
	if state.LastIDs == nil {
		state.LastIDs = map[catalog.Kind]int64{}
	}
	return state, err
}

func (r CatalogReader) queryRecords(ctx context.Context, clauses string, args ...any) (records []catalog.Record, err error) {
	err = r.db.NewRaw("SELECT kind, id, name, doc FROM catalog_objects "+clauses, args...).Scan(ctx, &records)
	return records, err
}

// ListAll returns all records of the given kinds.
func (r CatalogReader) ListAll(ctx context.Context, kinds ...catalog.Kind) ([]catalog.Record, error) {
	return r.queryRecords(ctx, "WHERE kind IN (?) ORDER BY kind, id", bun.List(kinds))
}

// ListPage returns one page of the records of a kind, and their total count.
func (r CatalogReader) ListPage(ctx context.Context, kind catalog.Kind, offset, limit int) (records []catalog.Record, total int, err error) {
	if err := r.db.NewRaw("SELECT COUNT(*) FROM catalog_objects WHERE kind = ?", kind).Scan(ctx, &total); err != nil {
		return nil, 0, err
	}
	records, err = r.queryRecords(ctx, "WHERE kind = ? ORDER BY id LIMIT ? OFFSET ?", kind, limit, offset)
	return records, total, err
}

// FindByKey returns the record with the given key, or an empty slice.
func (r CatalogReader) FindByKey(ctx context.Context, key catalog.Key) ([]catalog.Record, error) {
	return r.queryRecords(ctx, "WHERE kind = ? AND id = ?", key.Kind, key.ID)
}

// FindByName returns the record with the given kind and name, or an empty slice.
func (r CatalogReader) FindByName(ctx context.Context, kind catalog.Kind, name string) ([]catalog.Record, error) {
	return r.queryRecords(ctx, "WHERE kind = ? AND name = ?", kind, []byte(name))
}

// FindByKeyHash returns the source with the given API key hash, or an empty slice.
func (r CatalogReader) FindByKeyHash(ctx context.Context, hash string) ([]catalog.Record, error) {
	return r.queryRecords(ctx, "WHERE key_hash = ?", hash)
}

// ListContainingName returns the records of the given kinds that contain name as a whole JSON string.
// The result includes every record that references an object of that name, and may include false positives.
func (r CatalogReader) ListContainingName(ctx context.Context, name string, kinds ...catalog.Kind) ([]catalog.Record, error) {
	quoted, _ := json.Marshal(name) // cannot fail for a string
	return r.queryRecords(ctx, "WHERE kind IN (?) AND INSTR(doc, ?) > 0 ORDER BY kind, id", bun.List(kinds), quoted)
}

// ListExpiredSilences returns up to limit silences that expired before t, unordered.
func (r CatalogReader) ListExpiredSilences(ctx context.Context, t time.Time, limit int) ([]catalog.Record, error) {
	return r.queryRecords(ctx, "WHERE ends < ? LIMIT ?", t.Unix(), limit)
}

// CatalogTx is a transaction that holds the cross-process catalog lock.
type CatalogTx struct {
	CatalogReader
	// State may be modified; it is committed with the transaction.
	State CatalogState

	store *Store
	tx    bun.Tx
}

// EditCatalog acquires the catalog lock and runs edit. It commits unless edit returns an error.
func (s *Store) EditCatalog(ctx context.Context, edit func(*CatalogTx) error) error {
	return s.runWriteTx(ctx, func(ctx context.Context, db bun.Tx) (err error) {
		tx := &CatalogTx{CatalogReader: CatalogReader{db}, store: s, tx: db}
		if tx.State, err = tx.readState(ctx, s.dialectSQL("", " FOR UPDATE")); err != nil {
			return err
		}
		before, _ := json.Marshal(tx.State) // cannot fail: State was decoded from JSON
		if err := edit(tx); err != nil {
			return err
		}
		if after, _ := json.Marshal(tx.State); !slices.Equal(before, after) {
			_, err = db.ExecContext(ctx, "UPDATE catalog_state SET doc = ? WHERE id = 1", after)
		}
		return err
	})
}

// catalogRow is a row of catalog_objects.
type catalogRow struct {
	bun.BaseModel `bun:"table:catalog_objects"`

	Kind    catalog.Kind
	ID      int64
	Name    []byte
	KeyHash *string
	Ends    *int64
	Doc     []byte
}

// Size limits of one catalog statement.
const (
	catalogStatementIDs   = 1000
	catalogStatementBytes = 1 << 20
)

// Remove deletes the records with the given keys.
func (tx *CatalogTx) Remove(ctx context.Context, keys []catalog.Key) error {
	return forEachKeyBatch(keys, func(kind catalog.Kind, ids []int64) error {
		_, err := tx.db.ExecContext(ctx, "DELETE FROM catalog_objects WHERE kind = ? AND id IN (?)", kind, bun.List(ids))
		return err
	})
}

// ReadDocuments returns the document of each of keys that has a record.
func (r CatalogReader) ReadDocuments(ctx context.Context, keys []catalog.Key) (map[catalog.Key][]byte, error) {
	docs := map[catalog.Key][]byte{}
	return docs, forEachKeyBatch(keys, func(kind catalog.Kind, ids []int64) error {
		records, err := r.queryRecords(ctx, "WHERE kind = ? AND id IN (?)", kind, bun.List(ids))
		for _, record := range records {
			docs[catalog.Key{Kind: kind, ID: record.ID}] = record.Doc
		}
		return err
	})
}

// forEachKeyBatch calls run with as many IDs of one kind as fit in a statement.
func forEachKeyBatch(keys []catalog.Key, run func(kind catalog.Kind, ids []int64) error) error {
	ids := map[catalog.Kind][]int64{}
	for _, key := range keys {
		ids[key.Kind] = append(ids[key.Kind], key.ID)
	}
	for kind := range ids {
		for chunk := range slices.Chunk(ids[kind], catalogStatementIDs) {
			if err := run(kind, chunk); err != nil {
				return err
			}
		}
	}
	return nil
}

// Insert stores the records that encrypt returns for objects.
func (tx *CatalogTx) Insert(ctx context.Context, objects []catalog.Object, encrypt func(catalog.Object) (catalog.Record, error)) error {
	var rows []catalogRow
	size := 0
	for i, obj := range objects {
		record, err := encrypt(obj)
		if err != nil {
			return err
		}
		row := catalogRow{Kind: record.Kind, ID: record.ID, Name: []byte(record.Name), Doc: record.Doc}
		if source, ok := obj.(*catalog.Source); ok {
			row.KeyHash = &source.KeyHash
		}
		if silence, ok := obj.(*catalog.Silence); ok && !silence.Until.IsZero() {
			row.Ends = new(silence.Until.Unix())
		}
		rows, size = append(rows, row), size+len(row.Doc)
		if size >= catalogStatementBytes || i == len(objects)-1 {
			if _, err := tx.db.NewInsert().Model(&rows).Exec(ctx); err != nil {
				return err
			}
			rows, size = rows[:0], 0
		}
	}
	return nil
}
