package template_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/message"
)

var shanghai, _ = time.LoadLocation("Asia/Shanghai")

func newEvent(json string) *message.Event {
	return &message.Event{
		ID: "E1", Source: "shop", Name: "order.paid", Time: time.Date(2026, 3, 1, 18, 0, 0, 0, time.UTC),
		Payload: []byte(json), FieldsAt: message.Span{End: len(json)},
	}
}

func renderText(text, json string) (string, error) {
	line, err := template.Compile(text, shanghai)
	if err != nil {
		return "", err
	}
	return line.Render(fields.NewSet(newEvent(json)))
}

// assertRendered renders each template for one event and compares it with the expected output.
func assertRendered(t *testing.T, json string, expectedByTemplate map[string]string) {
	t.Helper()
	for text, expected := range expectedByTemplate {
		if got, err := renderText(text, json); got != expected || err != nil {
			t.Errorf("%s\n got %q, %v\nexpected %q", text, got, err, expected)
		}
	}
}

func TestNumberHelpersUseExactArithmetic(t *testing.T) {
	assertRendered(t, `{"amount":2500000,"fee":0.00004,"e":"2.5e+06","id":9007199254740993,"price":1.50,"zero":0.0,"three":"3","cpu":83.33333333333333,"nan":"NaN","huge":1e999999999}`, map[string]string{
		`{{.amount}} {{.fee}} {{.e}} {{.id}} {{.price}}`:                         "2500000 0.00004 2.5e+06 9007199254740993 1.50",
		`{{lt .three 10}} {{lt .price "10"}} {{ge .id 9007199254740994}}`:        "true true false",
		`{{eq .price 1.5}} {{eq .three 1 2 3}} {{ne .e .amount}} {{gt .huge 1}}`: "true true false true",
		`{{lt .nan 1}} {{gt .nan 1}} {{lt "a" "b"}}`:                             "false false true",
		`{{if .zero}}y{{else}}n{{end}} {{default "n/a" .zero}}`:                  "n 0.0",
		`{{printf "%.1f %d %.2f %.2f" .cpu .id .three 2.675}}`:                   "83.3 9007199254740993 3.00 2.68",
		`{{printf "%06.2f|%-4d|%x|%s|%v|%+.0f" .price 7 255 .fee .price .e}}`:    "001.50|7   |ff|0.00004|1.50|+2500000",
		`{{printf "%.1f%% Total|%3d|%s|%t" .nan .none .none true}}`:              "NaN% Total|   ||true",
		`{{add 0.1 0.2}} {{add .id 1}} {{sub 1 .fee}} {{mul .price .three 2}}`:   "0.3 9007199254740994 0.99996 9",
		`{{div 7 2}} {{div 1 3}} {{mod 7 4}} {{max 1 .three}} {{int -3.9}}`:      "3.5 0.3333333333333333 3 3 -3",
		`{{round .cpu 1}} {{.cpu | round 2}} {{round .cpu}} {{fixed 2 .three}}`:  "83.3 83.33 83 3.00",
		`{{number .e}} {{number -123456.789 2}} {{.amount | number 1}}`:          "2,500,000 -123,456.79 2,500,000.0",
		`{{percent 0.12345}} {{bytes 1536}} {{bytes 12}} {{bytes 1048575}}`:      "12.35% 1.5 KiB 12 B 1 MiB",
		`{{round .nan 1}} {{number .huge}} {{0x10}} {{1_000}}`:                   "NaN 1e999999999 16 1000",
	})
}

func TestMissingFieldsRenderAsEmpty(t *testing.T) {
	assertRendered(t, `{"host":"db-1","owner":null,"list":[1]}`, map[string]string{
		`{{.host}} {{.zone}} {{.owner}} {{.labels.team}}{{.host.a.b}}`:                 "db-1   ",
		`{{upper .x}}{{trunc 3 .x}}{{join "," .x}}{{round .x 1}}{{mul .x 2}}`:          "",
		`{{datetime .x}}{{duration .x}}{{ago .x}}{{index .x 0 "a"}}{{index .list 9}}`:  "",
		`{{len .x}} {{add .x 1}} {{range .x}}y{{else}}none{{end}} {{.x | default 5}}`:  "0 1 none 5",
		`{{eq .x ""}} {{eq .x 0}} {{ne .x "a"}} {{lt .x 1}} {{ge .x 1}} {{eq .x nil}}`: "true false true false false true",
	})
}

