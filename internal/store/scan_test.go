package store_test

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidings/tidings/internal/expr/condition"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/store/storetest"
)

var (
	scanWords = []string{
		"disk", "DISK", "dİs\u212A", "Größe", "ΟΔΟΣ", "οδος", "Привет", "库存", "不足", "\xff", "100%",
		"https://t.example/ack/SecretTokenOfTwentyTwoCharacters now",
	}
	scanQueries    = append([]string{"SK GRÖ", "存 不", "/ack/ now", "SecretToken", "\uFFFD", "monday: disk", "absent", `"n":1`}, scanWords...)
	scanRecipients = []string{"", "jo@example.com", "Jo <jo@example.com>", "ann@example.com,jo@example.com", "ajo@example.com"}
	scanConditions = []string{"n=1", "n!=1", "n>2", "labels.host=db-1", "labels.host=~^DB", "labels.host!~1", "Source=b", "missing=1", "Body=~库存"}
)

// generateScanLog writes a log with every kind of document that a scan treats differently, and returns its records, newest first.
func generateScanLog(t *testing.T, s *store.Store) (stored []store.RecordWithEvent) {
	m := &model{Rand: rand.New(rand.NewPCG(7, 8))}
	generateText := func() string {
		return pickRandom(m, "", "", pickRandom(m, scanWords...)+" "+pickRandom(m, scanWords...))
	}
	paddings := append(make([]string, 10), strings.Repeat("x", 1500), generateRandomText(2100)) // plain, compressed and large documents
	var out message.Outbox
	for i := range 70 {
		event := newEvent(epoch.Add(time.Duration(i/3)*time.Second), i/3, "")
		event.ID, event.Source = pickRandom(m, message.PartID(event.ID, i), message.DerivedEventID(event.Time, fmt.Sprint("other", i))), pickRandom(m, "a", "a", "a", "a", "b")
		padding := pickRandom(m, paddings...)
		event.Payload = fmt.Appendf(nil, `{"n":0,"labels":{"host":"db-%d"},"pad":%q,"note":"%s","n":%d}`, m.IntN(3), padding, generateText(), m.IntN(4))
		event.FieldsAt = message.Span{End: len(event.Payload)}
		if m.IntN(10) == 0 {
			event.Payload, event.Charset, event.FieldsAt = []byte("\xbf\xe2\xb4\xe6 \xb2\xbb\xd7\xe3"), "gbk", message.Span{} // 库存 不足
		}
		storedEvent := pickRandom(m, event, event, event, event, event, nil)
		if storedEvent != nil {
			out.AppendEvent(event)
		}
		var encoder *message.BodyEncoder
		var sharedText string
		if m.IntN(5) == 0 {
			sharedText = generateText() + " We are closed for the whole of this weekend, and open again on Monday: "
			encoder = message.NewBodyEncoder(message.NewSharedBody(event, &message.Content{Text: sharedText}))
			out.Journal = append(out.Journal, &message.JournalEntry{Body: encoder.Body})
		}
		for channelID := range 1 + m.Int64N(4) {
			record := newRecord(event, channelID+1, pickRandom(m, message.Success, message.Success, message.Success, message.Success, message.Failed))
			record.Team, record.To, record.Ref = pickRandom(m, "", "ops"), pickRandom(m, scanRecipients...), pickRandom(m, "", "", "库存", "Disk")
			record.Content = message.Content{Title: generateText(), Text: sharedText + generateText() + pickRandom(m, "", "", padding)}
			stored = append(stored, store.RecordWithEvent{Record: record, Event: storedEvent})
			if encoder != nil {
				record.Content = encoder.Pack(record.Content)
			}
			out.AppendRecord(record)
		}
	}
	requireNoError(t, s.Write(t.Context(), out.Journal))
	for _, deleted := range stored[:10] {
		deleteRecord(t, s, deleted.Record.ID)
	}
	stored = stored[10:]
	slices.SortFunc(stored, func(a, b store.RecordWithEvent) int { return strings.Compare(b.Record.ID, a.Record.ID) })
	return stored
}

// generateRandomText returns a text that compresses to no less than byteCount bytes.
func generateRandomText(byteCount int) string {
	data := make([]byte, byteCount)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return hex.EncodeToString(data)
}

