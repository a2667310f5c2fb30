package embedded_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/bus/embedded"
)

func TestUnacknowledgedMessagesSurviveATruncatedConsumerFile(t *testing.T) {
	for _, damage := range []struct {
		file string
		size int64
	}{{"o.dat", 0}, {"o.dat", 1}, {"o.dat", 6}, {"o.dat", 14}, {"meta.inf", 5}} {
		dir, config := t.TempDir(), jetstream.ConsumerConfig{Durable: "reader"}
		server, nc := startServer(t, embedded.Options{Dir: dir})
		js := must(jetstream.New(nc))
		consumer := must(must(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "WORK"})).CreateConsumer(t.Context(), config))
		for range 3 {
			must(js.Publish(t.Context(), "WORK", []byte("item")))
			must(consumer.Next())
		}
		server.Stop()
		if err := os.Truncate(filepath.Join(dir, "jetstream/TIDINGS/streams/WORK/obs/reader", damage.file), damage.size); err != nil {
			t.Fatal(err)
		}

		_, nc = startServer(t, embedded.Options{Dir: dir})
		consumer, err := must(jetstream.New(nc)).CreateOrUpdateConsumer(t.Context(), "WORK", config)
		if err != nil {
			t.Fatalf("%+v: %v", damage, err)
		}
		if info := consumer.CachedInfo(); int(info.NumPending)+info.NumAckPending != 3 {
			t.Errorf("%+v: %d messages are pending and %d unacknowledged, expected 3 in total", damage, info.NumPending, info.NumAckPending)
		}
	}
}
