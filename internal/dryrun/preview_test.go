package dryrun

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog/snapshot/snapshottest"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

const shopCatalog = `{
	"sources":[{"name":"shop"},{"name":"batch","split":"items"}],
	"templates":[{"name":"low","content":"**Low stock**\n{{.sku}}: {{.stock}} {{.unit}}"},{"name":"short","content":"{{.sku}}!"}],
	"channels":[{"name":"ops","type":"chat"},{"name":"mail","type":"mail"}],
	"rules":[
		{"name":"a: refunds","source_name":"shop","event":"refund","template_name":"low","channels":["ops"]},
		{"name":"b: off","source_name":"shop","event":"*","enabled":false},
		{"name":"c: empty","source_name":"shop","event":"*","conditions":[{"field":"stock","op":"eq","value":0}]},
		{"name":"d: low","source_name":"shop","event":"stock.*","template_name":"low","ref":"{{.sku}}","dedupe":{"key":"{{.sku}}","window":"30m"},
			"channels":["ops",{"name":"mail","template_name":"short","to":"{{.owners}}"}]},
		{"name":"e: rest","source_name":"shop","event":"stock.*","otherwise":true},
		{"name":"parts","source_name":"batch","event":"*","template_name":"short","channels":["ops"],"dedupe":{"key":"{{.sku}}","window":"1m"}}]}`

const lowStock = `{"event":"stock.low","data":{"sku":"cup","stock":3,"owners":"a@example.com,b@example.com"}}`

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func newTestSimulator(t *testing.T, document string) *Simulator {
	return NewSimulator(snapshottest.New(t, snapshottest.Env(), document), noon)
}

// runPreview runs a JSON preview request against a simulator's catalog and key store.
func runPreview(t *testing.T, s *Simulator, requestJSON string, stored *message.Event) (api.Preview, error) {
	t.Helper()
	var request api.PreviewRequest
	if err := json.Unmarshal([]byte(requestJSON), &request); err != nil {
		t.Fatal(err)
	}
	return Preview(t.Context(), s.snap, s.keys, nil, s.optOuts, request, stored, s.Now().Add(time.Second))
}

func previewSingleEvent(t *testing.T, s *Simulator, requestJSON string) api.PreviewEvent {
	t.Helper()
	got, err := runPreview(t, s, requestJSON, nil)
	if err != nil || len(got.Events) != 1 {
		t.Fatalf("got %+v, %v", got, err)
	}
	return got.Events[0]
}

func assertEqual[T any](t *testing.T, got, expected T) {
	t.Helper()
	if !reflect.DeepEqual(got, expected) {
		t.Errorf("got  %+v\nexpected %+v", got, expected)
	}
}

func TestPreviewExplainsEveryRule(t *testing.T) {
	event := previewSingleEvent(t, newTestSimulator(t, shopCatalog), `{"source_name":"shop","body":`+lowStock+`}`)
	var decisions []string
	for _, rule := range event.Rules {
		decisions = append(decisions, fmt.Sprintf("%s, %s, %s", rule.Rule, rule.Status, rule.Reason))
	}
	assertEqual(t, decisions, []string{
		"d: low, pending, ",
		`e: rest, unmatched, it is an "otherwise" rule, and another rule takes the event`,
		"c: empty, filtered, stock eq 0 does not hold: stock is 3",
		`a: refunds, unmatched, the rule is for event "refund"`,
		"b: off, unmatched, the rule is disabled",
	})
	mail := func(to string) api.PreviewMessage {
		return api.PreviewMessage{
			Channel: "mail", ChannelType: "mail", Template: "short", To: to,
			Status: message.Pending, Format: message.Markdown, Title: "cup!", Content: "cup!",
		}
	}
	text := event.Rules[0].Messages[0].Content
	assertEqual(t, strings.TrimSpace(text), "**Low stock**\ncup: 3")
	assertEqual(t, event.Rules[0].Messages, []api.PreviewMessage{{
		Channel: "ops", ChannelType: "chat", Template: "low", Status: message.Pending, Format: message.Markdown,
		Title: "Low stock", Content: text, Dialect: "<" + text + ">", Missing: []string{"unit"},
	}, mail("a@example.com"), mail("b@example.com")})
}

