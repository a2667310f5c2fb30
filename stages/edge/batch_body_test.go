package edge

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
)

var (
	jsonSource = &snapshot.Source{Source: &catalog.Source{ParseMode: catalog.ParseJSON}}
	textSource = &snapshot.Source{Source: &catalog.Source{ParseMode: catalog.ParseText}}
)

func listBodies(items []batchItem) (bodies []string) {
	for _, item := range items {
		bodies = append(bodies, string(item.body))
	}
	return bodies
}

func TestParseBatchSplitsEachFormat(t *testing.T) {
	const a, b = `{"a":1}`, `{"b":"上 誠"}` // 上 has a newline byte in UTF-16, and 誠 a backslash byte in GBK
	const indented = "{\n  \"a\": 1\n}"
	utf16 := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + "\r\n" + b + "\r\n"))
	gbk := must(simplifiedchinese.GBK.NewEncoder().String("[" + a + "," + b + "]"))
	for _, c := range []struct {
		name              string
		source            *snapshot.Source
		contentType, body string
		expected          []string
	}{
		{"empty array", jsonSource, "", " [ ]\n", nil},
		{"indented array", jsonSource, "", "\uFEFF[\r\n  " + a + " ,\r\n  " + b + "\r\n]\r\n", []string{a, b}},
		{"indented array declared as NDJSON", jsonSource, ndjsonMediaType, "[\n" + a + "\n]", []string{a}},
		{"scalars and bad elements", jsonSource, "", "[null,\"x\",{\"a\":1,\"a\":\"\xff\"}]", []string{"null", `"x"`, "{\"a\":1,\"a\":\"\xff\"}"}},
		{"NDJSON", jsonSource, "application/json", "\uFEFF\r\n" + a + "\r\n \r\n" + b + "\r\n", []string{a, b}},
		{"malformed line", jsonSource, "", a + "\r\n{\"c\":\r\n" + b, []string{a, `{"c":`, b}},
		{"malformed first line", jsonSource, "", "{\n" + a, []string{"{", a}},
		{"concatenated files", jsonSource, "", "\uFEFF" + a + "\n\uFEFF" + b, []string{a, b}},
		{"newlines removed", jsonSource, "", a + b, []string{a, b}},
		{"jq output", jsonSource, "", indented + "\n" + indented + "\n", []string{indented, indented}},
		{"lines that are arrays", jsonSource, "", "[1,2]\n[3]\n", []string{"[1,2]", "[3]"}},
		{"one line that is an array", jsonSource, ndjsonMediaType, "[1,2]\n", []string{"[1,2]"}},
		{"UTF-16", jsonSource, "", utf16, []string{a, b}},
		{"GBK", jsonSource, "application/json; charset=gbk", gbk, []string{a, b}},
		{"strings", textSource, "", `["a\nb",` + a + `]`, []string{"a\nb", a}},
		{"log lines", textSource, "", "[ERROR] disk\r\n  \"GET /\" 200\n\"quoted\"", []string{"[ERROR] disk", `  "GET /" 200`, "quoted"}},
	} {
		items, err := parseBatch([]byte(c.body), c.contentType, c.source)
		if got := listBodies(items); err != nil || !slices.Equal(got, c.expected) {
			t.Errorf("%s: got %q, %v; expected %q", c.name, got, err, c.expected)
		}
	}
}

func TestParseBatchRejectsWholeBody(t *testing.T) {
	for _, c := range []struct {
		body    string
		status  int
		message string
	}{
		{"\r\n", 400, "the body is empty"},
		{"// orders\n[\n  {\"a\":1},\n  {\"a\":2}\n]", 400, "unexpected text before the array"},
		{"[\n  {\"a\":1}\n  {\"a\":2}\n]", 400, "at line 3, column 3"},
		{"[\n  {\"a\":1},\n]", 400, "at line 2, column 10"},
		{`[{"a":1},{"a"`, 400, "unexpected EOF"},
		{`[{"a":1}`, 400, "unexpected EOF"},
		{`[{"a":1}] x`, 400, "unexpected text after the array at line 1, column 11"},
		{"{\n  \"a\": 1\n}\n{\n  \"a\": oops\n}", 400, "at line 5, column 8"},
		{"[" + strings.Repeat("1,", maxBatchItems) + "1]", 413, "10000 items"},
		{strings.Repeat("{}\n", maxBatchItems+1), 413, "10000 items"},
		{strings.Repeat("x\n", maxBatchItems+1), 413, "10000 items"},
	} {
		_, err := parseBatch([]byte(c.body), "", jsonSource)
		if err == nil || err.Status != c.status || !strings.Contains(err.Message, c.message) {
			t.Errorf("%.40q: got %v, expected %d with %q", c.body, err, c.status, c.message)
		}
	}
}

func TestParseBatchRejectsOnlyItemWithInvalidEncoding(t *testing.T) {
	items, err := parseBatch([]byte("ok\n\xff\xff\nok"), "text/plain; charset=gbk", textSource)
	if err != nil || len(items) != 3 || items[0].err != nil || items[1].err == nil || items[2].err != nil {
		t.Errorf("got %+v, %v", items, err)
	}
}

func TestParseBatchReturnsEncodedItems(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var expected []string
		for _, object := range rapid.SliceOfN(rapid.MapOf(rapid.String(), rapid.String()), 1, 5).Draw(t, "objects") {
			expected = append(expected, string(must(json.Marshal(object))))
		}
		space := rapid.SampledFrom([]string{"", " ", "\n", "\r\n", "\n\t\n"}).Draw(t, "whitespace")
		for _, body := range []string{strings.Join(expected, space), "[" + space + strings.Join(expected, ","+space) + "]"} {
			items, err := parseBatch([]byte(space+body+space), "", jsonSource)
			if got := listBodies(items); err != nil || !slices.Equal(got, expected) {
				t.Fatalf("%q: got %q, %v", body, got, err)
			}
		}
	})
}

func FuzzSplitBatch(f *testing.F) {
	for _, seed := range []string{`[{"a":1}, "b"]`, "{}\n{\n", "{\n \"a\":1}{}", "[x] y\r\n", "[1,]", "[}"} {
		f.Add([]byte(seed), false, false)
	}
	f.Fuzz(func(t *testing.T, text []byte, declaredNDJSON, acceptsText bool) {
		bodies, err := splitBatch(text, declaredNDJSON, acceptsText)
		if err != nil {
			return
		}
		for _, body := range bodies {
			var found bool
			if _, text, found = bytes.Cut(text, body); !found || len(body) == 0 {
				t.Fatalf("item %q is empty, or does not follow the previous item in the text", body)
			}
			parseItem(body, acceptsText)
		}
	})
}