func TestRenderEventFieldsAndCollectionHelpers(t *testing.T) {
	assertRendered(t, `{"Source":"own","名":"\u5e93存不足","o":{"b":1,"a":[true, null],"b":2},"l":[{"n":10,"s":"x"},{"n":9,"s":"y"}],"a.b":"dots"}`, map[string]string{
		`{{.Event}} {{.Source}} {{.ID}} {{.Time}} {{.Data.Source}} {{trunc 3 .Body}}`:         `order.paid own E1 2026-03-02 02:00:00 own {"S`,
		`{{.o.b}} {{.o.a}} {{range $k, $v := .o}}{{$k}}={{$v}};{{end}} {{len .o}}`:            "2 [true,null] a=[true,null];b=2; 2",
		`{{index . "a.b"}} {{(index .l 1).s}} {{field "l.0.n" .}} {{(last .l).n}}`:            "dots y 10 9",
		`{{trunc 2 .名}} {{abbrev 3 .名}} {{len .名}} {{substr 1 3 .名}} {{trunc -1 .名}}`:         "库存 库存… 4 存不 足",
		`{{pluck "s" (sortBy "n" .l) | join "+"}} {{where "n" 9 .l}} {{add (pluck "n" .l)}}`:  `y+x [{"n":9,"s":"y"}] 19`,
		`{{pairs (omit .o "a")}} {{keys (pick .o "a")}} {{dict "k" (list 1 "v")}}`:            `b=2 ["a"] {"k":[1,"v"]}`,
		`{{uniq (splitList "," "a,b,a")}} {{reverse (until 2)}} {{slice .l 1 9 | len}}`:       `["a","b"] [1,0] 1`,
		`{{contains "存" .名}} {{has 9 (pluck "n" .l)}} {{hasKey .o "z"}} {{plural "a" "b" 1}}`: "true true false a",
		`{{regexReplaceAll "(\\d)" "a1b2" "<$1>"}} {{regexFind "\\d+" "a12"}}`:                "a<1>b<2> 12",
		`{{(fromJson "{\"a\":1}").a}} {{toPrettyJson (list 1)}} {{b64enc "é" | b64dec}}`:      "1 [\n  1\n] é",
		`{{indent 2 "a\nb"}} {{print 1 2 "x" 3}} {{quote "a\"b"}}`:                            "  a\n  b 1 2x3 \"a\\\"b\"",
	})
	assertRendered(t, `[1,"a"]`, map[string]string{`{{.}} {{index . 1}} {{range .Data}}{{.}}{{end}}{{.x}}`: `[1,"a"] a 1a`})
}

func TestTimeHelpersParseAndFormatInZone(t *testing.T) {
	assertRendered(t, `{"start":"2026-03-01T17:30:00.123456789Z","end":"0001-01-01T00:00:00Z","local":"2026-03-02T01:30:00+08:00","bare":"2026-03-01 17:30:00"}`, map[string]string{
		`{{datetime .start}}|{{datetime .end}}|{{datetime .local}}|{{.start}}`:                          "2026-03-02 01:30:00||2026-03-02 01:30:00|2026-03-01T17:30:00.123456789Z",
		`{{date "15:04" 1772386200}} {{date "15:04" 1772386200000}} {{date "15:04" "1772386200.5"}}`:    "01:30 01:30 01:30",
		`{{date "15:04" .bare}} {{toTime "UTC" .bare}} {{date "15:04" "2026-03-01 17:30:00 UTC"}}`:      "17:30 2026-03-02 01:30:00 01:30",
		`{{dateInZone "15:04 MST" .start "America/New_York"}} {{.start | inZone "UTC" | date "15:04"}}`: "12:30 EST 17:30",
		`{{.Time.Format "Jan 2"}} {{.Time.UTC.Hour}} {{now.Unix}} {{unixEpoch .local}}`:                 "Mar 2 18 1772388000 1772386200",
		`{{ago .local}} {{between .start .end}}{{dateModify "-1d" .local}} {{datetime "soon"}}`:         "30m 2026-03-01 01:30:00 soon",
		`{{duration 93784}} {{duration 63}} {{duration 1.25}} {{duration 0.25}} {{duration "90m"}}`:     "1d 2h 1m 3s 1.3s 250ms 1h 30m",
		`{{lt .start .Time}} {{toDate "02/01/2006" "05/03/2026"}}`:                                      "true 2026-03-05 00:00:00",
	})
}

