package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-sql-driver/mysql"
	"github.com/shirou/gopsutil/v4/disk"
	"github.com/uptrace/bun"

	"github.com/tidings/tidings/internal/platform/units"
)

const (
	// SQLite's file is shrunk once this fraction of its pages is free. New records soon reuse a smaller amount.
	freePageDivisor = 16
	vacuumStepPages = 1024 // freed per transaction
	// vacuumReserve is the disk space that a full VACUUM must leave free, because JetStream shares the disk.
	vacuumReserve = 256 * units.MiB

	logTables = "log_rows, log_events, log_counts, log_outcomes, log_event_names, log_contacts, log_bodies, log_routes, incidents, incident_alerts, incident_timeline"
)

// MeasureSize returns the disk space that the database uses, including free pages. On MySQL it is InnoDB's estimate.
func (s *Store) MeasureSize(ctx context.Context) (totalBytes int64, err error) {
	if s.isMySQL() {
		// In a shared tablespace, data_free of every table is the free space of that tablespace.
		err = s.reader.QueryRowContext(ctx, "SELECT SUM(data_length + index_length + data_free * @@innodb_file_per_table)"+
			" FROM information_schema.tables WHERE table_schema = DATABASE()").Scan(&totalBytes)
		return totalBytes, err
	}
	for _, suffix := range []string{"", "-wal"} {
		info, err := os.Stat(s.location + suffix)
		if err == nil {
			totalBytes += info.Size()
		} else if !errors.Is(err, fs.ErrNotExist) {
			return 0, err
		}
	}
	return totalBytes, nil
}

// ReclaimSpace returns the space of deleted rows to the file system, if there is enough of it to be worth the work.
func (s *Store) ReclaimSpace(ctx context.Context) error {
	if s.isMySQL() {
		return s.rebuildSparseMySQLTables(ctx)
	}
	pages, err := s.readSQLitePages(ctx)
	if err != nil || pages.freeCount <= pages.totalCount/freePageDivisor {
		return err
	}
	if pages.hasAutoVacuum {
		err = s.vacuumIncrementally(ctx, pages.freeCount)
	} else {
		err = s.vacuumFile(ctx, units.Size((pages.totalCount-pages.freeCount)*pages.size))
	}
	// The file shrinks at a checkpoint. That blocks writers while it waits for readers, so it waits only briefly.
	return errors.Join(err, s.execOnOwnConnection(ctx, "PRAGMA busy_timeout = 500; PRAGMA wal_checkpoint(TRUNCATE)"))
}

type sqlitePages struct {
	size, totalCount, freeCount int64
	hasAutoVacuum               bool
}

func (s *Store) readSQLitePages(ctx context.Context) (pages sqlitePages, err error) {
	err = s.db.QueryRowContext(ctx, "SELECT page_size, page_count, freelist_count, auto_vacuum > 0"+
		" FROM pragma_page_size, pragma_page_count, pragma_freelist_count, pragma_auto_vacuum").
		Scan(&pages.size, &pages.totalCount, &pages.freeCount, &pages.hasAutoVacuum)
	return pages, err
}

func (s *Store) vacuumIncrementally(ctx context.Context, pageCount int64) error {
	for ; pageCount > 0; pageCount -= vacuumStepPages {
		err := s.runWriteTx(ctx, func(ctx context.Context, tx bun.Tx) error {
			rows, err := tx.QueryContext(ctx, "PRAGMA incremental_vacuum(?)", vacuumStepPages)
			if err != nil {
				return err
			}
			defer rows.Close()
			for rows.Next() { // each step of the statement frees one page
			}
			return rows.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// vacuumFile rewrites the file, and enables auto_vacuum if it was created without. Other writers wait meanwhile.
func (s *Store) vacuumFile(ctx context.Context, usedBytes units.Size) error {
	dir := filepath.Dir(s.location)
	usage, err := disk.UsageWithContext(ctx, dir)
	if err != nil {
		return err
	}
	// VACUUM writes the data to a temporary file, and then to the WAL.
	if required := 2*usedBytes + vacuumReserve; units.Size(usage.Free) < required {
		return fmt.Errorf("compacting %s needs %v of free disk space; until then, new records reuse its free pages", s.location, required)
	}
	return s.execOnOwnConnection(ctx, "PRAGMA temp_store = file; PRAGMA temp_store_directory = ?; PRAGMA auto_vacuum = incremental; VACUUM;"+
		" PRAGMA temp_store_directory = ''", dir)
}

// execOnOwnConnection runs statements on SQLite's write connection, and then discards it with the pragmas that they set.
func (s *Store) execOnOwnConnection(ctx context.Context, statements string, args ...any) error {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer discardConnection(conn)
	_, err = conn.ExecContext(ctx, statements, args...)
	return err
}

// analyzeMySQLTables updates the sizes in information_schema. It reads only a sample of pages.
func (s *Store) analyzeMySQLTables(ctx context.Context) error {
	_, err := s.db.ExecContext(ctx, "ANALYZE LOCAL TABLE "+logTables)
	return err
}

// rebuildSparseMySQLTables rebuilds each log table that is more than half free, which is the only way to shrink an InnoDB file.
// Writes continue during a rebuild.
func (s *Store) rebuildSparseMySQLTables(ctx context.Context) error {
	const minFreeBytes = 16 * units.MiB // InnoDB keeps several free extents even in a rebuilt table
	if err := s.analyzeMySQLTables(ctx); err != nil {
		return err
	}
	var tables []string
	err := s.db.NewRaw("SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND FIND_IN_SET(table_name, REPLACE(?, ' ', ''))"+
		" AND @@innodb_file_per_table AND data_free > GREATEST(data_length + index_length, ?)", logTables, int64(minFreeBytes)).Scan(ctx, &tables)
	if err != nil || len(tables) == 0 {
		return err
	}
	connector, err := mysql.NewConnector(s.mysqlMaintenance)
	if err != nil {
		return err
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	for _, table := range tables {
		if _, err := db.ExecContext(ctx, "ALTER TABLE "+table+" FORCE, ALGORITHM = INPLACE, LOCK = NONE"); err != nil {
			return fmt.Errorf("rebuild table %s: %w", table, err)
		}
	}
	return s.analyzeMySQLTables(ctx)
}
