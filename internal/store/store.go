// Package store persists the catalog and the message log in SQLite or MySQL.
//
// The log is written far more often than it is read, so it has few indexes:
//
//   - log_events and log_rows store each event and log record as one document, keyed by ID. IDs sort by time, and a
//     record ID starts with its event ID, so the primary key provides ordering, time ranges and an event's records.
//   - log_routes stores each distinct combination of source, event, rule, channel and team.
//   - log_counts counts records by route, status and period, from seconds to weeks. The counts provide totals and
//     identify the periods that match a filter, replacing secondary indexes that would slow every insert.
//   - log_event_names indexes the records whose event name did not fit in log_routes; see maxCountedNames.
//   - log_contacts indexes the records that have a contact. Other records write nothing to it.
//   - log_bodies stores the text and the attachments that the records of a broadcast share, for as long as its event.
//   - log_outcomes counts successes and failures by the time at which they occurred, for channel health.
//
// A cross-process write lock serializes writers, which keeps the counts exact.
package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/go-sql-driver/mysql"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect"
	"modernc.org/sqlite"

	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
)

// ErrNotFound is returned when no log record or event has the requested ID.
var ErrNotFound = errors.New("not found")

// Store is a migrated database. It is safe for concurrent use.
type Store struct {
	// On SQLite, db is the single write connection and reader is a read-only pool.
	// On MySQL they are the same pool.
	db, reader       *bun.DB
	maxDocumentBytes int // the largest document that the database accepts

	location         string        // the absolute path of the SQLite file, or the name of the MySQL database
	mysqlMaintenance *mysql.Config // settings for statements that may run for hours; nil on SQLite

	scans scanSettings
}

// Open connects to the database configured in cfg and applies pending migrations.
// For SQLite, the data directory must exist.
func Open(ctx context.Context, cfg *config.Config) (s *Store, err error) {
	if cfg.Database.Host == "" {
		s, err = openSQLite(ctx, cfg.DataDir)
	} else {
		s, err = openMySQL(ctx, cfg.Database, cfg.Server.MaxBody)
	}
	if err != nil {
		return nil, err
	}
	s.scans = newScanSettings()
	if err := s.migrate(ctx); err != nil {
		s.Close()
		return nil, fmt.Errorf("migrate the database: %w", err)
	}
	if s.isMySQL() {
		s.db.SetMaxOpenConns(8)
		s.db.SetMaxIdleConns(4)
	}
	return s, nil
}

// Ping checks that the database is reachable.
func (s *Store) Ping(ctx context.Context) error { return s.reader.PingContext(ctx) }

// ReadIdentity returns a value that is equal for the processes that share this database.
// It differs for another database, and for a copy that has another path or name.
func (s *Store) ReadIdentity(ctx context.Context) (string, error) {
	var token string
	err := s.reader.QueryRowContext(ctx, "SELECT token FROM database_identity").Scan(&token)
	return message.Hash(token, s.location), err
}

// runWriteTx calls run in a transaction. It discards the connection after a database error, because a connection
// that was opened while the database was read-only would otherwise stay read-only.
func (s *Store) runWriteTx(ctx context.Context, run func(context.Context, bun.Tx) error) error {
	if s.isMySQL() { // the driver discards it; see RejectReadOnly
		err := s.db.RunInTx(ctx, nil, run)
		if errors.Is(err, driver.ErrBadConn) {
			return fmt.Errorf("MySQL is read-only or closed the connection: %w", err)
		}
		return err
	}
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	err = conn.RunInTx(ctx, nil, run)
	if _, isDatabaseError := errors.AsType[*sqlite.Error](err); isDatabaseError {
		discardConnection(conn)
	}
	return err
}

// discardConnection closes conn instead of returning it to its pool.
func discardConnection(conn bun.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
}

// Close waits for running statements and disconnects.
func (s *Store) Close() error { return errors.Join(s.reader.Close(), s.db.Close()) }

func (s *Store) isMySQL() bool { return s.db.Dialect().Name() == dialect.MySQL }

// dialectSQL returns the SQL fragment for the database in use.
func (s *Store) dialectSQL(sqlite, mysql string) string {
	if s.isMySQL() {
		return mysql
	}
	return sqlite
}
