package app

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tidings/tidings/bus/embedded"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/disk"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	lowStorageEvent         = "storage.low"
	lowStorageCheckInterval = 250 * time.Millisecond
	// minPurgeBytes is far below the usual minimum of free space, because purging is what frees space there.
	minPurgeBytes = 4 << 20
)

var errDiskFull = errors.New("the data directory has less free space than storage.min_free_bytes")

// localStorage is what a process keeps in its data directory.
type localStorage struct {
	disk   *disk.Monitor    // nil with neither the embedded NATS server nor SQLite
	server *embedded.Server // nil with an external NATS server
}

// monitorStorage starts measuring the data directory, if events or log records are stored in it.
func (s *Service) monitorStorage(server *embedded.Server) (storage localStorage, err error) {
	storage.server = server
	if usesSQLite := s.store != nil && s.cfg.Database.Host == ""; server == nil && !usesSQLite {
		return storage, nil
	}
	storage.disk, err = disk.NewMonitor(s.cfg.DataDir, int64(s.cfg.Storage.MinFreeBytes), s.opts.Log)
	if err != nil {
		return storage, err
	}
	s.startWorker(storage.disk.Run)
	return storage, nil
}

// checkWritable returns why new events must not be stored, or nil.
func (l localStorage) checkWritable() error {
	if l.disk != nil && l.disk.Usage().IsFull() {
		return errDiskFull
	}
	if l.server != nil {
		return l.server.CheckWritable()
	}
	return nil
}

// checkPurge returns an error if a write of the embedded server is likely to fail.
func (l localStorage) checkPurge() error {
	if l.server == nil {
		return nil
	}
	freeBytes, _, err := l.disk.ReadSpace()
	if err == nil && freeBytes < minPurgeBytes {
		return fmt.Errorf("the data directory has only %d bytes of free space", freeBytes)
	}
	return l.server.CheckWritable()
}

// reportDiskUsage registers the disk metrics, and starts emitting storage.low.
func (s *Service) reportDiskUsage(monitor *disk.Monitor) {
	metrics := promauto.With(s.pipeline.Metrics.Registry)
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "tidings_disk_free_bytes", Help: "Free space of the file system that holds the data directory.",
	}, func() float64 { return float64(monitor.Usage().FreeBytes) })
	metrics.NewGauge(prometheus.GaugeOpts{
		Name: "tidings_disk_min_free_bytes", Help: "Free space below which events are rejected (storage.min_free_bytes).",
	}).Set(float64(s.cfg.Storage.MinFreeBytes))
	s.startLoop("the low storage notifier", func(ctx context.Context) error { return s.emitLowStorageEvents(ctx, monitor) })
}

// emitLowStorageEvents emits one event per episode, as soon as the built-in source has a rule.
// It bypasses the ingester, which rejects events while the free space is below the minimum.
func (s *Service) emitLowStorageEvents(ctx context.Context, monitor *disk.Monitor) error {
	for emittedEpisode := 0; retry.Sleep(ctx, lowStorageCheckInterval); {
		usage, snap := monitor.Usage(), s.pipeline.Catalog.Snapshot()
		if usage.Episode <= emittedEpisode || snap == nil || !snap.HasRules(message.BuiltinSource) {
			continue
		}
		event := newLowStorageEvent(usage, s.cfg.DataDir, snap.Revision, time.Now())
		if err := s.pipeline.Publisher.Publish(ctx, &message.Outbox{Raw: []*message.Event{event}}); err != nil {
			return err
		}
		emittedEpisode = usage.Episode
	}
	return nil
}

func newLowStorageEvent(usage disk.Usage, dataDir string, revision uint64, now time.Time) *message.Event {
	payload, _ := json.Marshal(map[string]any{"event": lowStorageEvent, "data": map[string]any{ // strings and numbers always encode
		"data_dir": dataDir, "free": humanize.IBytes(uint64(usage.FreeBytes)),
		"free_bytes": usage.FreeBytes, "total_bytes": usage.TotalBytes, "min_free_bytes": usage.MinFreeBytes,
	}}, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return &message.Event{
		ID: message.NewEventID(now), Source: message.BuiltinSource, Name: lowStorageEvent, Time: now, Revision: revision,
		Payload: payload, ContentType: "application/json",
	}
}