func drawScanFilter(t *rapid.T) (f store.Filter) {
	for !f.RequiresScan() || rapid.Bool().Draw(t, "has another field") {
		switch rapid.IntRange(0, 9).Draw(t, "field") {
		case 0, 1, 2:
			f.Text = rapid.SampledFrom(scanQueries).Draw(t, "q")
		case 3:
			spec, err := condition.ParseExpression(rapid.SampledFrom(scanConditions).Draw(t, "where"))
			requireNoError(t, err)
			compiled, err := condition.Compile([]condition.Spec{spec}, time.UTC)
			requireNoError(t, err)
			f.Where = append(f.Where, compiled...)
		case 4:
			f.To = rapid.SampledFrom(scanRecipients).Draw(t, "to")
		case 5:
			f.Team = "ops"
		case 6:
			f.Source = rapid.SampledFrom([]string{"a", "b"}).Draw(t, "source")
		case 7:
			f.Statuses = []message.Status{rapid.SampledFrom([]message.Status{message.Success, message.Failed}).Draw(t, "status")}
		case 8:
			f.Ref = "Disk"
		case 9:
			f.Since = epoch.Add(time.Duration(rapid.IntRange(0, 30).Draw(t, "since")) * time.Second)
			f.Until = f.Since.Add(20 * time.Second)
		}
	}
	return f
}

func TestScanMatchesReference(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, s *store.Store) {
		t.Parallel()
		ctx, stored := t.Context(), generateScanLog(t, s)
		rapid.Check(t, func(t *rapid.T) {
			f, exactTotalLimit := drawScanFilter(t), rapid.SampledFrom([]int{0, len(stored)}).Draw(t, "exact total limit")
			s.SetScanSizes(rapid.SampledFrom([]int{17, 60, 1000}).Draw(t, "range size"), exactTotalLimit)
			var expected, page, walked []string
			for _, candidate := range stored {
				if matchReference(f, &candidate.Record, candidate.Event) {
					expected = append(expected, candidate.Record.ID)
				}
			}
			offset, limit := rapid.IntRange(0, len(expected)+1).Draw(t, "offset"), rapid.SampledFrom([]int{1, 20, 300}).Draw(t, "limit")
			total, isLowerBound, err := s.Search(ctx, f, offset, limit, collectIDs(&page))
			requireNoError(t, err)
			if expectedPage := expected[min(offset, len(expected)):min(offset+limit, len(expected))]; !slices.Equal(page, expectedPage) {
				t.Fatalf("page = %v, expected %v", page, expectedPage)
			}
			if isLowerBound != (exactTotalLimit == 0 && len(expected) > offset+limit) ||
				isLowerBound && (total <= offset+limit || total > len(expected)) || !isLowerBound && total != len(expected) {
				t.Fatalf("total = %d and isLowerBound = %t for %d matches", total, isLowerBound, len(expected))
			}
			requireNoError(t, s.Walk(ctx, f, collectIDs(&walked)))
			if slices.Reverse(walked); !slices.Equal(walked, expected) {
				t.Fatalf("walked %v, expected %v", walked, expected)
			}
		})
	})
}

func TestScanReportsFailuresAndReleasesItsSlots(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, s *store.Store) {
		t.Parallel()
		generateScanLog(t, s)
		s.SetScanSizes(10, 0)
		f := store.Filter{Text: "disk"}
		matchCount := countRecords(t, s, f)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		err := s.Walk(ctx, f, func(*store.RecordWithEvent) error {
			cancel()
			return nil
		})
		if count := countRecords(t, s, f); !errors.Is(err, context.Canceled) || count != matchCount {
			t.Errorf("a cancelled walk returned %v, and the next search found %d of %d records", err, count, matchCount)
		}

		event := newEvent(epoch.Add(time.Hour), 0, "{}")
		event.FieldsAt.End = 1 << 20
		mustWrite(t, s, event, newRecord(event, 1, message.Success))
		where, err := condition.Compile([]condition.Spec{{Field: "n", Op: "exists"}}, time.UTC)
		requireNoError(t, err)
		if _, err := s.List(t.Context(), store.Filter{Where: where}, 0, 0, nil); err == nil || !strings.Contains(err.Error(), "out of range") {
			t.Errorf("a search of an event with invalid fields returned %v", err)
		}
		mustExec(t, s, "UPDATE log_rows SET doc = X'09'")
		if _, err := s.List(t.Context(), f, 0, 0, nil); err == nil || !strings.Contains(err.Error(), "unknown format version") {
			t.Errorf("a search of documents with an unknown version returned %v", err)
		}
	})
}
