package store_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/store/storetest"
)

func mustExec(t *testing.T, s *store.Store, statement string) {
	t.Helper()
	_, err := s.DB().ExecContext(t.Context(), statement)
	requireNoError(t, err)
}

func expectOpenError(t *testing.T, cfg *config.Config, cause string) {
	t.Helper()
	s, err := store.Open(t.Context(), cfg)
	if err == nil {
		s.Close()
	}
	if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "CANARY") {
		t.Errorf("error = %v, expected %q and no password", err, cause)
	}
}

func TestOpenRejectsNewerSchema(t *testing.T) {
	storetest.ForEachDatabase(t, func(t *testing.T, db config.Database) {
		cfg := storetest.NewConfig(t, db)
		mustExec(t, storetest.Open(t, cfg), "INSERT INTO schema_versions (version) VALUES (9999)")
		expectOpenError(t, cfg, "version 9999")
	})
}

func TestOpenCompletesInterruptedMigration(t *testing.T) {
	cfg := storetest.NewConfig(t, storetest.CreateMySQLDatabase(t))
	s, event := storetest.Open(t, cfg), newEvent(epoch, 0, "")
	mustWrite(t, s, newRecord(event, 1, message.Success))
	mustExec(t, s, "DROP TABLE log_lock")
	mustExec(t, s, "DELETE FROM schema_versions") // every migration must be idempotent

	s = storetest.Open(t, cfg)
	mustWrite(t, s, newRecord(event, 2, message.Success))
	if n := countRecords(t, s, store.Filter{}); n != 2 {
		t.Errorf("%d records, expected 2", n)
	}
}

func TestMySQLSettings(t *testing.T) {
	db := storetest.CreateMySQLDatabase(t)
	for mode, encrypted := range map[string]bool{"": true, "required": true, "none": false} {
		cfg := storetest.NewConfig(t, db)
		cfg.Database.TLS = mode
		var name, cipher string
		requireNoError(t, storetest.Open(t, cfg).DB().QueryRowContext(t.Context(), "SHOW STATUS LIKE 'Ssl_cipher'").Scan(&name, &cipher))
		if (cipher != "") != encrypted {
			t.Errorf("tls %q gives the cipher %q", mode, cipher)
		}
	}
	for cause, change := range map[string]func(*config.Config){
		"certificate":        func(c *config.Config) { c.Database.TLS = "verify" }, // the server's certificate is self-signed
		"database.tls_ca":    func(c *config.Config) { c.Database.TLSCA = "open_test.go" },
		"Access denied":      func(c *config.Config) { c.Database.Password = "CANARY" },
		"max_allowed_packet": func(c *config.Config) { c.Server.MaxBody = units.GiB },
	} {
		cfg := storetest.NewConfig(t, db)
		change(cfg)
		expectOpenError(t, cfg, cause)
	}
}

func TestSQLiteUsesPrivateFilesAndFullSync(t *testing.T) {
	cfg := config.Default()
	cfg.DataDir = filepath.Join(t.TempDir(), "数据 #1 100%")
	requireNoError(t, os.Mkdir(cfg.DataDir, 0o755))
	s := storetest.Open(t, cfg)
	for pragma, expected := range map[string]string{"journal_mode": "wal", "synchronous": "2"} {
		var got string
		if requireNoError(t, s.DB().QueryRowContext(t.Context(), "PRAGMA "+pragma).Scan(&got)); got != expected {
			t.Errorf("%s = %s, expected %s", pragma, got, expected)
		}
	}
	for _, name := range []string{"tidings.db", "tidings.db-wal"} {
		info, err := os.Stat(filepath.Join(cfg.DataDir, name))
		if requireNoError(t, err); info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %v", name, info.Mode())
		}
	}
}
