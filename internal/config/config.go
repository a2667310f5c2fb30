// Package config defines the server settings, and loads them from a file and the environment.
package config

import (
	"errors"
	"time"
	_ "time/tzdata" // zones must work in an image that has no zoneinfo

	"github.com/tidings/tidings/internal/platform/units"
)

// Config contains all server settings. docs/configuration.md describes them.
type Config struct {
	DataDir   string
	Zone      *time.Location
	SecretKey string // empty until [Config.PrepareDataDir], unless configured
	// PreviousSecretKeys only decrypt. What they encrypted is encrypted again with SecretKey at startup.
	PreviousSecretKeys []string
	Server             Server
	NATS               NATS
	Database           Database
	SMTP               SMTP
	RateLimit          RateLimit
	Retry              Retry
	MessageLog         MessageLog
	AuditLog           AuditLog
	Storage            Storage

	// Warnings lists the settings that have no effect. They are printed at startup.
	Warnings []string
}

// Server configures the HTTP server.
type Server struct {
	Host            string
	Port            int    // 0 for an ephemeral port
	PublicURL       string // at which recipients reach the server, without a trailing slash
	AdminKey        string // empty until [Config.PrepareDataDir], unless configured
	ViewerKey       string
	VerdictTimeout  time.Duration
	MaxBody         units.Size
	TLSCert, TLSKey string // paths
}

// NATS configures the embedded server or, if URL is set, the connection to an external server.
type NATS struct {
	URL      string // comma-separated; may contain credentials
	Host     string
	Port     int // 0 for an ephemeral port
	Replicas int
	MaxBytes units.Size

	User, Password, Token  string
	Creds                  string // the path of a credentials file
	TLSCA, TLSCert, TLSKey string // paths
}

// Database configures MySQL. With no Host, the store is SQLite in the data directory.
type Database struct {
	Host                   string
	Port                   int
	User, Password         string
	Database               string
	TLS                    string // preferred, required, verify or none; empty is verify with a TLSCA, else preferred
	TLSCA, TLSCert, TLSKey string // paths
}

// SMTP contains the default settings of email channels.
type SMTP struct {
	Host           string
	Port           int
	User, Password string
	From, TLS      string
}

// RateLimit configures the per-source request rate limit.
type RateLimit struct {
	Default int // requests per second for a source without its own limit; 0 for unlimited
}

// Retry configures retries of temporary failures.
type Retry struct {
	Backoff []time.Duration // the delay before each retry
}

// MessageLog configures the log.
type MessageLog struct {
	Retention time.Duration // 0 keeps log records indefinitely
	MaxBytes  units.Size    // 0 is no limit
}

// AuditLog configures the audit log.
type AuditLog struct {
	Retention time.Duration // 0 keeps entries indefinitely
}

// Storage configures the protection of the data directory's file system.
type Storage struct {
	MinFreeBytes units.Size // with less free space, events are rejected; 0 for no minimum
}

// Default returns the default settings.
func Default() *Config {
	return &Config{
		DataDir:    "./data",
		Zone:       time.Local,
		Server:     Server{Host: "127.0.0.1", Port: 8080, VerdictTimeout: 800 * time.Millisecond, MaxBody: 4 * units.MiB},
		NATS:       NATS{Host: "127.0.0.1", Port: 4222, Replicas: 1, MaxBytes: 10 * units.GiB},
		Database:   Database{Port: 3306},
		Storage:    Storage{MinFreeBytes: 128 * units.MiB},
		RateLimit:  RateLimit{Default: 100},
		Retry:      Retry{Backoff: []time.Duration{time.Second, 5 * time.Second, 30 * time.Second}},
		MessageLog: MessageLog{Retention: 30 * units.Day},
		AuditLog:   AuditLog{Retention: 365 * units.Day},
	}
}

// ChannelDefaults returns the non-zero settings, keyed as in an email channel's config.
func (s SMTP) ChannelDefaults() map[string]any {
	defaults := map[string]any{}
	for key, value := range map[string]any{
		"host": s.Host, "port": s.Port, "user": s.User, "password": s.Password, "from": s.From, "tls": s.TLS,
	} {
		if value != "" && value != 0 {
			defaults[key] = value
		}
	}
	return defaults
}

// validate rejects invalid combinations of settings, and returns the key that the error refers to.
func (c *Config) validate() (key string, err error) {
	db, nats, server := c.Database, c.NATS, c.Server
	for _, rule := range []struct {
		violated     bool
		key, message string
	}{
		{nats.URL != "" && c.SecretKey == "", "nats.url", "requires secret_key, because every process must decrypt the same credentials"},
		{nats.URL == "" && nats.Replicas > 1, "nats.replicas", "requires nats.url, because the embedded server is a single node"},
		{nats.Password != "" && nats.User == "", "nats.password", "requires nats.user"},
		{nats.URL == "" && nats.User != "", "nats.user", requiresExternalNATS},
		{nats.URL == "" && nats.Token != "", "nats.token", requiresExternalNATS},
		{nats.URL == "" && nats.Creds != "", "nats.creds", requiresExternalNATS},
		{nats.URL == "" && nats.TLSCA != "", "nats.tls_ca", requiresExternalNATS},
		{nats.TLSCert != "" && nats.TLSKey == "", "nats.tls_cert", "requires nats.tls_key"},
		{nats.TLSKey != "" && nats.TLSCert == "", "nats.tls_key", "requires nats.tls_cert"},
		{nats.URL == "" && nats.TLSCert != "", "nats.tls_cert", requiresExternalNATS},
		{server.TLSCert != "" && server.TLSKey == "", "server.tls_cert", "requires server.tls_key"},
		{server.TLSKey != "" && server.TLSCert == "", "server.tls_key", "requires server.tls_cert"},
		{server.ViewerKey != "" && server.ViewerKey == server.AdminKey, "server.viewer_key", "must differ from server.admin_key"},
		{db.Host == "" && db != Default().Database, "database", "requires database.host; for SQLite, omit the database section"},
		{db.Host != "" && db.User == "", "database.host", "requires database.user"},
		{db.Host != "" && db.Database == "", "database.host", "requires database.database"},
		{db.TLSCert != "" && db.TLSKey == "", "database.tls_cert", "requires database.tls_key"},
		{db.TLSKey != "" && db.TLSCert == "", "database.tls_key", "requires database.tls_cert"},
		{db.TLSCA != "" && db.TLS != "" && db.TLS != "verify", "database.tls_ca", "requires database.tls to be verify"},
	} {
		if rule.violated {
			return rule.key, errors.New(rule.message)
		}
	}
	return "", nil
}

const requiresExternalNATS = "requires nats.url, because it applies only to an external server"
