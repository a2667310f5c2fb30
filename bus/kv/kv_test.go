package kv_test

import (
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/bus/kv"
)

func openBucket(t *testing.T) *kv.Bucket {
	bucket, err := kv.Open(t.Context(), bustest.StartServer(t).ConnectBus(), "test")
	bustest.Must(t, err)
	return bucket
}

func TestListFewReturnsAnyNumberOfKeys(t *testing.T) {
	bucket := openBucket(t)
	for _, count := range []int{0, 3, bus.MaxBatch + 10, 2 * bus.MaxBatch} {
		writes := []kv.Write{{Key: fmt.Sprint(count, ".deleted")}}
		for i := range count {
			writes = append(writes, kv.Write{Key: fmt.Sprint(count, ".", i), Value: []byte("value")})
		}
		bustest.Must(t, bucket.Put(t.Context(), writes...))
		if entries, err := bucket.ListFew(t.Context(), fmt.Sprint(count, ".>")); err != nil || len(entries) != count {
			t.Errorf("listed %d keys, expected %d: %v", len(entries), count, err)
		}
	}
}

func TestCommitIsAtomic(t *testing.T) {
	bucket, ctx := openBucket(t), t.Context()
	if err := bucket.Commit(ctx, kv.Write{Key: "a", Value: []byte("1")}); err != nil {
		t.Fatal(err)
	}
	err := bucket.Commit(ctx, kv.Write{Key: "b", Value: []byte("2")}, kv.Write{Key: "a", Value: []byte("2")})
	entries, _ := bucket.Get(ctx, "a", "b")
	if !errors.Is(err, kv.ErrConflict) || len(entries) != 1 || string(entries["a"].Value) != "1" {
		t.Fatalf("after a commit with a stale revision: %v, %v", entries, err)
	}
	err = bucket.Commit(ctx, kv.Write{Key: "b", Value: []byte("2")}, kv.Write{Key: "a", Revision: entries["a"].Revision})
	entries, _ = bucket.Get(ctx, "a", "b")
	if err != nil || entries["a"].Value != nil || string(entries["b"].Value) != "2" {
		t.Fatalf("after a commit with current revisions: %v, %v", entries, err)
	}
}

func TestGetReadsMultiplePages(t *testing.T) {
	bucket := openBucket(t)
	var keys []string
	var writes []kv.Write
	for i := range 1100 {
		keys, writes = append(keys, fmt.Sprint("k", i)), append(writes, kv.Write{Key: fmt.Sprint("k", i), Value: make([]byte, 6<<10)})
	}
	if err := errors.Join(bucket.Commit(t.Context(), writes[:600]...), bucket.Commit(t.Context(), writes[600:]...)); err != nil {
		t.Fatal(err)
	}
	if entries, err := bucket.Get(t.Context(), keys...); err != nil || len(entries) != len(keys) {
		t.Fatalf("read %d of %d keys: %v", len(entries), len(keys), err)
	}
}

func TestGetRetriesStaleReplica(t *testing.T) {
	conn := bustest.ConnectWithoutJetStream(t)
	for subject, response := range map[string]string{"$JS.API.STREAM.UPDATE.KV_claims": `{"config":{"name":"KV_claims"}}`, "$KV.claims.anchor": `{}`} {
		_, _ = conn.Subscribe(subject, func(msg *nats.Msg) { _ = msg.Respond([]byte(response)) })
	}
	replicated, err := bus.NewConn(conn, 3, slog.New(slog.DiscardHandler))
	bustest.Must(t, err)
	defer replicated.Close()
	bucket, err := kv.Open(t.Context(), replicated, "claims")
	bustest.Must(t, err)
	_, _ = conn.Subscribe("$JS.API.STREAM.INFO.KV_claims", func(msg *nats.Msg) { _ = msg.Respond([]byte(`{"state":{"last_seq":3}}`)) })
	var appliedCount atomic.Int32 // the mock replica applies one more write before each read
	_, _ = conn.Subscribe("$JS.API.DIRECT.GET.KV_claims", func(msg *nats.Msg) {
		sequence := []string{fmt.Sprint(appliedCount.Add(1))}
		_ = msg.RespondMsg(&nats.Msg{Data: []byte("write " + sequence[0]), Header: nats.Header{
			jetstream.SubjectHeader: {"$KV.claims.key"}, jetstream.SequenceHeader: sequence,
		}})
		_ = msg.RespondMsg(&nats.Msg{Header: nats.Header{"Status": {"204"}, "Nats-Num-Pending": {"0"}, "Nats-UpTo-Sequence": sequence}})
	})
	entries, err := bucket.Get(t.Context(), "key")
	if got := string(entries["key"].Value); err != nil || got != "write 3" {
		t.Errorf("read %q (%v), expected the leader's last write", got, err)
	}
}
