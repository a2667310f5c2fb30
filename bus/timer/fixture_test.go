package timer

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/bus/kv"
)

// TestMain fixes the seed, and limits the runs because each step waits for an fsync. Run with -rapid.seed=0 to try new inputs.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "20")
	m.Run()
}

var epoch = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

// fixture is a Store on an embedded server, with a fake clock that starts at epoch.
type fixture struct {
	*Store
	t       testing.TB
	server  *bustest.Server
	elapsed atomic.Int64
	batches chan []Timer // those that any dispatcher handled without an error
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t, server: bustest.StartServer(t), batches: make(chan []Timer, 1<<12)}
	f.Store = &Store{Bucket: f.openBucket(f.server.ConnectBus(), "timers")}
	return f
}

func (f *fixture) openBucket(conn *bus.Conn, name string) *kv.Bucket {
	bucket, err := kv.Open(f.t.Context(), conn, name)
	bustest.Must(f.t, err)
	return bucket
}

func (f *fixture) now() time.Time { return epoch.Add(time.Duration(f.elapsed.Load())) }

func (f *fixture) setClock(elapsed time.Duration) { f.elapsed.Store(int64(elapsed)) }

// newTimer returns a timer whose payload is its key.
func newTimer(key string, due time.Duration) Timer {
	return Timer{Key: key, Due: epoch.Add(due), Payload: []byte(key)}
}

// newTimers returns count timers whose keys sort in order.
func newTimers(keyPrefix string, count int, due time.Duration) []Timer {
	timers := make([]Timer, count)
	for i := range timers {
		timers[i] = newTimer(fmt.Sprintf("%s%07d", keyPrefix, i), due)
	}
	return timers
}

func (f *fixture) setTimers(timers ...Timer) {
	f.t.Helper()
	bustest.Must(f.t, f.Set(f.t.Context(), timers...))
}

// parseGroup reads keys of the form group.id. A key of one token has no group.
func parseGroup(key string) string { return key[:max(strings.IndexByte(key, '.'), 0)] }

// process is a running dispatcher with its own connection and membership.
type process struct {
	*Dispatcher
	conn *bus.Conn
	stop func() // stops the dispatcher, but not the heartbeats
}

// startProcess starts a dispatcher. If handle is not nil, it is called first with each batch.
func (f *fixture) startProcess(handle func(context.Context, []Timer) error) *process {
	conn := f.server.ConnectBus()
	membership, err := cluster.Join(f.t.Context(), conn, nil)
	bustest.Must(f.t, err)
	dispatcher := &Dispatcher{
		Store: &Store{Bucket: f.openBucket(conn, "timers")}, Election: cluster.NewElection(membership, f.openBucket(conn, "elections"), "test"),
		Retrier: conn.Retrier, Now: f.now, GroupOf: parseGroup,
		Handle: func(ctx context.Context, due []Timer) error {
			if handle != nil {
				if err := handle(ctx, due); err != nil {
					return err
				}
			}
			f.batches <- due
			return nil
		},
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { dispatcher.Run(ctx) })
	stop := func() {
		cancel()
		running.Wait()
	}
	f.t.Cleanup(stop)
	return &process{Dispatcher: dispatcher, conn: conn, stop: stop}
}

func (f *fixture) receiveTimers(count int) (fired []Timer) {
	f.t.Helper()
	for len(fired) < count {
		fired = append(fired, bustest.Receive(f.t, f.batches)...)
	}
	return fired
}

// expectPayloads fails the test unless the next batches consist of exactly these payloads.
func (f *fixture) expectPayloads(expected ...string) {
	f.t.Helper()
	var payloads []string
	for _, timer := range f.receiveTimers(len(expected)) {
		payloads = append(payloads, string(timer.Payload))
	}
	if !slices.Equal(payloads, expected) {
		f.t.Fatalf("fired %q, expected %q", payloads, expected)
	}
}

func (f *fixture) waitForTimerCount(p *process, expected int) {
	f.t.Helper()
	bustest.WaitUntil(f.t, fmt.Sprintf("the index has %d timers", expected), func() bool { return p.CountTimers() == expected })
}

// countStored returns the number of timers and tombstones in the bucket.
func (f *fixture) countStored() int {
	info, err := f.Bucket.Stream.GetInfo(f.t.Context(), "")
	bustest.Must(f.t, err)
	return int(info.State.Msgs)
}

func listKeys(timers []Timer) (keys []string) {
	for _, timer := range timers {
		keys = append(keys, timer.Key)
	}
	return keys
}
