package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/uptrace/bun"
	"modernc.org/sqlite"
)

// scanDocuments calls visit with the value of the expression column in each row of query, unless it is empty as in a tombstone.
// The value is valid only during the call.
func (s *Store) scanDocuments(ctx context.Context, query *bun.SelectQuery, column string, visit func(doc []byte) error) error {
	if !s.isMySQL() {
		return scanInsideSQLite(ctx, query, column, visit)
	}
	rows, err := query.ColumnExpr(column).Rows(ctx)
	if err != nil {
		return err
	}
	defer rows.Close()
	var doc sql.RawBytes
	for rows.Next() {
		if err := rows.Scan(&doc); err != nil {
			return err
		}
		if len(doc) == 0 {
			continue
		}
		if err := visit(doc); err != nil {
			return err
		}
	}
	return rows.Err()
}

// scanInsideSQLite passes the values to a user-defined function, which reads them in SQLite's memory.
// The driver would allocate a copy of each value in a result row, which takes a quarter of a search.
func scanInsideSQLite(ctx context.Context, query *bun.SelectQuery, column string, visit func(doc []byte) error) error {
	var visitErr error // SQLite keeps only its text
	handle := lastVisitorHandle.Add(1)
	visitorsByHandle.Store(handle, func(doc []byte) (err error) {
		defer func() { visitErr = err }()
		defer recoverToError(&err) // a panic must not unwind SQLite's stack
		return visit(doc)
	})
	defer visitorsByHandle.Delete(handle)
	err := query.ColumnExpr("COUNT(visit_document(?, "+column+"))", handle).Scan(ctx, new(int))
	return cmp.Or(visitErr, err)
}

var (
	visitorsByHandle  sync.Map // of the running queries
	lastVisitorHandle atomic.Int64
)

// The driver adds a registered function to every connection that it opens afterwards.
func init() {
	sqlite.MustRegisterFunction("visit_document", &sqlite.FunctionImpl{NArgs: 2, VolatileArgs: true, Scalar: visitDocument})
}

// visitDocument implements the SQL function visit_document(handle, doc).
func visitDocument(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
	visit, found := visitorsByHandle.Load(args[0])
	if !found {
		return nil, errors.New("visit_document: unknown handle")
	}
	if doc, _ := args[1].([]byte); len(doc) > 0 {
		return nil, visit.(func([]byte) error)(doc)
	}
	return nil, nil
}
