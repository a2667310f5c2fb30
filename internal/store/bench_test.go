//go:build unix

package store_test

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/store/storetest"
)

var (
	smallLog      = flag.Int("log.small", 20_000, "records in the smaller log of BenchmarkFirstPage")
	largeLog      = flag.Int("log.large", 200_000, "records in the larger log of BenchmarkFirstPage")
	eventInterval = flag.Duration("log.gap", 100*time.Millisecond, "time between the events of BenchmarkFirstPage")
)

func forEachDatabase(b *testing.B, run func(b *testing.B, open func(*testing.B) *store.Store)) {
	b.Run("sqlite", func(b *testing.B) {
		run(b, func(b *testing.B) *store.Store {
			return storetest.Open(b, storetest.NewConfig(b, config.Default().Database))
		})
	})
	b.Run("mysql", func(b *testing.B) {
		run(b, func(b *testing.B) *store.Store {
			return storetest.Open(b, storetest.NewConfig(b, storetest.CreateMySQLDatabase(b)))
		})
	})
}

// newDeliveredEntries returns the journal entries of events [from, to), each delivered to one channel. One in 1,000 fails.
func newDeliveredEntries(from, to, channels, payloadSize int, interval time.Duration, refs bool) []*message.JournalEntry {
	var items []any
	payload := []byte(strings.Repeat("x", payloadSize))
	for i := from; i < to; i++ {
		at := epoch.Add(time.Duration(i) * interval)
		event := &message.Event{
			ID: message.NewEventID(at), Source: "source-" + strconv.Itoa(i%channels%5), Name: "order.paid", Time: at,
			Payload: payload, ContentType: "application/json", FieldsAt: message.Span{Start: 30, End: payloadSize},
		}
		record := newRecord(event, int64(i%channels), message.Pending)
		record.Rule = "rule-" + strconv.Itoa(i%channels%10)
		if refs {
			record.Ref = "order-" + strconv.Itoa(i)
		}
		record.Content = message.Content{Format: message.Markdown, Text: "Order 1234567 was paid: 99.50 EUR by a customer", Title: "Order paid"}
		done := record.Next(message.Success, "", at)
		if i%1000 == 7 {
			done.Status = message.Failed
		}
		done.Response, done.Attempts = "200 ok", []message.Attempt{{At: at, Duration: time.Millisecond, Response: "200 ok"}}
		items = append(items, event, record, done)
	}
	return newJournalEntries(items...)
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	requireNoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkWrite writes 100 ms of traffic at 20,000 events per second. The CPU time excludes the MySQL server.
func BenchmarkWrite(b *testing.B) {
	forEachDatabase(b, func(b *testing.B, open func(*testing.B) *store.Store) {
		for _, load := range []struct {
			name                      string
			events, channels, payload int
			refs                      bool
		}{
			{"plain", 2000, 1, 200, false}, {"refs", 2000, 1, 200, true}, {"200channels", 2000, 200, 200, false},
			{"25KB", 80, 1, 220_000, false}, {"idle", 1, 1, 200, false},
		} {
			b.Run(load.name, func(b *testing.B) {
				s, events, cpu := open(b), 0, time.Duration(0)
				b.ReportAllocs()
				for ; b.Loop(); events += load.events {
					b.StopTimer()
					entries := newDeliveredEntries(events, events+load.events, load.channels, load.payload, 50*time.Microsecond, load.refs)
					b.StartTimer()
					before := cpuTime(b)
					requireNoError(b, s.Write(b.Context(), entries))
					cpu += cpuTime(b) - before
				}
				b.ReportMetric(float64(cpu.Microseconds())/float64(events), "cpu-µs/event")
				b.ReportMetric(float64(events)/b.Elapsed().Seconds(), "events/s")
			})
		}
	})
}

// BenchmarkFirstPage reports how much longer the first page and its total take in a large log than in a small one.
//
//	go test ./internal/store -run - -bench FirstPage -timeout 30m -log.small 200000 -log.large 2000000
func BenchmarkFirstPage(b *testing.B) {
	forEachDatabase(b, func(b *testing.B, open func(*testing.B) *store.Store) {
		small, large := populateLog(b, open(b), *smallLog), populateLog(b, open(b), *largeLog)
		for i, c := range small {
			b.Run(c.name, func(b *testing.B) {
				var smallTimes, largeTimes []time.Duration
				for b.Loop() {
					smallTimes, largeTimes = append(smallTimes, c.measure(b)), append(largeTimes, large[i].measure(b))
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(median(smallTimes), "small-µs")
				b.ReportMetric(median(largeTimes), "large-µs")
				b.ReportMetric(median(largeTimes)/median(smallTimes), "large/small")
			})
		}
	})
}

func median(times []time.Duration) float64 {
	return float64(slices.Sorted(slices.Values(times))[len(times)/2].Microseconds())
}

type firstPage struct {
	name   string
	log    *store.Store
	filter store.Filter
}

func (p firstPage) measure(b *testing.B) time.Duration {
	start := time.Now()
	total, err := p.log.List(b.Context(), p.filter, 0, 20, func(*store.RecordWithEvent) error { return nil })
	if requireNoError(b, err); total == 0 && p.name != "nothing" {
		b.Fatal("the filter selects nothing")
	}
	return time.Since(start)
}

func populateLog(b *testing.B, s *store.Store, recordCount int) []firstPage {
	var firstEvent string
	for from := 0; from < recordCount; from += 5000 {
		entries := newDeliveredEntries(from, min(from+5000, recordCount), 20, 200, *eventInterval, true)
		if from == 0 {
			firstEvent = entries[0].Event.ID
		}
		requireNoError(b, s.Write(b.Context(), entries))
	}
	at := func(portion float64) time.Time {
		return epoch.Add(time.Duration(portion * float64(recordCount) * float64(*eventInterval)))
	}
	failed := []message.Status{message.Failed}
	return []firstPage{
		{"all", s, store.Filter{}},
		{"source", s, store.Filter{Source: "source-2"}},
		{"event", s, store.Filter{Event: "order.paid"}},
		{"rule", s, store.Filter{Rule: "rule-7"}},
		{"channel", s, store.Filter{Channel: "channel-7"}},
		{"status", s, store.Filter{Statuses: []message.Status{message.Success}}},
		{"rare-status", s, store.Filter{Statuses: failed}},
		{"ref", s, store.Filter{Ref: fmt.Sprint("order-", recordCount/2)}},
		{"event_id", s, store.Filter{EventID: firstEvent}},
		{"since", s, store.Filter{Since: at(0.5)}},
		{"until", s, store.Filter{Until: at(0.5)}},
		{"combined", s, store.Filter{Channel: "channel-7", Statuses: failed, Since: at(0.1), Until: at(0.9)}},
		{"nothing", s, store.Filter{Channel: "channel-8", Statuses: failed}},
	}
}

// BenchmarkBacklog writes pending records, completes them in a later batch, searches them by text and prunes them.
func BenchmarkBacklog(b *testing.B) {
	forEachDatabase(b, func(b *testing.B, open func(*testing.B) *store.Store) {
		const events = 20_000
		s, elapsed := open(b), map[string]time.Duration{}
		step := func(name string, work func() error) {
			start := time.Now()
			requireNoError(b, work())
			elapsed[name] += time.Since(start)
		}
		var waiting, finished []*message.JournalEntry
		for entries := range slices.Chunk(newDeliveredEntries(0, events, 1, 200, time.Millisecond, false), 3) {
			waiting, finished = append(waiting, entries[:2]...), append(finished, entries[2])
		}
		for b.Loop() {
			for batch := range slices.Chunk(waiting, 4000) {
				requireNoError(b, s.Write(b.Context(), batch))
			}
			for batch := range slices.Chunk(finished, 2000) {
				step("finished/s", func() error { return s.Write(b.Context(), batch) })
			}
			step("searched/s", func() error { return s.Walk(b.Context(), store.Filter{Text: "absent"}, nil) })
			step("pruned/s", func() error { return s.Prune(b.Context(), epoch.Add(time.Hour)) })
		}
		for name, total := range elapsed {
			b.ReportMetric(float64(b.N*events)/total.Seconds(), name)
		}
	})
}
