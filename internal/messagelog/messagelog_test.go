package messagelog

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/store/storetest"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

// newFailedEntries returns the journal entries of count events, each with a failed record on channel 1.
func newFailedEntries(count int, text string) []*message.JournalEntry {
	var out message.Outbox
	at := time.Now().Add(-time.Minute)
	for range count {
		event := &message.Event{ID: message.NewEventID(at), Source: "shop", Time: at, Payload: []byte("{}")}
		record := event.NewRecord(1, 1, "", message.Failed, "rejected")
		record.Channel, record.Content = "out", message.Content{Format: message.Plain, Text: text}
		out.CompleteEvent(event, message.IngestResult{}, record)
	}
	return out.Journal
}

func newServiceWithChannel(t testing.TB) (*Service, *pipelinetest.Pipeline) {
	b := pipelinetest.New(t)
	b.Put(&catalog.Channel{Name: "out", Type: "log", Status: catalog.Enabled})
	return New(storetest.New(t), Options{
		Catalog: b.Catalog, Circuits: b.Circuits, Capacity: b.Capacity, Ingester: b.Ingester, Publisher: b.Publisher, Journal: b.JournalWriter, Log: b.Options.Log,
	}), b
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestResendLeavesRecordUnchangedWhenNATSIsUnavailable(t *testing.T) {
	s, b := newServiceWithChannel(t)
	entries := newFailedEntries(1, "x")
	requireNoError(t, s.db.Write(t.Context(), entries))
	b.Conn.NATS.Close()
	if _, err := s.Resend(t.Context(), entries[1].Record.ID, ""); err == nil {
		t.Error("Resend succeeded with a closed NATS connection")
	}
	if record, err := s.GetRecord(t.Context(), entries[1].Record.ID); err != nil || record.Record.Status != message.Failed {
		t.Errorf("record = %+v, %v", record, err)
	}
}

func TestActionDetectsConcurrentResend(t *testing.T) {
	s, _ := newServiceWithChannel(t)
	for _, a := range []action{ignoreAction{s}, deleteAction{s}, &resendAction{Service: s}} {
		entries := newFailedEntries(1, "x")
		requireNoError(t, s.db.Write(t.Context(), entries))
		stale, err := s.GetRecord(t.Context(), entries[1].Record.ID)
		requireNoError(t, err)
		_, err = s.Resend(t.Context(), stale.Record.ID, "")
		requireNoError(t, err)

		applied, err := s.applyLocked(t.Context(), a, nil, []*store.RecordWithEvent{stale})
		requireNoError(t, err)
		record, err := s.GetRecord(t.Context(), stale.Record.ID)
		if !errors.Is(applied[0].skipReason, errConcurrentUpdate) || err != nil || record.Record.Status != message.Pending || record.Record.ResendCount != 1 {
			t.Errorf("%T returned %+v; stored record = %+v, %v", a, applied[0], record, err)
		}
	}
}

func TestListSuggestsFiltersWhenSearchTimesOut(t *testing.T) {
	s := New(storetest.New(t), Options{})
	expiredCtx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	if _, _, err := s.List(expiredCtx, store.Filter{Text: "x"}, 0, 1, func(*store.RecordWithEvent) {}); errkind.Of(err) != errkind.KindInvalid || !strings.Contains(err.Error(), "narrow it") {
		t.Errorf("err = %v", err)
	}
}

func BenchmarkResendAll(b *testing.B) {
	for _, recordCount := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(recordCount), func(b *testing.B) {
			for range b.N {
				b.StopTimer()
				s, _ := newServiceWithChannel(b)
				for range recordCount / 1000 {
					requireNoError(b, s.db.Write(b.Context(), newFailedEntries(1000, "disk full")))
				}
				b.StartTimer()
				result, err := s.ResendAll(b.Context(), store.Filter{Channel: "out"}, "", false)
				if requireNoError(b, err); result.Count != recordCount {
					b.Fatalf("result = %+v", result)
				}
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapSys>>20), "peak-heap-MiB")
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*recordCount), "µs/record")
		})
	}
}
