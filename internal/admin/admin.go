// Package admin contains the HTTP handlers of the admin API. The logic is in the services that [Options] lists.
// docs/api.md is the reference.
package admin

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/auditlog"
	"github.com/tidings/tidings/internal/backup"
	"github.com/tidings/tidings/internal/catalog/replica"
	"github.com/tidings/tidings/internal/catalog/service"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/contact"
	contactservice "github.com/tidings/tidings/internal/contact/service"
	"github.com/tidings/tidings/internal/delivery/ratelimit"
	"github.com/tidings/tidings/internal/erasure"
	"github.com/tidings/tidings/internal/heartbeat"
	incidentservice "github.com/tidings/tidings/internal/incidents/service"
	"github.com/tidings/tidings/internal/messagelog"
	"github.com/tidings/tidings/internal/monitor"
	"github.com/tidings/tidings/internal/optout/archive"
	"github.com/tidings/tidings/internal/platform/authfailure"
)

// Options are the dependencies of the admin API.
type Options struct {
	Config  *config.Config // with the admin and viewer keys set
	Version string

	Catalog    *service.Catalog
	Contacts   *contactservice.Contacts
	Erasure    *erasure.Service
	MessageLog *messagelog.Service
	AuditLog   *auditlog.Service
	Backup     *backup.Source // nil unless NATS is embedded and the database is SQLite
	Monitor    *monitor.Monitor
	Heartbeats heartbeat.Store
	OptOuts    *archive.Archive
	Incidents  *incidentservice.Service

	Conn         *bus.Conn // for the list of firing alerts
	Replica      *replica.Replica
	RateLimiter  *ratelimit.Limiter // for test messages
	Keys         *kv.Log            // for previews
	Directory    contact.Directory  // for previews
	Registry     *prometheus.Registry
	AuthFailures *authfailure.Recorder
}

// Admin holds the HTTP handlers of the admin API.
type Admin struct{ opts Options }

// New returns the admin API. [Admin.Register] adds it to a router.
func New(opts Options) *Admin { return &Admin{opts} }
