package message

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var noon = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

func TestMergeIsCommutativeAndIdempotent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var states []LogRecord
		for i := range rapid.IntRange(1, 8).Draw(t, "states") {
			at := noon.Add(time.Duration(i) * time.Second)
			states = append(states, LogRecord{
				Status: rapid.SampledFrom(Statuses).Draw(t, "status"), ResendCount: rapid.IntRange(0, 1).Draw(t, "resends"),
				Version: rapid.IntRange(0, 3).Draw(t, "version"), UpdatedAt: at, Attempts: []Attempt{{At: at}},
			})
		}
		mergeStates := func(states []LogRecord) LogRecord {
			record := states[0]
			for _, state := range states {
				record.Merge(&state)
			}
			return record
		}
		expected, got := mergeStates(states), mergeStates(rapid.Permutation(slices.Concat(states, states)).Draw(t, "arrival"))
		if !reflect.DeepEqual(got, expected) || len(got.Attempts) != len(states) {
			t.Fatalf("got %+v, expected %+v", got, expected)
		}
	})
}

func TestMergePrefersSuccessUntilResend(t *testing.T) {
	pending := LogRecord{Status: Pending}
	record, sent := pending.Next(Ignored, "", noon.Add(time.Hour)), pending.Next(Success, "", noon)
	if !record.Merge(&sent) || record.Status != Success {
		t.Errorf("a record that was sent while it was being ignored is %s", record.Status)
	}
	if resent := record.Resent(noon); !record.Merge(&resent) || record.Status != Pending || record.Merge(&sent) {
		t.Errorf("a resent record is %s", record.Status)
	}
}

func TestIDsSortByTimeAndHaveEventIDAsPrefix(t *testing.T) {
	event := NewEventID(noon)
	recordID := RecordID(PartID(event, 7), 1, 2, "a@example.com")
	if ids := []string{FirstIDAt(noon), event, recordID, FirstIDAt(noon.Add(time.Millisecond))}; !slices.IsSorted(ids) || RootID(recordID) != event {
		t.Errorf("ids = %v", ids)
	}
	if RecordID(event, 1, 12, "") == RecordID(event, 11, 2, "") || Hash("a", "bc") == Hash("ab", "c") {
		t.Error("different parts give the same ID")
	}
}

func TestAddKeepsOutcomeWithHighestPrecedence(t *testing.T) {
	var result IngestResult
	result.Add(IngestResult{Outcome: Suppressed, Reason: ReasonCondition})
	result.Add(IngestResult{Outcome: Suppressed, Reason: ReasonCap})
	result.Add(IngestResult{Outcome: Suppressed, Reason: ReasonCondition})
	if result.Reason != ReasonCap {
		t.Errorf("reason = %q", result.Reason)
	}
	result.Add(IngestResult{Outcome: Accepted, Channels: []string{"ops"}})
	result.Add(IngestResult{Outcome: RenderFailed, Errors: []string{"broken"}})
	result.Add(IngestResult{Outcome: Accepted, Channels: []string{"ops"}})
	if expected := (IngestResult{Outcome: Accepted, Channels: []string{"ops"}, Errors: []string{"broken"}}); !reflect.DeepEqual(result, expected) {
		t.Errorf("result = %+v", result)
	}
}