func TestErrorsIncludeCause(t *testing.T) {
	const stepLimitError, sizeLimitError = "more than 5000000 steps", "larger than 1 MiB"
	for text, cause := range map[string]string{
		"a\n{{.x":                              "line 2: unclosed action",
		`{{env "HOME"}}`:                       `function "env" not defined`,
		`{{getHostByName "a"}}`:                "not defined",
		`{{if 0}}{{upper}}{{end}}`:             "upper takes 1 argument, not 0",
		`{{if 0}}{{template "x"}}{{end}}`:      `no template "x"`,
		`{{if 0}}{{inZone "Asia/X" 1}}{{end}}`: `"Asia/X" is not a time zone`,
		`{{if 0}}{{regexMatch "(" 1}}{{end}}`:  "missing closing )",
		`{{.a 1}}`:                             "takes no arguments",
		`{{inZone .word 1}}`:                   `inZone: "abc" is not a time zone`,
		"\n\n{{div 1 0}}":                      "line 3: div: division by zero",
		`{{add .word 1}}`:                      `add: "abc" is not a number`,
		`{{add 1e300 .huge}}`:                  "at most 400 digits",
		`{{range .word}}{{end}}`:               "range needs a list",
		`{{fail "no owner"}}`:                  "no owner",

		`{{range 999999999999}}{{end}}`:                                                                     stepLimitError,
		`{{range 9999}}{{range 9999}}{{end}}{{end}}`:                                                        stepLimitError,
		`{{until 999999999}}`:                                                                               stepLimitError,
		`{{$s := repeat 99999 "a"}}{{range 99999}}{{$_ := upper $s}}{{end}}`:                                stepLimitError,
		`{{define "a"}}{{template "a"}}{{end}}{{template "a"}}`:                                             "more than 100 deep",
		`{{define "a"}}{{if .}}{{range 2}}{{template "a" sub $ 1}}{{end}}{{end}}{{end}}{{template "a" 60}}`: stepLimitError,
		strings.Repeat(`{{if 1}}`, 600) + strings.Repeat(`{{end}}`, 600):                                    "nest more than",
		`{{range 200000}}0123456789{{end}}`:                                                                 sizeLimitError,
		`{{repeat 999999999999 "ab"}}`:                                                                      sizeLimitError,
		`{{indent 999999999 "a"}}`:                                                                          sizeLimitError,
		`{{$s := repeat 9999 "a"}}{{replace "a" $s $s}}`:                                                    sizeLimitError,
		`{{$s := repeat 9999 "a"}}{{regexReplaceAll "a" $s $s}}`:                                            sizeLimitError,
		`{{$s := repeat 9999 "a"}}{{join $s (splitList "" $s)}}`:                                            sizeLimitError,
		`{{printf (repeat 9999 "%999999[1]s") 1}}`:                                                          sizeLimitError,
		`{{printf (repeat 9999 "%999999[1]T") 1}}`:                                                          "not supported",
		`{{$s := "a"}}{{range 99}}{{$s = print $s $s}}{{end}}`:                                              sizeLimitError,
		`{{$l := 1}}{{range 99}}{{$l = list $l $l}}{{end}}`:                                                 sizeLimitError,
		`{{$l := 1}}{{range 9999}}{{$l = list $l}}{{end}}{{len (toPrettyJson $l)}}`:                         sizeLimitError,
		`{{$n := 9}}{{range 99}}{{$n = mul $n $n}}{{end}}`:                                                  "more than 400 digits",
	} {
		if _, err := renderText(text, `{"word":"abc","huge":1e999999999}`); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.80s: error %v, expected one containing %q", text, err, cause)
		}
	}
}

func TestBodyOverOutputLimitCanBeTruncated(t *testing.T) {
	assertRendered(t, `"`+strings.Repeat("a", 3<<20)+`"`, map[string]string{`{{.Body | upper | trunc 3}}`: `"AA`})
}

func TestConcurrentRendering(t *testing.T) {
	line, err := template.Compile(`{{range $i, $v := .l}}{{$x := add $i $v}}{{$x}}{{end}}`, nil)
	if err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 100 {
				if got, err := line.Render(fields.NewSet(newEvent(`{"l":[1,2]}`))); got != "13" {
					t.Errorf("got %q, %v", got, err)
				}
			}
		})
	}
	group.Wait()
}
