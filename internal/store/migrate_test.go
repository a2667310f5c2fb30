package store_test

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/store/storetest"
)

// createReleasedSchema creates schema version 2 without package store, and returns the connection.
func createReleasedSchema(t *testing.T, cfg *config.Config) *sql.DB {
	t.Helper()
	driver, dsn := "sqlite", filepath.Join(cfg.DataDir, "tidings.db")
	if db := cfg.Database; db.Host != "" {
		driver, dsn = "mysql", fmt.Sprintf("%s:%s@tcp(%s:%d)/%s?multiStatements=true", db.User, db.Password, db.Host, db.Port, db.Database)
	}
	script, err := os.ReadFile("testdata/schema-2." + driver + ".sql")
	requireNoError(t, err)
	db, err := sql.Open(driver, dsn)
	requireNoError(t, err)
	t.Cleanup(func() { db.Close() })
	_, err = db.ExecContext(t.Context(), string(script))
	requireNoError(t, err)
	return db
}

func readSchemaVersions(t *testing.T, s *store.Store) (versions []int) {
	t.Helper()
	requireNoError(t, s.DB().NewRaw("SELECT version FROM schema_versions ORDER BY version").Scan(t.Context(), &versions))
	return versions
}

func TestOpenAdoptsReleasedSchema(t *testing.T) {
	storetest.ForEachDatabase(t, func(t *testing.T, database config.Database) {
		cfg := storetest.NewConfig(t, database)
		db := createReleasedSchema(t, cfg)
		// The MySQL migrations are idempotent, so only the absence of the row that 0002 inserts shows that it did not run again.
		_, err := db.ExecContext(t.Context(), "DELETE FROM catalog_state")
		requireNoError(t, err)

		s := storetest.Open(t, cfg)
		if state, err := s.Catalog().ReadState(t.Context()); !errors.Is(err, sql.ErrNoRows) {
			t.Errorf("catalog state = %+v (%v), expected no row: migration 0002 must not run again", state, err)
		}
		mustWrite(t, s, newRecord(newEvent(epoch, 0, ""), 1, message.Success))
		if got, expected := readSchemaVersions(t, s), readSchemaVersions(t, storetest.New(t)); !slices.Equal(got, expected) || got[1] != 2 {
			t.Errorf("schema versions = %v, expected %v as in a new database", got, expected)
		}
	})
}

func TestOpenAppliesOnlyPendingMigrations(t *testing.T) {
	storetest.ForEachDatabase(t, func(t *testing.T, database config.Database) {
		cfg := storetest.NewConfig(t, database)
		_, err := createReleasedSchema(t, cfg).ExecContext(t.Context(),
			"DROP TABLE catalog_objects; DROP TABLE catalog_state; DELETE FROM schema_versions WHERE version = 2")
		requireNoError(t, err)

		s := storetest.Open(t, cfg)
		_, err = s.Catalog().ReadState(t.Context())
		requireNoError(t, err)
		if versions := readSchemaVersions(t, s); !slices.Contains(versions, 2) {
			t.Errorf("schema versions = %v, expected 2 among them", versions)
		}
	})
}

func TestFailedMigrationIsRolledBackOnSQLite(t *testing.T) {
	cfg := storetest.NewConfig(t, config.Default().Database)
	db := createReleasedSchema(t, cfg)
	// Migration 0002 creates catalog_objects, and then fails because catalog_state exists.
	_, err := db.ExecContext(t.Context(), "DROP TABLE catalog_objects; DELETE FROM schema_versions WHERE version = 2")
	requireNoError(t, err)
	expectOpenError(t, cfg, "migration 0002_catalog")

	_, err = db.ExecContext(t.Context(), "DROP TABLE catalog_state")
	requireNoError(t, err)
	storetest.Open(t, cfg)
}
