package tui

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/termenv"
	"pgregory.net/rapid"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/tui/cache"
	"github.com/tidings/tidings/tui/screen"
)

var update = flag.Bool("update", false, "rewrite the snapshots in testdata")

// checkFrame describes how output differs from width x height cells without control characters, or returns "".
func checkFrame(output string, width, height int) string {
	lines := strings.Split(output, "\n")
	if len(lines) != height && height > 0 {
		return fmt.Sprintf("the screen has %d lines, not %d", len(lines), height)
	}
	for i, line := range lines {
		if ansi.StringWidth(line) != width || strings.ContainsFunc(line, unicode.IsControl) {
			return fmt.Sprintf("line %d is not %d cells without control characters: %q", i+1, width, line)
		}
	}
	return ""
}

// newEmptyModel returns a model with empty, loaded caches. Its commands are never run.
func newEmptyModel(width, height int) *model {
	m := newModel(context.Background(), api.NewClient("http://127.0.0.1:8080", ""), api.Identity{Name: "admin_key", Role: api.Admin, Version: "1.0.0"})
	m.width, m.height, m.feed.Loaded = width, height, true
	for _, collection := range m.catalog.Collections {
		collection.Loaded = true
	}
	m.stats.Record(api.Stats{Stages: []api.StageStats{{Name: "edge"}, {Name: "parse"}, {Name: "match"}, {Name: "render"}, {Name: "send"}, {Name: "record"}}})
	return m
}

// newPopulatedModel returns a model with data on every tab, including wide characters and escape sequences.
func newPopulatedModel(t testing.TB, width int) *model {
	m := newEmptyModel(width, 24)
	m.catalog.ChannelTypes = []api.ChannelType{{Type: "wecom", Label: "WeCom robot", RateLimit: "20/1m"}}
	for kind, fields := range map[catalog.Kind]string{
		catalog.Sources:   `{"name":"商城"}`,
		catalog.Templates: `{"name":"库存","content":"库存不足：{{.sku}} 🍵\n\u001b[2J"}`,
		catalog.Channels:  `{"name":"运营群","type":"wecom","config":{"webhook_url":"********"}}`,
		catalog.Rules: `{"name":"low-stock","source_name":"商城","event":"stock.*","template_name":"库存","channels":["运营群"],
			"conditions":[{"field":"stock","op":"lt","value_field":"threshold"}],"dedupe":{"key":"{{.sku}}","window":"30m"}}`,
		catalog.Silences: `{"name":"opt-out","comment":"商家要求\u001b]0;title\u0007","conditions":[{"field":"merchant","op":"eq","value":7}]}`,
	} {
		obj, err := catalog.Decode(kind, []byte(fields))
		if err != nil {
			t.Fatal(err)
		}
		obj.Head().ID = 1
		m.catalog.Collections[kind].Put(obj)
	}
	stats := m.stats.Latest
	stats.Stages[0].Rate, stats.Stages[4].Backlog = 12_345, 3
	stats.Channels = []api.ChannelStats{{ID: 1, Name: "运营群", Type: "wecom", Health: api.Throttled, Backlog: 3, Successes: 20, RateLimit: "20/1m", QuotaLeft: new(0)}}
	m.stats.Record(stats)
	record := func(id string, status message.Status, title, reason string) *api.LogRecord {
		at := time.Date(2020, time.March, 1, 12, 0, 0, 0, time.Local)
		return &api.LogRecord{ID: id, EventID: id, Source: "商城", Event: "stock.low", Rule: "low-stock", ChannelID: 1, Channel: "运营群",
			Status: status, Title: title, Content: title, ErrorMsg: reason, CreatedAt: at, UpdatedAt: at}
	}
	m.feed.Apply([]*api.LogRecord{
		record("3", message.Failed, "库存不足：龙井茶 🍵 仅剩 3 件，请尽快补货，以免影响销售", "HTTP 403: \x1b[31mforbidden\x1b[2J"),
		record("2", message.Success, "Stock of 👩‍💻 keyboards is low", ""),
		record("1", message.Duplicate, "", "one per 30m"),
	})
	return m
}

