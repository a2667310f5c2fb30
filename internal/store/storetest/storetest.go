// Package storetest creates an isolated database for each test.
package storetest

import (
	"crypto/rand"
	"database/sql"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/store"
)

// New returns an empty store on SQLite.
func New(t testing.TB) *store.Store { return Open(t, NewConfig(t, config.Default().Database)) }

// ForEachStore runs test with an empty store on SQLite, and on MySQL if TIDINGS_TEST_MYSQL is set.
func ForEachStore(t *testing.T, test func(t *testing.T, s *store.Store)) {
	t.Helper()
	ForEachDatabase(t, func(t *testing.T, db config.Database) { test(t, Open(t, NewConfig(t, db))) })
}

// ForEachDatabase is like [ForEachStore], for tests that open the database themselves.
func ForEachDatabase(t *testing.T, test func(t *testing.T, db config.Database)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, config.Default().Database) })
	t.Run("mysql", func(t *testing.T) { test(t, CreateMySQLDatabase(t)) })
}

// NewConfig returns the default settings with db and a temporary data directory.
func NewConfig(t testing.TB, db config.Database) *config.Config {
	cfg := config.Default()
	cfg.DataDir, cfg.Database = t.TempDir(), db
	return cfg
}

// Open opens the store configured in cfg, and closes it when the test ends.
func Open(t testing.TB, cfg *config.Config) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

// CreateMySQLDatabase creates a database on the server in TIDINGS_TEST_MYSQL, and drops it when the test ends.
// It skips the test if the variable is unset. The default charset is latin1, to detect any dependence on it.
func CreateMySQLDatabase(t testing.TB) config.Database {
	t.Helper()
	dsn := os.Getenv("TIDINGS_TEST_MYSQL")
	if dsn == "" {
		t.Skip("set TIDINGS_TEST_MYSQL to a DSN such as root@tcp(127.0.0.1:3306)/")
	}
	server, err := mysql.ParseDSN(dsn)
	if err != nil {
		t.Fatal(err)
	}
	db, err := sql.Open("mysql", dsn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	name := "tidings_test_" + strings.ToLower(rand.Text())
	if _, err := db.Exec("CREATE DATABASE " + name + " CHARACTER SET latin1"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _, err := db.Exec("DROP DATABASE " + name); err != nil {
			t.Error(err)
		}
	})
	host, portText, _ := net.SplitHostPort(server.Addr) // ParseDSN adds the default port
	port, _ := strconv.Atoi(portText)
	return config.Database{Host: host, Port: port, User: server.User, Password: server.Passwd, Database: name}
}
