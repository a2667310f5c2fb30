package store

import (
	"context"
	"os"
	"path/filepath"
)

// SQLiteFile is the name of the database in the data directory.
const SQLiteFile = "tidings.db"

// CopySQLite writes a consistent copy of the SQLite database into dir. It blocks no writer.
func (s *Store) CopySQLite(ctx context.Context, dir string) error {
	target := filepath.Join(dir, SQLiteFile)
	if err := os.WriteFile(target, nil, 0o600); err != nil { // SQLite would make it world-readable
		return err
	}
	db, err := openSQLitePool(s.location, sqliteWriterOptions, 1) // the readers are query_only, which forbids VACUUM
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, "VACUUM INTO ?", target)
	return err
}
