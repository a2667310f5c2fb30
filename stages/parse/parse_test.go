package parse_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
	"github.com/tidings/tidings/stages/parse"
)

const (
	urlencoded = "application/x-www-form-urlencoded"
	eventID    = "01JGZ4AAAAAAAAAAAAAAAAAAAA"
)

var utc = time.UTC

func newSnapshot(t testing.TB, source catalog.Source) *snapshot.Snapshot {
	t.Helper()
	source.Header, source.Status = catalog.Header{ID: 1, Name: "shop"}, catalog.Enabled
	snap, err := snapshot.New(snapshot.Env{Zone: utc}).With(1, []catalog.Object{&source}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return snap
}

func runParse(t testing.TB, source catalog.Source, event message.Event) *message.Outbox {
	t.Helper()
	event.ID, event.Source, event.ReplyTo = eventID, "shop", "caller"
	out := new(message.Outbox)
	parse.ParseEvent(newSnapshot(t, source), &event, out)
	return out
}

func parseSingleEvent(t testing.TB, source catalog.Source, event message.Event) *message.Event {
	t.Helper()
	out := runParse(t, source, event)
	if len(out.Parsed) != 1 {
		t.Fatalf("%d events; error: %s", len(out.Parsed), getParseError(out))
	}
	return out.Parsed[0]
}

func getParseError(out *message.Outbox) string {
	if results := out.Replies["caller"]; len(results) == 1 && results[0].Outcome == message.ParseFailed {
		return results[0].Errors[0]
	}
	return ""
}

func assertEvent(t testing.TB, event *message.Event, name, data string) {
	t.Helper()
	if event.Name != name || string(event.Fields()) != data {
		t.Errorf("got %q with %s, expected %q with %s", event.Name, event.Fields(), name, data)
	}
}

func newRawEvent(contentType, body string) message.Event {
	return message.Event{ContentType: contentType, Payload: []byte(body)}
}

func TestParseEventExtractsNameAndFields(t *testing.T) {
	const envelope = `{"event":"trade.open","data":{"n":1}}`
	regex := catalog.Source{ParseMode: catalog.ParseRegex, ParsePattern: `(?P<event>\w+) on (?P<host>.+?)(?: \((?P<why>.*)\))?$`}
	for name, c := range map[string]struct {
		source     catalog.Source
		event      message.Event
		name, data string
	}{
		"envelope":                       {event: newRawEvent("application/json", envelope), name: "trade.open", data: `{"n":1}`},
		"BOM and whitespace":             {event: newRawEvent(urlencoded, "\uFEFF\r\n {\"data\" : {\"n\":1},\r\n\"event\":\"a\"}\r\n"), name: "a", data: `{"n":1}`},
		"repeated keys":                  {event: newRawEvent("", `{"event":"a","data":{},"event":"b","data":{"n":2}}`), name: "b", data: `{"n":2}`},
		"data is not an object":          {event: newRawEvent("", `{"event":"a","data":[1]}`), name: "a", data: `{"event":"a","data":[1]}`},
		"no event":                       {event: newRawEvent("", `{"data":{"n":1}}`), name: "default", data: `{"data":{"n":1}}`},
		"event is an object":             {event: newRawEvent("", `{"event":{"n":1}}`), name: "default", data: `{"event":{"n":1}}`},
		"default_event":                  {source: catalog.Source{DefaultEvent: "tick"}, event: newRawEvent("", `[1]`), name: "tick", data: `[1]`},
		"query parameter overrides body": {event: message.Event{Name: "q", Payload: []byte(envelope)}, name: "q", data: `{"n":1}`},
		"a stream's subject":             {event: message.Event{DefaultName: "orders.new", Payload: []byte(`{}`)}, name: "orders.new", data: `{}`},
		"event_path":                     {source: catalog.Source{EventPath: "data.n"}, event: newRawEvent("", envelope), name: "1", data: envelope},
		"event_header": {
			source: catalog.Source{EventHeader: "X-Kind"}, name: "h", data: envelope,
			event: message.Event{Payload: []byte(envelope), Headers: map[string]string{"x-kind": "h"}},
		},
		"form":        {event: newRawEvent(urlencoded, "event=a&tag=x&tag=y&msg=a+b;%E5%BA%93\n"), name: "a", data: `{"event":"a","msg":"a b;库","tag":["x","y"]}`},
		"form in GBK": {event: newRawEvent(urlencoded+"; charset=GBK", "m=%BF%E2&n=\xB4\xE6"), name: "default", data: `{"m":"库","n":"存"}`},
		"multipart": {name: "a", data: `{"event":"a","shot":"s.png"}`, event: newRawEvent("Multipart/Form-Data; boundary=B",
			"--B\r\nContent-Disposition: form-data; name=event\r\n\r\na\r\n--B\r\nContent-Disposition: form-data; name=shot; filename=s.png\r\n\r\n\x89\xFF\r\n--B--\r\n")},
		"JSON in GBK":         {event: newRawEvent("application/json; charset=gb2312", "{\"event\":\"a\",\"data\":{\"m\":\"\xBF\xE2\"}}"), name: "a", data: `{"m":"库"}`},
		"UTF-16 with BOM":     {event: newRawEvent("", "\xFF\xFE[\x001\x00]\x00"), name: "default", data: `[1]`},
		"a name and no body":  {event: message.Event{Name: "backup.done"}, name: "backup.done"},
		"text":                {source: catalog.Source{ParseMode: catalog.ParseText}, event: newRawEvent("", envelope), name: "default"},
		"regex":               {source: regex, event: newRawEvent("", `! down on db "1" (disk)`), name: "down", data: `{"event":"down","host":"db \"1\"","why":"disk"}`},
		"regex and line ends": {source: regex, event: newRawEvent("", "up on db\r\n"), name: "up", data: `{"event":"up","host":"db"}`},
	} {
		t.Run(name, func(t *testing.T) {
			event := parseSingleEvent(t, c.source, c.event)
			assertEvent(t, event, c.name, c.data)
			if string(event.Payload) != string(c.event.Payload) {
				t.Errorf("the payload became %q", event.Payload)
			}
		})
	}
}

func TestParseEventRejectsInvalidBody(t *testing.T) {
	text, split := catalog.Source{ParseMode: catalog.ParseText}, catalog.Source{Split: "l"}
	for _, c := range []struct {
		source catalog.Source
		event  message.Event
		cause  string
	}{
		{event: newRawEvent("application/json", "{\n \"库\": 1,}"), cause: "line 2, column 9"},
		{event: newRawEvent("application/json", "{\"a\": \"b\nc\"}"), cause: "line 1, column 9"},
		{event: newRawEvent("application/json", "{\"a\": \"库"), cause: "line 1, column 8"},
		{event: newRawEvent(urlencoded, `{"a":"b=c"`), cause: "not valid JSON"},
		{event: newRawEvent(urlencoded, `'{a:b=c}'`), cause: "not valid JSON"},
		{event: newRawEvent(urlencoded, `disk full`), cause: "not valid JSON"},
		{event: newRawEvent("text/plain", `a=b`), cause: "not valid JSON"},
		{event: newRawEvent("", "{}\n\n{\"a\":}"), cause: "line 3 of the NDJSON body"},
		{catalog.Source{ParseMode: catalog.ParseRegex, ParsePattern: `(?P<event>\w+)\s+(?P<message>.+)`}, newRawEvent("", "告警　磁盘已满"), `[\s\pZ] for \s`},
		{catalog.Source{ParseMode: catalog.ParseRegex, ParsePattern: `^(?P<event>.+)$`}, newRawEvent("", "a\nb"), "split: lines"},
		{catalog.Source{ParseMode: catalog.ParseText, Split: "lines"}, newRawEvent("", strings.Repeat("a\n", 10_001)), "more than 10000 lines"},
		{event: newRawEvent(urlencoded, `a=%BF%E2`), cause: "not UTF-8"},
		{event: newRawEvent("multipart/form-data; boundary=B", "--B\r\nContent-Disposition: form-data; name=a\r\n\r\ncut"), cause: "not a valid form"},
		{event: newRawEvent("", " \r\n"), cause: "empty"},
		{event: newRawEvent("", "{\"a\":\"\xBF\xE2\"}"), cause: "not UTF-8"},
		{event: newRawEvent("", strings.Repeat("[", 1<<20)), cause: "more than 128 levels"},
		{event: newRawEvent("", `{"event":"`+strings.Repeat("库", 86)+`"}`), cause: "258 bytes"},
		{event: message.Event{Name: "\xFF"}, cause: "name is not UTF-8"},
		{text, newRawEvent("text/plain", "\xBF\xE2\xB4\xE6"), "not UTF-8"},
		{text, newRawEvent("text/plain; charset=gbk", "\xBF\xE2\xB4"), "not valid gbk"},
		{text, newRawEvent("text/plain; charset=klingon", "a"), `"klingon" is unknown`},
		{catalog.Source{ParseMode: catalog.ParseRegex, ParsePattern: `\d`}, newRawEvent("", "a"), "does not match"},
		{catalog.Source{Preset: "github"}, newRawEvent(urlencoded, "payload=%7B"), "field payload is not valid JSON"},
		{split, newRawEvent("", `{"l":[0`+strings.Repeat(",0", 10_000)+`]}`), "at most 10000"},
		{split, newRawEvent("", `{"pad":"`+strings.Repeat("x", 1<<20)+`","l":[0`+strings.Repeat(",0", 99)+`]}`), "more than 32 MiB"},
	} {
		out := runParse(t, c.source, c.event)
		if got := getParseError(out); !strings.Contains(got, c.cause) || len(out.Parsed) > 0 {
			t.Errorf("%.40q: error %q, expected it to contain %q", c.event.Payload, got, c.cause)
			continue
		}
		stored, record := out.Journal[0].Event, out.Journal[1].Record
		if string(stored.Payload) != string(c.event.Payload) || record.Status != message.Invalid || len(record.Event) > 255 || !utf8.ValidString(record.Event) {
			t.Errorf("%.40q: journaled with record %+v", c.event.Payload, record)
		}
	}
}

func TestParseEventHandlesBuiltinAndDeletedSources(t *testing.T) {
	snap, out := newSnapshot(t, catalog.Source{}), new(message.Outbox)
	parse.ParseEvent(snap, &message.Event{Source: message.BuiltinSource, Payload: []byte(`{"event":"delivery.failed","data":{"id":"r"}}`)}, out)
	assertEvent(t, out.Parsed[0], "delivery.failed", `{"id":"r"}`)

	parse.ParseEvent(snap, &message.Event{Source: "gone", ReplyTo: "caller", Payload: []byte(`{}`)}, out)
	if got := getParseError(out); !strings.Contains(got, "gone was deleted") {
		t.Errorf("error = %q", got)
	}
}

func TestParseEventSplitsList(t *testing.T) {
	group := newRawEvent("", `{"status":"firing","team":"db","alerts":[{"status":"firing","n":1.0},{"status":"resolved","team":null}]}`)
	group.IdempotencyKey = "k"
	out := runParse(t, catalog.Source{Preset: "alertmanager", Split: "alerts"}, group)
	if len(out.Parsed) != 2 || len(out.Journal) != 1 || out.Journal[0].Event.ID != eventID || len(out.Replies) > 0 {
		t.Fatalf("outbox = %+v, expected two parts and the original stored", out)
	}
	assertEvent(t, out.Parsed[0], "firing", `{"team":"db","alerts":[{"status":"firing","n":1.0}],"status":"firing","n":1.0}`)
	assertEvent(t, out.Parsed[1], "resolved", `{"alerts":[{"status":"resolved","team":null}],"status":"resolved","team":null}`)
	if part := out.Parsed[1]; part.ID != message.PartID(eventID, 1) || part.Parts != 2 || part.IdempotencyKey != "k#1" || part.ReplyTo != "caller" {
		t.Errorf("part = %+v", part)
	}

	for _, c := range []struct{ path, body, name, last string }{
		{"l", `{"event":"e","data":{"l":[1,2],"a":0}}`, "e", `{"l":[2],"a":0}`},
		{"a.0.b.c", `{"a":[{"b.c":[{"n":1},{"n":2}]},5]}`, "default", `{"a":[{"b.c":[{"n":2}]},5],"n":2}`},
		{"Data", `[{"n":1},{"n":2,"event":"own"}]`, "own", `{"n":2,"event":"own"}`},
		{"Data.l", `{"l":[1,2]}`, "default", `{"l":[2]}`},
		{"l", `{"l":[]}`, "default", `{"l":[]}`},
		{"l", `{"l":"x"}`, "default", `{"l":"x"}`},
		{"l", `{}`, "default", `{}`},
	} {
		parts := runParse(t, catalog.Source{Split: c.path}, newRawEvent("", c.body)).Parsed
		assertEvent(t, parts[len(parts)-1], c.name, c.last)
	}
}

func TestSplitUnwrapsEnvelopeElements(t *testing.T) {
	const element = `{"event":"e","data":{"stock":3}}`
	const unwrapped = `"event":"e","data":{"stock":3},"stock":3}`
	for _, c := range []struct {
		source                           catalog.Source
		explicitName, body, name, fields string
	}{
		{catalog.Source{Split: "Data"}, "", `[` + element + `]`, "e", `{` + unwrapped},
		{catalog.Source{Split: "Data"}, "chosen", `[` + element + `]`, "chosen", `{` + unwrapped},
		{catalog.Source{Split: "items"}, "", `{"shop":1,"stock":9,"items":[` + element + `]}`, "e", `{"shop":1,"items":[` + element + `],` + unwrapped},
		{catalog.Source{Split: "items"}, "", `{"event":"batch","data":{"items":[` + element + `]}}`, "e", `{"items":[` + element + `],` + unwrapped},
		{catalog.Source{Split: "items"}, "", `{"items":[{"event":"e","data":{"items":[1,2]}}]}`, "e", `{"event":"e","data":{"items":[1,2]},"items":[1,2]}`},
		{catalog.Source{Split: "Data"}, "", `[{"data":{"stock":3}}]`, "default", `{"data":{"stock":3}}`},
		{catalog.Source{Split: "Data", EventPath: "event"}, "", `[` + element + `]`, "e", element},
	} {
		part := parseSingleEvent(t, c.source, message.Event{Name: c.explicitName, Payload: []byte(c.body)})
		assertEvent(t, part, c.name, c.fields)
		replay := message.Event{Name: part.Name, Payload: part.Payload, ReplayOf: part.ID}
		assertEvent(t, parseSingleEvent(t, c.source, replay), c.name, c.fields)
	}
}

func TestEveryValidJSONIsAccepted(t *testing.T) {
	files, _ := filepath.Glob(payloadDirectory + "/json-y/*.json")
	if len(files) == 0 {
		t.Skip("no sample payloads")
	}
	for _, file := range files {
		body, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		assertEvent(t, parseSingleEvent(t, catalog.Source{}, newRawEvent("", string(body))), "default", string(body))
		data := `{"v":` + string(body) + `}`
		wrapped := parseSingleEvent(t, catalog.Source{}, newRawEvent("", `{"event":"t","data":`+data+`}`))
		assertEvent(t, wrapped, "t", data)
		if encoded := fields.AppendJSON(nil, fields.NewSet(wrapped).Data()); !json.Valid(encoded) {
			t.Errorf("%s reads as %s", file, encoded)
		}
	}
}

func TestRunPublishesParsedEvents(t *testing.T) {
	b := pipelinetest.New(t)
	b.Put(&catalog.Source{ID: 1, Name: "shop", Status: catalog.Enabled})
	b.Start(parse.Stage{Runner: b.Runner, Input: b.Raw}.Run)
	b.Store(&message.Outbox{Raw: []*message.Event{{ID: eventID, Source: "shop", Payload: []byte(`{"event":"a","data":{"n":1}}`)}}})
	assertEvent(t, b.Read(b.Parsed).Next(), "a", `{"n":1}`)
}

// Any body is either rejected or yields events whose fields are valid JSON in UTF-8.
func FuzzEvent(f *testing.F) {
	f.Add("", []byte(` {"event":"a","data":{"l":[{"a":1},2]}}`))
	f.Add(urlencoded+"; charset=gbk", []byte("l=%BF%E2&l=2&payload=%7B%7D"))
	f.Add("multipart/form-data; boundary=B", []byte("--B\r\nContent-Disposition: form-data; name=a\r\n\r\nb\r\n--B--\r\n"))
	f.Add("", []byte(`{"Message":"{\"a\":1}"}`+"\n{}"))
	f.Add(message.QueryContentType, []byte("m=R&D 95% a+b"))
	f.Add("", []byte(`[{"labels":{},"endsAt":"2026/3/4"}]`))
	snaps := []*snapshot.Snapshot{
		newSnapshot(f, catalog.Source{Split: "l"}),
		newSnapshot(f, catalog.Source{Preset: "github"}),
		newSnapshot(f, catalog.Source{Preset: "aws-sns", Split: "lines"}),
		newSnapshot(f, catalog.Source{Preset: "alertmanager", Split: "alerts"}),
		newSnapshot(f, catalog.Source{ParseMode: catalog.ParseText, Split: "lines"}),
		newSnapshot(f, catalog.Source{Preset: "cloudevents"}),
		newSnapshot(f, catalog.Source{ParseMode: catalog.ParseRegex, ParsePattern: `(?P<event>.)(?P<rest>.*)`}),
	}
	f.Fuzz(func(t *testing.T, contentType string, body []byte) {
		for _, snap := range snaps {
			out := new(message.Outbox)
			parse.ParseEvent(snap, &message.Event{Source: "shop", ReplyTo: "caller", ContentType: contentType, Payload: body}, out)
			if (getParseError(out) == "") == (len(out.Parsed) == 0) {
				t.Fatalf("%d events and the error %q", len(out.Parsed), getParseError(out))
			}
			for _, event := range out.Parsed {
				if data := event.Fields(); event.Name == "" || len(data) > 0 && (!json.Valid(data) || !utf8.Valid(data)) {
					t.Fatalf("event %q with the fields %q", event.Name, data)
				}
			}
		}
	})
}

func BenchmarkParseEvent(b *testing.B) {
	small := []byte(`{"event":"order.paid","data":{"id":"A-1001","amount":25.5,"note":"` + strings.Repeat("x", 130) + `"}}`)
	for _, c := range []struct {
		name   string
		source catalog.Source
		body   []byte
	}{
		{"json", catalog.Source{}, small},
		{"text", catalog.Source{ParseMode: catalog.ParseText}, small},
		{"regex", catalog.Source{ParseMode: catalog.ParseRegex, ParsePattern: `"id":"(?P<id>[^"]+)"`}, small},
		{"1000 alerts", catalog.Source{Preset: "alertmanager"}, buildAlertGroup(1000, 850)},
		{"1000 alerts split", catalog.Source{Preset: "alertmanager", Split: "alerts"}, buildAlertGroup(1000, 850)},
	} {
		b.Run(c.name, func(b *testing.B) {
			snap, event := newSnapshot(b, c.source), &message.Event{Source: "shop", ContentType: "application/json", Payload: c.body}
			b.ReportAllocs()
			for b.Loop() {
				parse.ParseEvent(snap, event, new(message.Outbox))
			}
		})
	}
}
