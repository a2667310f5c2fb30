// Package circuit holds the state of each channel's circuit breaker, which all processes share through KV.
// While a circuit is open, the channel gets only probes. The send stage decides when to open and close it.
package circuit

import (
	"context"
	"encoding/json/v2"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/platform/retry"
	"github.com/tidings/tidings/internal/platform/text"
)

const (
	firstProbeDelay = 5 * time.Second
	// ProbeInterval is the time between two probes of an open circuit.
	ProbeInterval = 10 * time.Second
	// closedTTL outlasts the ramp-up after a recovery.
	closedTTL = time.Minute
)

// State is a channel's circuit. The zero State is closed.
type State struct {
	OpenedAt    time.Time `json:"opened_at,omitzero"` // zero while it is closed
	ClosedAt    time.Time `json:"closed_at,omitzero"`
	NextProbeAt time.Time `json:"next_probe_at,omitzero"`
	ProbeCount  int       `json:"probe_count,omitzero"`
	Error       string    `json:"error,omitzero"` // of the attempt that opened it
}

// IsOpen reports whether the channel is considered down.
func (s State) IsOpen() bool { return !s.OpenedAt.IsZero() }

// IsProbeDue reports whether an open circuit allows a probe at now.
func (s State) IsProbeDue(now time.Time) bool { return s.IsOpen() && !now.Before(s.NextProbeAt) }

// Describe returns the reason that log records give while the circuit is open.
func (s State) Describe() string { return "the channel's circuit breaker is open: " + s.Error }

// Breakers are the circuits of all channels, with a local copy for reading. They are safe for concurrent use.
type Breakers struct {
	bucket  *kv.Bucket
	retrier *retry.Retrier

	mu     sync.RWMutex
	states map[int64]State // by channel
	// revisions has a lower bound of each state's KV revision. The watch lags behind this process's own writes, and must not undo them.
	revisions map[int64]uint64
}

// New returns breakers that are all closed until [Breakers.Run] has read the bucket.
func New(bucket *kv.Bucket, retrier *retry.Retrier) *Breakers {
	return &Breakers{bucket: bucket, retrier: retrier, states: map[int64]State{}, revisions: map[int64]uint64{}}
}

// Run keeps the local copy current until ctx ends.
func (b *Breakers) Run(ctx context.Context) {
	_ = b.retrier.Do(ctx, "watch circuit breakers", func() error {
		b.mu.Lock()
		clear(b.revisions) // a bucket that was created again starts at revision 1
		b.mu.Unlock()
		return b.bucket.Watch(ctx, kv.Watcher{OnCaughtUp: func(uint64) {}, OnChange: func(change kv.Change) {
			if channelID, err := strconv.ParseInt(change.Key, 10, 64); err == nil {
				b.setLocal(channelID, decodeState(change.Value), change.Revision)
			}
		}})
	})
}

// Get returns a channel's state without a request to the server.
func (b *Breakers) Get(channelID int64) State {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.states[channelID]
}

// ListOpen returns the open circuits by channel.
func (b *Breakers) ListOpen() map[int64]State {
	b.mu.RLock()
	defer b.mu.RUnlock()
	open := maps.Clone(b.states)
	maps.DeleteFunc(open, func(_ int64, s State) bool { return !s.IsOpen() })
	return open
}

// Open opens a circuit, and reports whether it was closed before.
func (b *Breakers) Open(ctx context.Context, channelID int64, cause string, now time.Time) (bool, error) {
	return b.update(ctx, channelID, func(s State) (State, bool) {
		return State{OpenedAt: now, NextProbeAt: now.Add(firstProbeDelay), Error: text.TruncateBytes(cause, 512)}, !s.IsOpen()
	})
}

// Close closes a circuit, and reports whether it was open before.
func (b *Breakers) Close(ctx context.Context, channelID int64, now time.Time) (bool, error) {
	return b.update(ctx, channelID, func(s State) (State, bool) { return State{ClosedAt: now}, s.IsOpen() })
}

// TryProbe reports whether the caller, and no other process, may send the probe that is due.
func (b *Breakers) TryProbe(ctx context.Context, channelID int64, now time.Time) (bool, error) {
	return b.update(ctx, channelID, func(s State) (State, bool) {
		isDue := s.IsProbeDue(now)
		s.NextProbeAt, s.ProbeCount = now.Add(ProbeInterval), s.ProbeCount+1
		return s, isDue
	})
}

// AdvanceProbe makes the next probe of an open circuit due at now.
func (b *Breakers) AdvanceProbe(ctx context.Context, channelID int64, now time.Time) (bool, error) {
	return b.update(ctx, channelID, func(s State) (State, bool) {
		s.NextProbeAt = now
		return s, s.IsOpen()
	})
}

// update is a compare-and-swap. It refreshes the local copy too, so that the caller does not wait for the watch.
func (b *Breakers) update(ctx context.Context, channelID int64, change func(State) (next State, changed bool)) (changed bool, err error) {
	var state State
	var revision uint64
	err = b.bucket.UpdateEntry(ctx, strconv.FormatInt(channelID, 10), func(old kv.Entry) (value []byte, ttl time.Duration, err error) {
		state, revision = decodeState(old.Value), old.Revision
		var next State
		if next, changed = change(state); !changed {
			return nil, 0, nil
		}
		if state = next; !state.IsOpen() {
			ttl = closedTTL
		}
		value, err = json.Marshal(state)
		return append([]byte{bus.FormatVersion}, value...), ttl, err
	})
	if err != nil {
		return false, err
	}
	if changed {
		revision++
	}
	b.setLocal(channelID, state, revision)
	return changed, nil
}

func (b *Breakers) setLocal(channelID int64, state State, revision uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	// Without an earlier entry, as after its expiry, there is no revision to compare with.
	if revision > 1 && revision < b.revisions[channelID] {
		return
	}
	b.states[channelID], b.revisions[channelID] = state, revision
}

// decodeState returns a closed state for a value that is absent or unreadable: an attempt too many is harmless.
func decodeState(value []byte) (state State) {
	if data, err := bus.StripVersion(value); err != nil || json.Unmarshal(data, &state) != nil {
		return State{}
	}
	return state
}
