package match

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

// runBenchmark decides batches of 100 events, and reports the time per event.
func runBenchmark(b *testing.B, f *fixture, store KeyStore, change func(*message.Event)) {
	batch := make([]*message.Event, 100)
	for i := range batch {
		batch[i] = f.newEvent(0, fmt.Sprintf(`{"merchant":"m%d","sku":"cup","stock":3}`, i*97))
	}
	b.ReportAllocs()
	for b.Loop() {
		for _, event := range batch {
			change(event)
		}
		var out message.Outbox
		if err := MatchEvents(b.Context(), f.snap, store, nil, batch, &out); err != nil || len(out.Matched) != len(batch) {
			b.Fatalf("%d events matched: %v", len(out.Matched), err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(batch)), "ns/event")
}

func BenchmarkCatalogSize(b *testing.B) {
	const anyMerchant = `"conditions":[{"field":"merchant","op":"exists"}]`
	var silences []string
	for i := range 50_000 {
		silences = append(silences, fmt.Sprintf(`{"name":"s%d","source_name":"shop","conditions":[{"field":"merchant","op":"eq","value":"x%[1]d"}]}`, i))
	}
	byMerchant, byEvent := []string{}, []string{anyMerchant}
	for i := range 10_000 {
		byMerchant = append(byMerchant, fmt.Sprintf(`"event":"stock.low","conditions":[{"field":"merchant","op":"eq","value":"m%d"}]`, i))
		byEvent = append(byEvent, fmt.Sprintf(`"event":"stock%d.*"`, i))
	}
	run := func(name, silences string, rules ...string) {
		b.Run(name, func(b *testing.B) {
			runBenchmark(b, newFixtureWithSnapshot(b, compileCatalog(b, silences, rules...)), nil, func(*message.Event) {})
		})
	}
	run("one rule", "", anyMerchant)
	run("10,000 rules by merchant and 50,000 silences", strings.Join(silences, ","), byMerchant...)
	run("10,000 rules by event and 50,000 silences", strings.Join(silences, ","), byEvent...)
}

func BenchmarkDedupeWithUniqueKeys(b *testing.B) {
	f := newFixture(b, `"dedupe":{"key":"{{.ID}}","window":"30m"}`)
	runBenchmark(b, f, pipelinetest.New(b).Keys, func(event *message.Event) { event.ID = message.NewEventID(event.Time) })
}
