package replica

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/catalog"
)

const (
	// revisionKey is written after the objects of a change, which take effect together when it arrives.
	revisionKey = "revision"
	// installationKeyKey holds the encrypted installation key, which takes effect with the next revision too.
	installationKeyKey = "installation_key"
	// tombstoneTTL is how long a process may be disconnected and still learn that an object was deleted.
	tombstoneTTL = 7 * 24 * time.Hour

	propagationSubject = bus.SubjectPrefix + "settle."
	propagationTimeout = time.Second
)

// GetRevision returns the published revision, and false if there is none.
func (r *Replica) GetRevision(ctx context.Context) (revision uint64, published bool, err error) {
	entries, err := r.opts.Bucket.Get(ctx, revisionKey)
	if err != nil || entries[revisionKey].Value == nil {
		return 0, false, err
	}
	revision, err = strconv.ParseUint(string(entries[revisionKey].Value), 10, 64)
	return revision, err == nil, err
}

// GetInstallationKey returns the published installation key in its encrypted form, or nil.
func (r *Replica) GetInstallationKey(ctx context.Context) ([]byte, error) {
	entries, err := r.opts.Bucket.Get(ctx, installationKeyKey)
	return entries[installationKeyKey].Value, err
}

// PublishInstallationKey writes the encrypted installation key. It takes effect with the next [Replica.Publish].
func (r *Replica) PublishInstallationKey(ctx context.Context, encryptedKey []byte) error {
	return r.opts.Bucket.Put(ctx, kv.Write{Key: installationKeyKey, Value: encryptedKey})
}

// ListDocuments returns the encrypted document of every published object.
func (r *Replica) ListDocuments(ctx context.Context) (map[catalog.Key][]byte, error) {
	entries, err := r.opts.Bucket.List(ctx, "*.*")
	docs := make(map[catalog.Key][]byte, len(entries))
	for name, entry := range entries {
		if key, isObject := parseObjectKey(name); isObject {
			docs[key] = entry.Value
		}
	}
	return docs, err
}

// Publish writes a change and its revision. Calls must be serialized, in order of revision.
// Even an empty catalog must be published once, because no stage runs without a snapshot.
func (r *Replica) Publish(ctx context.Context, revision uint64, put []catalog.Record, removed []catalog.Key) error {
	var writes []kv.Write
	for _, key := range removed {
		writes = append(writes, kv.Write{Key: formatObjectKey(key), TTL: tombstoneTTL})
	}
	for _, record := range put {
		writes = append(writes, kv.Write{Key: formatObjectKey(catalog.Key{Kind: record.Kind, ID: record.ID}), Value: record.Doc})
	}
	return r.opts.Bucket.Put(ctx, append(writes, kv.Write{Key: revisionKey, Value: strconv.AppendUint(nil, revision, 10)})...)
}

// WaitForPropagation returns once this process and every responsive edge have a published revision, so that
// it applies to the next event: edges put their revision on events, and the other stages wait for it.
// It also waits for the admin processes, so that a new or revoked API key applies to the next request.
func (r *Replica) WaitForPropagation(ctx context.Context, revision uint64) {
	var requests sync.WaitGroup
	for _, peer := range r.opts.Membership.ListPeers()[1:] {
		if slices.Contains(peer.Roles, "edge") || slices.Contains(peer.Roles, "admin") {
			requests.Go(func() {
				_, _ = r.opts.Conn.NATS.Request(propagationSubject+peer.Node, strconv.AppendUint(nil, revision, 10), propagationTimeout)
			})
		}
	}
	r.WaitForRevision(ctx, revision)
	requests.Wait()
}

func (r *Replica) handlePropagationRequest(msg *nats.Msg) {
	ctx, cancel := context.WithTimeout(context.Background(), propagationTimeout)
	defer cancel()
	revision, _ := strconv.ParseUint(string(msg.Data), 10, 64)
	r.WaitForRevision(ctx, revision)
	_ = msg.Respond(nil)
}

func formatObjectKey(key catalog.Key) string {
	return string(key.Kind) + "." + strconv.FormatInt(key.ID, 10)
}

func parseObjectKey(name string) (key catalog.Key, isObject bool) {
	kind, digits, _ := strings.Cut(name, ".")
	id, err := strconv.ParseInt(digits, 10, 64)
	return catalog.Key{Kind: catalog.Kind(kind), ID: id}, err == nil
}
