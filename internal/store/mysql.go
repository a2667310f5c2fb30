package store

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/mysqldialect"

	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/platform/units"
)

// packetReserve is the part of max_allowed_packet reserved for the other rows of a statement with a large document.
const packetReserve = units.Size(4 * maxInsertBytes)

func openMySQL(ctx context.Context, settings config.Database, maxBody units.Size) (*Store, error) {
	cfg := mysql.NewConfig()
	cfg.Net, cfg.Addr = "tcp", net.JoinHostPort(settings.Host, strconv.Itoa(settings.Port))
	cfg.User, cfg.Passwd, cfg.DBName = settings.User, settings.Password, settings.Database
	cfg.Collation, cfg.ParseTime, cfg.InterpolateParams = "utf8mb4_bin", true, true
	cfg.Timeout, cfg.ReadTimeout, cfg.WriteTimeout = 5*time.Second, time.Minute, time.Minute
	cfg.Logger = &mysql.NopLogger{} // relevant failures are returned as errors
	cfg.MaxAllowedPacket = 0        // use the server's value
	cfg.RejectReadOnly = true       // after a failover, only a new connection reaches the new primary
	cfg.Params = map[string]string{
		// This also clears NO_BACKSLASH_ESCAPES, under which bun's quoting is wrong.
		"sql_mode":              "'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'",
		"time_zone":             "'+00:00'",
		"transaction_isolation": "'REPEATABLE-READ'",
		// A frozen or partitioned process loses the write lock after this many seconds.
		"wait_timeout": "20",
		// Table sizes are otherwise cached for a day.
		"information_schema_stats_expiry": "0",
	}
	var err error
	if cfg.TLS, err = newMySQLTLSConfig(settings); err != nil {
		return nil, err
	}
	cfg.AllowFallbackToPlaintext = settings.TLS == "preferred" || settings.TLS == "" && settings.TLSCA == ""

	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	pool := sql.OpenDB(connector)
	pool.SetMaxOpenConns(1) // required by migrate; Open raises the limit afterwards
	pool.SetConnMaxIdleTime(10 * time.Second)
	var maxPacket units.Size
	if err := pool.QueryRowContext(ctx, "SELECT @@max_allowed_packet").Scan(&maxPacket); err != nil {
		pool.Close()
		return nil, fmt.Errorf("connect to MySQL at %s: %w", cfg.Addr, err)
	}
	// An event document contains the body, and up to the same size again in extracted fields.
	if required := 2*maxBody + 2*packetReserve; maxPacket < required {
		pool.Close()
		return nil, fmt.Errorf("MySQL's max_allowed_packet is %v, but a server.max_body of %v requires %v", maxPacket, maxBody, required)
	}
	db := bun.NewDB(pool, mysqldialect.New(mysqldialect.WithTimeLocation("UTC")))
	maintenance := cfg.Clone()
	maintenance.ReadTimeout = 0
	// Writers queue behind a statement that waits for a metadata lock, which a running dump holds.
	maintenance.Params["lock_wait_timeout"] = "2"
	return &Store{db: db, reader: db, maxDocumentBytes: int(maxPacket - packetReserve), location: cfg.DBName, mysqlMaintenance: maintenance}, nil
}

func newMySQLTLSConfig(settings config.Database) (*tls.Config, error) {
	if settings.TLS == "none" {
		return nil, nil
	}
	// MySQL generates a self-signed certificate, so verification is off by default, as in its own client.
	tlsConfig := &tls.Config{ServerName: settings.Host, InsecureSkipVerify: settings.TLS != "verify" && settings.TLSCA == ""}
	if settings.TLSCA != "" {
		caPEM, err := os.ReadFile(settings.TLSCA)
		if err != nil {
			return nil, fmt.Errorf("database.tls_ca: %w", err)
		}
		if tlsConfig.RootCAs = x509.NewCertPool(); !tlsConfig.RootCAs.AppendCertsFromPEM(caPEM) {
			return nil, errors.New("database.tls_ca: the file contains no PEM certificate")
		}
	}
	if settings.TLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(settings.TLSCert, settings.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("database.tls_cert: %w", err)
		}
		tlsConfig.Certificates = []tls.Certificate{certificate}
	}
	return tlsConfig, nil
}