func TestPreviewReadsKeysWithoutWriting(t *testing.T) {
	s := newTestSimulator(t, shopCatalog)
	requestJSON := fmt.Sprintf(`{"source_name":"shop","body":%q}`, lowStock)
	for range 2 {
		assertEqual(t, previewSingleEvent(t, s, requestJSON).Rules[0].Status, message.Pending)
	}
	sent := s.Post(message.Event{Source: "shop", Payload: []byte(lowStock)})
	before := maps.Clone(s.keys.written)

	rule := previewSingleEvent(t, s, requestJSON).Rules[0]
	assertEqual(t, rule.Status, message.Duplicate)
	assertEqual(t, []any{rule.Messages[1].Status, rule.Messages[1].Content}, []any{message.Duplicate, "cup!"})

	// A stored event is not a duplicate of itself.
	got, err := runPreview(t, s, `{}`, &message.Event{ID: sent[0].EventID, Time: noon, Source: "shop", Payload: []byte(lowStock)})
	assertEqual(t, []any{err, got.Events[0].Rules[0].Status}, []any{nil, message.Pending})
	assertEqual(t, s.keys.written, before)
}

func TestPreviewRendersDraftTemplate(t *testing.T) {
	s := newTestSimulator(t, shopCatalog)
	contents := func(draft string) []string {
		event := previewSingleEvent(t, s, `{"source_name":"shop","body":`+lowStock+`,"template":`+draft+`}`)
		return []string{event.Draft.Content, event.Rules[0].Messages[0].Content, event.Rules[0].Messages[1].Content}
	}
	assertEqual(t, contents(`{"name":"low","content":"{{.stock}} left"}`), []string{"3 left", "3 left", "cup!"})
	assertEqual(t, contents(`{"content":"{{.stock}} left"}`), []string{"3 left", "3 left", "3 left"})

	unmatched := previewSingleEvent(t, s, `{"source_name":"tidings","body":{"a":1},"template":{"content":"{{.a}}{{.b}}"}}`)
	assertEqual(t, []any{len(unmatched.Rules), unmatched.Draft.Content, unmatched.Draft.Missing}, []any{0, "1", []string{"b"}})
}

func TestPreviewLimitsSplitParts(t *testing.T) {
	items := `{"sku":"cup"}` + strings.Repeat(`,{"sku":"pot"}`, maxParts+1)
	got, err := runPreview(t, newTestSimulator(t, shopCatalog), `{"source_name":"batch","body":{"items":[`+items+`]}}`, nil)
	if err != nil || len(got.Events) != maxParts || got.More != 2 {
		t.Fatalf("got %+v, %v", got, err)
	}
	for i, expected := range []message.Status{message.Pending, message.Pending, message.Duplicate} {
		assertEqual(t, got.Events[i].Rules[0].Status, expected)
	}
}

func TestPreviewRejectsInvalidInput(t *testing.T) {
	s := newTestSimulator(t, shopCatalog)
	if got, err := runPreview(t, s, `{"source_name":"shop","body":"{oops"}`, nil); err != nil || got.Error == "" || len(got.Events) > 0 {
		t.Errorf("invalid JSON body: got %+v, %v", got, err)
	}
	for requestJSON, field := range map[string]string{
		`{"source_name":"nobody"}`:                           "source_name",
		`{"source_name":"shop","template":{"content":"{{"}}`: "template.content",
	} {
		_, err := runPreview(t, s, requestJSON, nil)
		if fieldErr, ok := errors.AsType[*fielderror.Error](err); !ok || errkind.Of(err) != errkind.KindInvalid || fieldErr.Field != field {
			t.Errorf("%s: got %v, expected a field error for %s", requestJSON, err, field)
		}
	}
}

func TestPreviewUsesPresetDeliveryIDAsIdempotencyKey(t *testing.T) {
	s := newTestSimulator(t, `{"sources":[{"name":"repo","preset":"github"}],"channels":[{"name":"ops","type":"chat"}],
		"templates":[{"name":"t","content":"pushed"}],"rules":[{"source_name":"repo","event":"*","template_name":"t","channels":["ops"]}]}`)
	s.Post(message.Event{Source: "repo", Payload: []byte(`{}`), IdempotencyKey: "d-1"})
	for deliveryID, expected := range map[string]message.Status{"d-1": message.Duplicate, "d-2": message.Pending} {
		event := previewSingleEvent(t, s, `{"source_name":"repo","body":{},"headers":{"X-GitHub-Delivery":"`+deliveryID+`"}}`)
		assertEqual(t, event.Rules[0].Status, expected)
	}
}
