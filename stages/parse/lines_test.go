package parse_test

import (
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
)

var statusLines = catalog.Source{ParseMode: catalog.ParseRegex, ParsePattern: `(?P<event>[A-Z]+) (?P<host>\S+)`, Split: "lines"}

func TestSplitLinesParsesEachLineAlone(t *testing.T) {
	out := runParse(t, statusLines, newRawEvent("", "\uFEFFOK db-1\r\n\r\nno status\r\nCRITICAL db-2\r\n"))
	if len(out.Parsed) != 2 {
		t.Fatalf("got %d events, expected 2", len(out.Parsed))
	}
	assertEvent(t, out.Parsed[0], "OK", `{"event":"OK","host":"db-1"}`)
	assertEvent(t, out.Parsed[1], "CRITICAL", `{"event":"CRITICAL","host":"db-2"}`)
	if results := out.Replies["caller"]; len(results) != 1 || results[0].Outcome != message.ParseFailed || results[0].Parts != 3 {
		t.Errorf("replies = %+v, expected one of three parts to be invalid", results)
	}
	last := out.Parsed[1]
	assertEvent(t, parseSingleEvent(t, statusLines, message.Event{Payload: last.Payload, ReplayOf: last.ID}), "CRITICAL", string(last.Fields()))

	parts := runParse(t, catalog.Source{ParseMode: catalog.ParseText, Split: "lines"}, newRawEvent("text/plain; charset=gbk", "\xBF\xE2\n\xB4\xE6")).Parsed
	if len(parts) != 2 || string(parts[1].Text()) != "存" {
		t.Errorf("parts = %+v", parts)
	}
}

func TestUnreadMatchesAreNoted(t *testing.T) {
	unsplit := statusLines
	unsplit.Split = ""
	for body, hasMore := range map[string]bool{"OK db-1\nCRITICAL db-2": true, "OK db-1 OK db-2": false, "OK db-1\nthanks\n": false} {
		record := parseSingleEvent(t, unsplit, newRawEvent("", body)).NewRecord(0, 0, "", message.Unmatched, "")
		if strings.Contains(record.Note, "split: lines") != hasMore {
			t.Errorf("%q: note = %q", body, record.Note)
		}
	}
}

func TestNDJSONIsAList(t *testing.T) {
	const body = "{\"event\":\"a\"}\r\n\r\n{\"event\":\"b\",\"data\":{\"n\":1}}\r\n"
	for _, contentType := range []string{"application/x-ndjson", urlencoded, ""} {
		assertEvent(t, parseSingleEvent(t, catalog.Source{}, newRawEvent(contentType, body)), "default", `[{"event":"a"},{"event":"b","data":{"n":1}}]`)
	}
	for _, split := range []string{"lines", "Data"} {
		parts := runParse(t, catalog.Source{Split: split}, newRawEvent("", body)).Parsed
		assertEvent(t, parts[1], "b", `{"event":"b","data":{"n":1},"n":1}`)
	}
	assertEvent(t, runParse(t, catalog.Source{Split: "lines"}, newRawEvent("", `{"lines":[1,2]}`)).Parsed[1], "default", `{"lines":[2]}`)
}

func TestCarriageReturnAloneEndsLine(t *testing.T) {
	for body, source := range map[string]catalog.Source{
		"a\rb\r":  {ParseMode: catalog.ParseText, Split: "lines"},
		"{}\r{}":  {Split: "lines"},
		"a\rb\nc": {ParseMode: catalog.ParseText, Split: "lines"},
	} {
		if parts := runParse(t, source, newRawEvent("", body)).Parsed; len(parts) != 2 {
			t.Errorf("%q became %d events, expected 2", body, len(parts))
		}
	}
}

func TestFormsAreReadAsTyped(t *testing.T) {
	for body, expected := range map[string]string{
		"message=disk 95% at /var":                   `{"message":"disk 95% at /var"}`,
		"a=95%&b=x+y%21":                             `{"a":"95%","b":"x y!"}`,
		"m=C++ is 50%de done":                        `{"m":"C++ is 50%de done"}`,
		"m=line one%0Aline two":                      `{"m":"line one\nline two"}`,
		"m=R&D is down&level=2":                      `{"level":"2","m":"R&D is down"}`,
		"m=a & b=c&first name=Jo&flag":               `{"first name":"Jo&flag","m":"a & b=c"}`,
		"m=disk%2095%%20full%":                       `{"m":"disk 95% full%"}`,
		`p={"u":"/?a=1&b=2"}`:                        `{"p":"{\"u\":\"/?a=1&b=2\"}"}`,
		"m=x&flag":                                   `{"flag":"","m":"x"}`,
		"to=+4915100000042&t=2026-03-04T10:00+08:00": `{"t":"2026-03-04T10:00+08:00","to":"+4915100000042"}`,
	} {
		assertEvent(t, parseSingleEvent(t, catalog.Source{}, newRawEvent(urlencoded, body)), "default", expected)
	}
	assertEvent(t, parseSingleEvent(t, statusLines, newRawEvent(message.QueryContentType, "message=Door%20open")), "default", `{"message":"Door open"}`)
}
