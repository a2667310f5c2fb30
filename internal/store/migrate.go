package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/uptrace/bun/migrate"

	"github.com/tidings/tidings/migrations"
)

const (
	// appliedMigrations presents schema_versions with the columns that bun reads. The table keeps
	// its single column, because every release reads it to detect a schema newer than its own.
	appliedMigrations = "(SELECT version AS id, SUBSTR(10000 + version, 2) AS name FROM schema_versions) AS applied"
	// mysqlLockName hashes the database name, because lock names are server-wide and limited to 64 characters.
	mysqlLockName = "CONCAT('tidings.', LEFT(SHA2(DATABASE(), 256), 32))"
)

// migrate applies the pending migrations under a cross-process lock. The lock belongs to the connection, so a crash
// releases it, unlike bun's lock row. s.db must be limited to one connection, and must be closed after an error.
func (s *Store) migrate(ctx context.Context) error {
	if err := s.lockSchema(ctx); err != nil {
		return err
	}
	if err := s.applyMigrations(ctx); err != nil {
		return err
	}
	_, err := s.db.ExecContext(ctx, s.dialectSQL("COMMIT", "DO RELEASE_LOCK("+mysqlLockName+")"))
	return err
}

func (s *Store) lockSchema(ctx context.Context) error {
	if !s.isMySQL() {
		_, err := s.db.ExecContext(ctx, "BEGIN IMMEDIATE")
		return err
	}
	var locked bool
	err := s.db.QueryRowContext(ctx, "SELECT GET_LOCK("+mysqlLockName+", 50)").Scan(&locked)
	if err == nil && !locked {
		return errors.New("timed out after 50s waiting for the migration lock, which another process holds")
	}
	return err
}

func (s *Store) applyMigrations(ctx context.Context) error {
	files, err := fs.Sub(migrations.Files, s.dialectSQL("sqlite", "mysql"))
	if err != nil {
		return err
	}
	known := migrate.NewMigrations()
	if err := known.Discover(files); err != nil {
		return err
	}
	if _, err := s.db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS schema_versions (version INTEGER NOT NULL PRIMARY KEY)"); err != nil {
		return err
	}
	migrator := migrate.NewMigrator(s.db, known, migrate.WithTableName(appliedMigrations))
	unknown, err := migrator.MissingMigrations(ctx)
	if err != nil {
		return err
	}
	if len(unknown) > 0 {
		return fmt.Errorf("schema version %d is newer than this release of Tidings supports: upgrade Tidings", unknown.Applied()[0].ID)
	}
	all, err := migrator.MigrationsWithStatus(ctx)
	if err != nil {
		return err
	}
	// Migrator.Migrate would insert bun's own columns. The version is recorded last, so an interrupted migration runs again.
	for _, migration := range all.Unapplied() {
		if err := migration.Up(ctx, migrator, &migration); err != nil {
			return fmt.Errorf("migration %s: %w", migration, err)
		}
		if _, err := s.db.ExecContext(ctx, "INSERT INTO schema_versions (version) VALUES (?)", migration.Name); err != nil {
			return err
		}
	}
	return nil
}
