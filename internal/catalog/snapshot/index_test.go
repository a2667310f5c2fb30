package snapshot_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/catalog/snapshot/snapshottest"
	"github.com/tidings/tidings/internal/expr/condition"
	"github.com/tidings/tidings/internal/expr/fields"
)

// TestIndexesMatchLinearScan applies random catalog changes, and after each one
// compares the index results with a linear scan of every rule and silence.
func TestIndexesMatchLinearScan(t *testing.T) {
	names := rapid.StringMatching(`[ab*]{1,4}`)
	values := rapid.SampledFrom([]any{"1", json.Number("1.0"), json.Number("2"), "x", "", true, "true"})
	tests := rapid.Custom(func(t *rapid.T) catalog.Condition {
		c := catalog.Condition{Field: rapid.SampledFrom([]string{"p", "p", "q", "q", "p.*"}).Draw(t, "field"), Value: values.Draw(t, "value")}
		if c.Op = rapid.SampledFrom([]string{"eq", "in", "ne"}).Draw(t, "op"); c.Op == "in" {
			c.Value = rapid.SliceOfN(values, 1, 3).Draw(t, "values")
		}
		return c
	})
	groups := rapid.Map(rapid.SliceOfN(tests, 1, 2), func(members []catalog.Condition) catalog.Condition { return catalog.Condition{Any: members} })
	conditions := rapid.SliceOfN(rapid.OneOf(tests, tests, groups), 0, 3)
	fieldValues := rapid.OneOf(values, values, rapid.SliceOfN(values, 0, 2).AsAny())
	empty := snapshot.New(snapshottest.Env())

	rapid.Check(t, func(rt *rapid.T) {
		snap, model := empty, map[int64]*catalog.Silence{}
		rt.Repeat(map[string]func(*rapid.T){
			"put": func(rt *rapid.T) {
				id := rapid.Int64Range(1, 40).Draw(rt, "id")
				s := &catalog.Silence{
					ID: id, Name: fmt.Sprint(id), Event: names.Draw(rt, "pattern"), Conditions: conditions.Draw(rt, "conditions"),
					SourceName: rapid.SampledFrom([]string{"s", "s", "other", ""}).Draw(rt, "source"),
				}
				rule := &catalog.Rule{Header: s.Header, Enabled: s.SourceName != "", SourceName: s.SourceName, Event: s.Event, Conditions: s.Conditions}
				if !rule.Enabled {
					rule.SourceName = "s"
				}
				snap, model[id] = mustApply(t, snap, []catalog.Object{s, rule}), s
			},
			"remove": func(rt *rapid.T) {
				id := rapid.Int64Range(1, 40).Draw(rt, "id")
				snap = mustApply(t, snap, nil, catalog.Key{Kind: catalog.Silences, ID: id}, catalog.Key{Kind: catalog.Rules, ID: id})
				delete(model, id)
			},
			"": func(rt *rapid.T) {
				body, _ := json.Marshal(rapid.MapOf(rapid.SampledFrom([]string{"p", "q"}), fieldValues).Draw(rt, "fields"))
				set := fields.NewSet(snapshottest.Event("s", names.Draw(rt, "event"), string(body), time.Now()))

				var expectedSilences, expectedRules, gotSilences, gotRules []int64
				expectedCount := 0
				for _, id := range slices.Sorted(maps.Keys(model)) {
					s := model[id]
					if s.SourceName == "other" || !regexp.MustCompile("^"+strings.ReplaceAll(s.Event, "*", ".*")+"$").MatchString(set.Event().Name) {
						continue
					}
					list, _ := condition.Compile(s.Conditions, nil)
					if list.Matches(set) {
						expectedSilences = append(expectedSilences, id)
					}
					if s.SourceName == "s" {
						if expectedCount++; list.Matches(set) {
							expectedRules = append(expectedRules, id)
						}
					}
				}
				for _, s := range snap.Silences(set, time.Now()) {
					gotSilences = append(gotSilences, s.ID)
				}
				candidates, count := snap.Candidates(set, 0)
				for _, rule := range candidates {
					if rule.Conditions.Matches(set) {
						gotRules = append(gotRules, rule.ID)
					}
				}
				all, _ := snap.Candidates(set, count)
				if !slices.Equal(gotSilences, expectedSilences) || !slices.Equal(gotRules, expectedRules) || count != expectedCount || len(all) != count {
					rt.Fatalf("silences %v, expected %v; rules %v, expected %v; counted %d and listed %d, expected %d",
						gotSilences, expectedSilences, gotRules, expectedRules, count, len(all), expectedCount)
				}
			},
		})
	})
}

func TestSilenceAppliesOnlyToItsTimeRangeAndChannels(t *testing.T) {
	snap := snapshottest.New(t, snapshottest.Env(), `{"silences":[{"name":"move","comment":"new rack","channels":["sms"],
		"from":"2026-03-01T10:00:00Z","until":"2026-03-01T11:00:00Z"}]}`)
	from := time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)
	set := fields.NewSet(snapshottest.Event("any", "thing", "", from))
	for offset, expected := range map[time.Duration]bool{-1: false, 0: true, time.Hour - 1: true, time.Hour: false} {
		if got := snap.Silenced(set, "sms", from.Add(offset)) != nil; got != expected {
			t.Errorf("%v after its start: silenced is %v", offset, got)
		}
	}
	if snap.Silenced(set, "mail", from) != nil {
		t.Error("another channel is silenced")
	}
	if got, expected := snap.Silenced(set, "sms", from).Reason(), `silenced by "move" until 2026-03-01T11:00:00Z: new rack`; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func newMerchantSilences(count int) []catalog.Object {
	objects := make([]catalog.Object, count)
	for i := range objects {
		objects[i] = &catalog.Silence{
			ID: int64(i + 1), Name: "merchant-" + strconv.Itoa(i), SourceName: "shop",
			Conditions: []catalog.Condition{{Field: "merchant", Op: "eq", Value: "m" + strconv.Itoa(i)}},
		}
	}
	return objects
}

func BenchmarkSaveOneSilence(b *testing.B) {
	for _, count := range []int{10, 50_000} {
		b.Run(fmt.Sprint("among ", count), func(b *testing.B) {
			objects := newMerchantSilences(count)
			snap := mustApply(b, snapshot.New(snapshottest.Env()), objects)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				snap = mustApply(b, snap, objects[i%count:][:1])
			}
		})
	}
}

func BenchmarkLoadSilences(b *testing.B) {
	for _, count := range []int{5_000, 50_000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			objects, empty := newMerchantSilences(count), snapshot.New(snapshottest.Env())
			b.ReportAllocs()
			for b.Loop() {
				mustApply(b, empty, objects)
			}
		})
	}
}
