package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"
	"github.com/uptrace/bun"
)

// Limits on the rows and document bytes buffered for one statement.
// The MySQL limit is higher, because each round trip costs two context switches on a busy machine.
const (
	sqliteInsertRows = 128
	mysqlInsertRows  = 512
	maxInsertBytes   = 256 << 10
)

// bulkInsert buffers rows and writes them with multi-row statements. It binds the values,
// whereas bun would format each document as hexadecimal for the database to parse again.
type bulkInsert struct {
	ctx              context.Context
	tx               *sql.Tx
	prefix, suffix   string
	fullStatement    *sql.Stmt // prepared for maxRows rows; closed with the transaction
	maxRows          int
	maxDocumentBytes int

	values   []any
	docs     []byte // backing buffer of the documents in values
	rowCount int
	err      error
}

func (s *Store) newBulkInsert(ctx context.Context, tx bun.Tx, prefix, suffix string) *bulkInsert {
	b := &bulkInsert{ctx: ctx, tx: tx.Tx, prefix: prefix, suffix: suffix, maxRows: sqliteInsertRows, maxDocumentBytes: s.maxDocumentBytes}
	if s.isMySQL() {
		b.maxRows = mysqlInsertRows
	}
	return b
}

// encode returns value as a document for the next add.
func (b *bulkInsert) encode(id string, value msgp.MarshalSizer) ([]byte, error) {
	docs, err := value.MarshalMsg(append(slices.Grow(b.docs, value.Msgsize()+1), plainDocument))
	if err != nil {
		return nil, err
	}
	doc := docs[len(b.docs):]
	if len(doc) > b.maxDocumentBytes {
		return nil, fmt.Errorf("document %s has %d bytes, which exceeds the database limit of %d", id, len(doc), b.maxDocumentBytes)
	}
	doc = compressDocument(doc)
	b.docs = docs[:len(b.docs)+len(doc)]
	return doc, nil
}

// add buffers a row. Errors are returned by finish.
func (b *bulkInsert) add(values ...any) {
	b.values, b.rowCount = append(b.values, values...), b.rowCount+1
	if b.rowCount == b.maxRows || len(b.docs) >= maxInsertBytes {
		b.flush()
	}
}

func (b *bulkInsert) finish() error {
	b.flush()
	return b.err
}

func (b *bulkInsert) flush() {
	if b.rowCount > 0 && b.err == nil {
		b.err = b.execute()
	}
	clear(b.values)
	b.values, b.docs, b.rowCount = b.values[:0], b.docs[:0], 0
}

func (b *bulkInsert) execute() (err error) {
	if b.rowCount < b.maxRows {
		_, err = b.tx.ExecContext(b.ctx, b.buildStatement(), b.values...)
		return err
	}
	if b.fullStatement == nil {
		if b.fullStatement, err = b.tx.PrepareContext(b.ctx, b.buildStatement()); err != nil {
			return err
		}
	}
	_, err = b.fullStatement.ExecContext(b.ctx, b.values...)
	return err
}

func (b *bulkInsert) buildStatement() string {
	row := "(?" + strings.Repeat(",?", len(b.values)/b.rowCount-1) + ")"
	return b.prefix + " VALUES " + row + strings.Repeat(","+row, b.rowCount-1) + " " + b.suffix
}