func TestViewMatchesGoldenFiles(t *testing.T) {
	for name, m := range map[string]*model{"empty-80": newEmptyModel(80, 24), "full-80": newPopulatedModel(t, 80), "full-100": newPopulatedModel(t, 100)} {
		var actual strings.Builder
		for _, input := range []any{"1", "2", "3", "4", "5", "6", "7", "8", "3n"} {
			m.Update(toMsg(input))
			for line := range strings.SplitSeq(m.View(), "\n") {
				actual.WriteString(strings.TrimRight(line, " ") + "\n")
			}
		}
		path := filepath.Join("testdata", name+".txt")
		if *update {
			if err := os.WriteFile(path, []byte(actual.String()), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if expected, _ := os.ReadFile(path); actual.String() != string(expected) {
			t.Errorf("the screens differ from %s; if the change is intended, run with -update:\n%s", path, actual.String())
		}
	}
}

func TestViewFillsTerminalForAnyKeysAndSize(t *testing.T) {
	inputs := []any{enter, esc, tabKey, space, up, down, save, clearLine, tea.KeyShiftTab, tea.KeyLeft, tea.KeyRight, tea.KeyBackspace, tea.KeyCtrlX, tea.KeyPgDown, "磁"}
	for _, key := range "12345678:/?acefFgGijKmnoprRstxyz" {
		inputs = append(inputs, string(key))
	}
	rapid.Check(t, func(rt *rapid.T) {
		m := newPopulatedModel(t, 80)
		m.Update(toMsg(fmt.Sprint(rapid.IntRange(1, 8).Draw(rt, "tab"))))
		for _, input := range rapid.SliceOfN(rapid.SampledFrom(inputs), 25, 25).Draw(rt, "keys") {
			m.Update(toMsg(input))
			m.Update(tea.WindowSizeMsg{Width: minWidth - 2 + rapid.IntRange(0, 200).Draw(rt, "wider"), Height: minHeight - 1 + rapid.IntRange(0, 30).Draw(rt, "taller")})
			if output := m.View(); checkFrame(output, m.width, m.height) != "" {
				rt.Fatalf("%s:\n%s", checkFrame(output, m.width, m.height), output)
			}
		}
	})
}

func enableColor(t testing.TB) {
	lipgloss.SetColorProfile(termenv.ANSI256)
	t.Cleanup(func() { lipgloss.SetColorProfile(termenv.Ascii) })
}

func TestNoColorAndASCIIModesPreserveText(t *testing.T) {
	enableColor(t)
	m := newPopulatedModel(t, 100)
	m.Update(toMsg("2"))
	colored := m.View()
	m.noColor = true
	if plain := m.View(); !strings.Contains(colored, "8;5;") || strings.Contains(plain, "8;5;") || ansi.Strip(plain) != ansi.Strip(colored) {
		t.Errorf("with colour:\n%q\nwithout:\n%q", colored, m.View())
	}
	m.ascii = true
	if output := ansi.Strip(m.View()); strings.ContainsAny(output, "─│╭…●") || checkFrame(output, 100, 24) != "" {
		t.Errorf("in ASCII:\n%s", output)
	}
}

// newBurst returns 100 ms of live updates at 5,000 records per second: two states per record.
func newBurst(batchIndex int) (updates []*api.LogRecord) {
	for i := range 500 {
		record := api.LogRecord{ID: fmt.Sprintf("%026d", batchIndex*500+i), Source: "商城", Event: "stock.low", Channel: "ops", Status: message.Pending,
			Title: "库存不足：龙井茶 🍵", Content: strings.Repeat("text ", 40), CreatedAt: time.Now()}
		sent := record
		sent.Status, sent.Version = message.Success, 1
		updates = append(updates, &record, &sent)
	}
	return updates
}

func TestFeedCountsBurstWithBoundedRecords(t *testing.T) {
	m := newEmptyModel(80, 24)
	m.feed.Apply(newBurst(0))
	m.Update(toMsg("2j"))
	for batchIndex := 1; batchIndex <= 20; batchIndex++ {
		m.feed.Apply(newBurst(batchIndex))
	}
	if output := m.View(); !strings.Contains(output, "10,500") || !strings.Contains(output, "paused, 10,000 new") || len(m.feed.Records) != cache.MaxLiveRecords {
		t.Errorf("the feed has %d records; output:\n%s", len(m.feed.Records), output)
	}
}

// BenchmarkBurst applies one batch and renders. Ten iterations equal one second at 5,000 records per second.
func BenchmarkBurst(b *testing.B) {
	enableColor(b)
	m := newEmptyModel(160, 50)
	m.Update(toMsg("2"))
	for batchIndex := 0; b.Loop(); batchIndex++ {
		b.StopTimer()
		updates := newBurst(batchIndex)
		b.StartTimer()
		m.Update(screen.CallbackMsg(func() tea.Cmd { m.feed.Apply(updates); return nil }))
		m.View()
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc)/1e6, "heap-MB")
	runtime.KeepAlive(m)
}

// BenchmarkRules presses a key and repaints.
func BenchmarkRules(b *testing.B) {
	enableColor(b)
	for _, size := range []int{100, 10_000} {
		m := newEmptyModel(160, 50)
		for i := range size {
			m.catalog.Collections[catalog.Rules].Put(&catalog.Rule{
				ID: int64(i + 1), Name: fmt.Sprint("rule-", i), SourceName: "商城", Event: "stock.low", Enabled: true,
				Channels: []catalog.RuleChannel{{Name: "ops", Enabled: true}}, Conditions: []catalog.Condition{{Field: "merchant", Op: "eq", Value: i}},
			})
		}
		alternate := func(name string, first, second any) {
			b.Run(fmt.Sprintf("%s/%d", name, size), func(b *testing.B) {
				for b.Loop() {
					m.Update(toMsg(first))
					m.View()
					first, second = second, first
				}
			})
		}
		m.Update(toMsg("3"))
		alternate("move", "G", "g")
		m.Update(toMsg("/rule"))
		alternate("search", "-", tea.KeyBackspace)
	}
}
