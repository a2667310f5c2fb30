package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/sqlitedialect"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// Pragmas apply per connection, so they are set in the DSN.
var (
	sqliteWriterOptions = url.Values{"_txlock": {"immediate"}, "_pragma": {
		"busy_timeout(30000)",
		"foreign_keys(on)",
		"synchronous(full)", // a commit is on disk before the journal is acknowledged
		"cache_size(-4096)",
		"temp_store(memory)", // the container image has no directory for temporary files
		"journal_size_limit(33554432)",
	}}
	sqliteReaderOptions = url.Values{"_pragma": {"busy_timeout(30000)", "query_only(on)", "cache_size(-1024)", "temp_store(memory)"}}
)

func openSQLite(ctx context.Context, dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, SQLiteFile)
	// SQLite would create the file world-readable. The WAL and shared-memory files inherit this file's mode.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	} else if !errors.Is(err, os.ErrExist) {
		return nil, err
	}
	writer, err := openSQLitePool(path, sqliteWriterOptions, 1)
	if err != nil {
		return nil, err
	}
	if err := enableWAL(ctx, writer); err != nil {
		writer.Close()
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	reader, err := openSQLitePool(path, sqliteReaderOptions, 4)
	if err != nil {
		writer.Close()
		return nil, err
	}
	reader.SetConnMaxIdleTime(time.Minute)
	return &Store{db: writer, reader: reader, maxDocumentBytes: sqlite3.SQLITE_MAX_LENGTH / 2, location: path}, nil
}

func openSQLitePool(path string, options url.Values, size int) (*bun.DB, error) {
	escaped := (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath()
	pool, err := sql.Open("sqlite", "file:"+escaped+"?"+options.Encode())
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	return bun.NewDB(pool, sqlitedialect.New()), nil
}

// enableWAL lets readers run concurrently with the writer. The setting persists in the database file.
// page_size and auto_vacuum affect only a new file, and must precede it.
func enableWAL(ctx context.Context, db *bun.DB) error {
	for {
		_, err := db.ExecContext(ctx, "PRAGMA page_size = 8192; PRAGMA auto_vacuum = incremental; PRAGMA journal_mode = WAL")
		// When two processes enable WAL concurrently, one gets SQLITE_BUSY regardless of busy_timeout.
		if sqliteErr, ok := errors.AsType[*sqlite.Error](err); !ok || sqliteErr.Code()&0xff != sqlite3.SQLITE_BUSY {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}
