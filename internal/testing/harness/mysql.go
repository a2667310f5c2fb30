package harness

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	_ "github.com/go-sql-driver/mysql" // registers the driver for sql.Open
)

// MySQL is a private mysqld process with default durability settings and no root password.
type MySQL struct {
	*Process
	dir           string
	port          int
	databaseCount int
}

// StartMySQL creates a server in dir. The error is [exec.ErrNotFound] if mysqld is not installed.
func StartMySQL(ctx context.Context, dir string) (*MySQL, error) {
	port, err := FreePort()
	if err := errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	m := &MySQL{dir: dir, port: port}
	if output, err := exec.CommandContext(ctx, "mysqld", append(m.baseArgs(), "--initialize-insecure")...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initialise MySQL: %w\n%s", err, output)
	}
	return m, m.Restart(ctx)
}

func (m *MySQL) baseArgs() []string {
	args := []string{"--no-defaults", "--datadir=" + filepath.Join(m.dir, "data")}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	return args
}

// Restart starts the server after it was stopped or killed, and waits until it accepts queries.
func (m *MySQL) Restart(ctx context.Context) (err error) {
	m.Process, err = Start(filepath.Join(m.dir, "mysql.log"), nil, "mysqld", append(m.baseArgs(),
		"--bind-address=127.0.0.1", fmt.Sprint("--port=", m.port), "--socket=", "--mysqlx=OFF")...)
	if err != nil {
		return err
	}
	if err = m.WaitUntil(ctx, "MySQL accepts queries", func() bool { return m.exec(ctx, "DO 0") == nil }); err != nil {
		m.Kill()
	}
	return err
}

// NewDatabase creates an empty database, and returns the environment that makes Tidings use it.
func (m *MySQL) NewDatabase(ctx context.Context) (env []string, err error) {
	m.databaseCount++
	name := fmt.Sprint("tidings_", m.databaseCount)
	return []string{
		"TIDINGS_DATABASE_HOST=127.0.0.1", fmt.Sprint("TIDINGS_DATABASE_PORT=", m.port),
		"TIDINGS_DATABASE_USER=root", "TIDINGS_DATABASE_DATABASE=" + name,
	}, m.exec(ctx, "CREATE DATABASE "+name)
}

// SetReadOnly makes the server reject writes, or accept them again. A connection
// that is opened while the server is read-only stays so, as one to a former primary does.
func (m *MySQL) SetReadOnly(ctx context.Context, isReadOnly bool) error {
	return m.exec(ctx, fmt.Sprintf("SET GLOBAL transaction_read_only = %t, GLOBAL super_read_only = %[1]t, GLOBAL read_only = %[1]t", isReadOnly))
}

// CloseConnections closes every client connection that has selected a database.
func (m *MySQL) CloseConnections(ctx context.Context) error {
	db, err := m.open()
	if err != nil {
		return err
	}
	defer db.Close()
	var ids sql.NullString
	if err := db.QueryRowContext(ctx, "SELECT GROUP_CONCAT(id) FROM information_schema.processlist WHERE db IS NOT NULL").Scan(&ids); err != nil {
		return err
	}
	for id := range strings.SplitSeq(ids.String, ",") {
		_, _ = db.ExecContext(ctx, "KILL "+id) // the client may have closed it already
	}
	return nil
}

func (m *MySQL) open() (*sql.DB, error) {
	return sql.Open("mysql", fmt.Sprintf("root@tcp(127.0.0.1:%d)/", m.port))
}

func (m *MySQL) exec(ctx context.Context, statement string) error {
	db, err := m.open()
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, statement)
	return err
}
