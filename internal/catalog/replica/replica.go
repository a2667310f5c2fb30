// Package replica is the copy of the catalog in KV, and each process's compiled snapshot of it.
// SQL is the source of truth; the copy lets the stages run without a database.
package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/platform/secret"
)

// revisionTimeout bounds the wait for a revision, which never arrives if the database was restored from a backup.
const revisionTimeout = 15 * time.Second

// ErrNotLoaded means that there is no snapshot yet.
var ErrNotLoaded = errors.New("the catalog has not been loaded: no process with the admin role has published it yet")

// Options are the dependencies of a Replica.
type Options struct {
	Conn       *bus.Conn
	Bucket     *kv.Bucket
	Membership *cluster.Membership
	Env        snapshot.Env
	Cipher     *secret.Cipher // decrypts the catalog's credentials
	Log        *slog.Logger
}

// Replica is safe for concurrent use.
type Replica struct {
	opts             Options
	current          atomic.Pointer[version]
	timedOutRevision atomic.Uint64
}

type version struct {
	snap       *snapshot.Snapshot
	err        error
	superseded chan struct{}
}

// New returns a replica that has no snapshot until [Replica.Run] loads one.
func New(opts Options) *Replica {
	r := &Replica{opts: opts}
	r.current.Store(&version{superseded: make(chan struct{})})
	return r
}

// Snapshot returns the current snapshot, or nil if no catalog has been published yet.
func (r *Replica) Snapshot() *snapshot.Snapshot { return r.current.Load().snap }

// Watch returns the current snapshot, which may be nil, and a channel that is closed when there is a newer one.
func (r *Replica) Watch() (*snapshot.Snapshot, <-chan struct{}) {
	v := r.current.Load()
	return v.snap, v.superseded
}

// Load waits for the published catalog, if there is one. An error such as a wrong secret_key leaves
// the snapshot unchanged, because working with part of a catalog would lose messages.
func (r *Replica) Load(ctx context.Context) error {
	var published bool
	readCtx, cancel := context.WithTimeout(ctx, time.Minute) // a cluster that has just started must elect its leaders
	defer cancel()
	err := r.opts.Conn.Retrier.Do(readCtx, "read the catalog revision", func() (err error) {
		_, published, err = r.GetRevision(readCtx)
		return err
	})
	for published && err == nil {
		v := r.current.Load()
		if v.snap != nil || v.err != nil {
			return v.err
		}
		select {
		case <-v.superseded:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

// WaitForRevision returns a snapshot of at least the given revision, or the current one after revisionTimeout.
// It returns nil only if ctx ends before there is any snapshot.
func (r *Replica) WaitForRevision(ctx context.Context, revision uint64) *snapshot.Snapshot {
	var timeout <-chan time.Time
	for {
		snap, changed := r.Watch()
		if snap != nil && max(snap.Revision, r.timedOutRevision.Load()) >= revision {
			return snap
		}
		if snap != nil && timeout == nil {
			timeout = time.After(revisionTimeout)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return snap
		case <-timeout:
			r.opts.Log.Warn("timed out waiting for a catalog revision; continuing with the current one", "expected", revision, "current", snap.Revision)
			r.timedOutRevision.Store(revision)
		}
	}
}

// Run keeps the snapshot up to date until ctx ends.
func (r *Replica) Run(ctx context.Context) {
	_ = r.opts.Conn.Retrier.Do(ctx, "subscribe to catalog propagation requests", func() error {
		return r.opts.Conn.Subscribe(ctx, propagationSubject+r.opts.Membership.Node, r.handlePropagationRequest)
	})
	_ = r.opts.Conn.Retrier.Do(ctx, "watch the catalog", func() error { return r.watch(ctx) })
}

// watch collects changed objects, and compiles them when the revision that follows them arrives.
func (r *Replica) watch(ctx context.Context) error {
	snap, changes := snapshot.New(r.opts.Env), map[catalog.Key][]byte{}
	var revision, encryptedKey []byte
	var loaded bool
	applyRevision := func() {
		if !loaded || revision == nil {
			return
		}
		next, err := r.compile(snap, revision, encryptedKey, changes)
		revision = nil
		if err != nil {
			r.opts.Log.Error("cannot load the catalog", "error", err)
			r.replace(r.Snapshot(), err)
			return
		}
		snap, changes = next, map[catalog.Key][]byte{}
		r.replace(snap, nil)
	}
	return r.opts.Bucket.Watch(ctx, kv.Watcher{
		OnChange: func(change kv.Change) {
			if key, isObject := parseObjectKey(change.Key); isObject {
				changes[key] = change.Value
			} else if change.Key == installationKeyKey {
				encryptedKey = change.Value
			} else if change.Key == revisionKey {
				revision = change.Value
				applyRevision()
			}
		},
		OnCaughtUp: func(uint64) {
			loaded = true
			applyRevision()
		},
	})
}

func (r *Replica) compile(snap *snapshot.Snapshot, revision, encryptedKey []byte, changes map[catalog.Key][]byte) (*snapshot.Snapshot, error) {
	number, err := strconv.ParseUint(string(revision), 10, 64)
	if err != nil {
		return nil, fmt.Errorf("parse the catalog revision: %w", err)
	}
	var put []catalog.Object
	var removed []catalog.Key
	for key, doc := range changes {
		if len(doc) == 0 {
			removed = append(removed, key)
			continue
		}
		object, err := catalog.Decrypt(key.Kind, doc, r.opts.Cipher)
		if err != nil {
			return nil, fmt.Errorf("decrypt %s: %w", formatObjectKey(key), err)
		}
		put = append(put, object)
	}
	if encryptedKey != nil {
		key, err := secret.DecryptInstallationKey(encryptedKey, r.opts.Cipher)
		if err != nil {
			return nil, fmt.Errorf("decrypt the installation key: %w", err)
		}
		snap = snap.WithInstallationKey(key)
	}
	if snap, err = snap.With(number, put, removed); err != nil {
		r.opts.Log.Error("some catalog objects do not compile", "error", err)
	}
	return snap, nil
}

func (r *Replica) replace(snap *snapshot.Snapshot, err error) {
	close(r.current.Swap(&version{snap: snap, err: err, superseded: make(chan struct{})}).superseded)
}
