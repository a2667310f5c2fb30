package alerts

import (
	"context"
	"encoding/json/v2"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus"
)

const reannounceSubject = bus.SubjectPrefix + "tracker.reannounce"

// reannouncement names alerts whose next refresh must reach the rules.
type reannouncement struct {
	SourceID     int64    `json:"source_id"`
	Fingerprints []string `json:"fingerprints"`
}

// Reannounce asks the leader to emit an event for the next refresh of each of these alerts, which it would otherwise absorb.
// An alert that was resolved by hand, but still fires, then opens a new incident. The request is not stored, and unknown alerts are ignored.
func Reannounce(conn *bus.Conn, sourceID int64, fingerprints []string) error {
	data, err := json.Marshal(reannouncement{sourceID, fingerprints})
	if err != nil {
		return err
	}
	return conn.NATS.Publish(reannounceSubject, data)
}

// receiveReannouncements passes requests to the leader's goroutine until ctx ends.
func (t *Tracker) receiveReannouncements(ctx context.Context, current *term) error {
	return t.opts.Conn.Subscribe(ctx, reannounceSubject, func(msg *nats.Msg) {
		var request reannouncement
		if json.Unmarshal(msg.Data, &request) != nil {
			return
		}
		select {
		case current.reannouncements <- request:
		case <-current.done:
		}
	})
}

// markUnannounced makes the alerts look as if their source's rules had changed.
func (t *table) markUnannounced(request reannouncement) {
	for _, text := range request.Fingerprints {
		fingerprint, err := strconv.ParseUint(text, 16, 64)
		k := key{request.SourceID, fingerprint}
		if e, isFiring := t.firing[k]; err == nil && isFiring {
			e.rulesHash = 0
			t.firing[k] = e
		}
	}
}
