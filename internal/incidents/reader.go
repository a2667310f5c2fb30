package incidents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/oklog/ulid/v2"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/errkind"
)

// ErrNotFound means that KV has no such incident. It keeps a resolved one for an hour; after that, only SQL has it.
var ErrNotFound error = &errkind.Error{Kind: errkind.KindNotFound, Err: errors.New("there is no open incident with this ID")}

// Bucket is the storage of the state. [*kv.Bucket] implements it and documents the methods.
type Bucket interface {
	Get(ctx context.Context, keys ...string) (map[string]kv.Entry, error)
	ListPage(ctx context.Context, filter string, fromRevision uint64, limit int) ([]kv.Change, error)
	Commit(ctx context.Context, writes ...kv.Write) error
}

// Reader reads the current state of incidents, without SQL. It is safe for concurrent use.
type Reader struct{ Bucket Bucket }

// GetIncident returns the summary of an incident that is open or has just resolved, or [ErrNotFound].
func (r Reader) GetIncident(ctx context.Context, id string) (message.Incident, error) {
	state, err := r.readState(ctx, id)
	return state.Incident, err
}

// GetDetail is [Reader.GetIncident] with the latest timeline entries and the current alerts, firing ones first and then by start.
// An alert leaves once its recovery was notified, so a resolved incident has none.
func (r Reader) GetDetail(ctx context.Context, id string) (message.IncidentDetail, error) {
	state, err := r.readState(ctx, id)
	if err != nil {
		return message.IncidentDetail{}, err
	}
	alerts, err := r.ReadAlerts(ctx, &state)
	return message.IncidentDetail{Incident: state.Incident, Alerts: alerts, Timeline: state.Timeline}, err
}

func (r Reader) readState(ctx context.Context, id string) (state State, err error) {
	if _, err := ulid.ParseStrict(id); err != nil { // other text could be a wildcard or an invalid subject
		return state, ErrNotFound
	}
	found, err := r.readRecord(ctx, StatePrefix+id, &state)
	if err == nil && !found {
		err = ErrNotFound
	}
	return state, err
}

func (r Reader) readRecord(ctx context.Context, key string, record bus.Item) (found bool, err error) {
	entries, err := r.Bucket.Get(ctx, key)
	if err != nil {
		return false, err
	}
	return entries[key].Value != nil, Decode(entries[key].Value, record)
}

// ReadAlerts returns the current alerts of an incident, firing ones first and then by start.
func (r Reader) ReadAlerts(ctx context.Context, state *State) ([]message.Alert, error) {
	keys := state.ListPageKeys()
	entries, err := r.Bucket.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	alerts := make([]message.Alert, 0, state.StoredCount)
	for _, key := range keys {
		var page Page
		if err := Decode(entries[key].Value, &page); err != nil {
			return nil, fmt.Errorf("decode %s: %w", key, err)
		}
		for _, member := range page.Members {
			alerts = append(alerts, member.Alert)
		}
	}
	SortAlerts(alerts)
	return alerts, nil
}

// SortAlerts orders alerts by their start, with firing ones first.
func SortAlerts(alerts []message.Alert) {
	slices.SortStableFunc(alerts, func(a, b message.Alert) int {
		return cmp.Or(cmp.Compare(a.Status, b.Status), a.StartedAt.Compare(b.StartedAt))
	})
}

// ListPageKeys returns the keys of the pages that have alerts.
func (s *State) ListPageKeys() (keys []string) {
	for i, page := range s.Pages {
		if page.Count > 0 {
			keys = append(keys, FormatPageKey(s.Incident.ID, i))
		}
	}
	return keys
}

// ListOpen yields each open incident once, in no particular order and in bounded memory. It ends after an error.
// It omits an incident that this release cannot decode, whose own inputs fail with the cause.
func (r Reader) ListOpen(ctx context.Context) iter.Seq2[*State, error] {
	return func(yield func(*State, error) bool) {
		for state, err := range r.listStates(ctx) {
			if (err != nil || state.Incident.Status != message.Resolved) && !yield(state, err) {
				return
			}
		}
	}
}

// listStates is [Reader.ListOpen] with the incidents that have just resolved.
func (r Reader) listStates(ctx context.Context) iter.Seq2[*State, error] {
	return func(yield func(*State, error) bool) {
		seen := map[string]bool{} // an incident that changes meanwhile is listed again
		for fromRevision := uint64(1); ; {
			changes, err := r.Bucket.ListPage(ctx, StatePrefix+">", fromRevision, bus.MaxBatch)
			if err != nil {
				yield(nil, err)
				return
			}
			if len(changes) == 0 {
				return
			}
			fromRevision = changes[len(changes)-1].Revision + 1
			for _, change := range changes {
				if change.Size == 0 || seen[change.Key] {
					continue
				}
				seen[change.Key] = true
				state := new(State)
				if Decode(change.Value, state) == nil && !yield(state, nil) {
					return
				}
			}
		}
	}
}

// GetTotals returns the numbers of open incidents and alerts, with one read.
func (r Reader) GetTotals(ctx context.Context) (totals Totals, err error) {
	_, err = r.readRecord(ctx, TotalsKey, &totals)
	return totals, err
}
