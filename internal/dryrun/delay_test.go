package dryrun

import (
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

func TestSimulatorCombinesDelayWithOtherControls(t *testing.T) {
	const (
		delay   = `"delay":{"key":"{{.host}}","duration":"1h","cancel_events":["up"]}`
		restart = `"delay":{"key":"{{.host}}","duration":"1h","cancel_events":["up"],"restart":true}`
		a, b    = `{"host":"a"}`, `{"host":"b"}`
		cancelA = `{"event":"up","host":"a"}`
	)
	// A step advances the clock by after, and posts body if there is one. expected lists the records of both.
	type step struct {
		after          time.Duration
		body, expected string
	}
	for name, c := range map[string]struct {
		rule, silence string
		steps         []step
	}{
		"repeat": {delay, "", []step{
			{0, a, "pending a"}, {time.Hour - 1, a, "duplicate"}, {1, a, "success a, pending a"}, {time.Hour, cancelA, "success a, unmatched"},
		}},
		"cancel event": {delay, "", []step{
			{0, a, "pending a"}, {0, b, "pending b"}, {time.Minute, cancelA, "filtered, ignored a"}, {0, cancelA, "unmatched"},
			{0, a, "pending a"}, {59 * time.Minute, "", "success b"}, {time.Minute, "", "success a"},
		}},
		"restart under a cap": {restart + `,"caps":[{"limit":2,"per":"day"}]`, "", []step{
			{0, a, "pending a"}, {0, a, "pending a, ignored a"}, {0, b, "pending b"}, {time.Minute, `{"host":"a","state":"2"}`, "pending a 2, ignored a"},
			{59 * time.Minute, b, "success b, capped"}, {time.Minute, "", "success a 2"},
		}},
		"quiet hours": {delay + `,"quiet_hours":{"from":"12:30","to":"20:00"}`, "", []step{
			{0, a, "pending a"}, {0, b, "pending b"}, {2 * time.Hour, b, "duplicate"}, {0, cancelA, "filtered, ignored a"}, {6 * time.Hour, "", "success b"},
		}},
		"silence at the due time": {delay, `{"from":"2026-03-02T12:30:00Z"}`, []step{{0, a, "pending a"}, {time.Hour, "", "silenced a"}}},
		"longer than max_age":     {`"delay":{"duration":"366d"}`, "", []step{{0, a, "pending a"}, {0, a, "pending a"}, {366 * units.Day, "", "success a, success a"}}},
		"empty key":               {delay, "", []step{{0, `{"state":"x"}`, "pending  x"}, {0, `{"state":"x"}`, "pending  x"}}},
		"empty message":           {delay, "", []step{{0, `{"host":"a","blank":true}`, "filtered"}, {0, a, "pending a"}}},
		"until": {`"delay":{"key":"{{.host}}","until":"{{.at}}","restart":true},"caps":[{"limit":2,"per":"day"}]`, "", []step{
			{0, `{"host":"a","at":"2026-03-02 14:00"}`, "pending a"}, {0, `{"host":"a","at":"soon"}`, "failed"}, {0, `{"host":"b","at":"2030-01-01"}`, "failed"},
			{0, `{"host":"b","at":"2026-03-01"}`, "success b"}, {2 * time.Hour, "", "success a"},
		}},
		"recovery": {`"delay":{"duration":"5m"},"dedupe":{"key":"{{.host}}","window":"4h","state":"{{.state}}"},"bypass":[{"field":"state","op":"eq","value":"up"}]`, "", []step{
			{0, a, "pending a"}, {time.Minute, `{"host":"a","state":"up"}`, "ignored a, filtered"},
			{0, a, "pending a"}, {5 * time.Minute, `{"host":"a","state":"up"}`, "success a, success a up"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s, post := newRuleSimulator(t, c.rule, c.silence)
			for i, step := range c.steps {
				records := summarize(s.Advance(step.after))
				if step.body != "" {
					records = append(records, post(step.body)...)
				}
				if got := strings.Join(records, ", "); got != step.expected {
					t.Fatalf("step %d: got %q, expected %q", i+1, got, step.expected)
				}
			}
		})
	}
}

func TestSimulatorCancelsDelayInSameBatch(t *testing.T) {
	s := newTestSimulator(t, `{"sources":[{"name":"app","split":"items"}],"channels":[{"name":"ops","type":"chat"}],"templates":[{"name":"t","content":"{{.n}}"}],
		"rules":[{"source_name":"app","event":"left","template_name":"t","channels":["ops"],"delay":{"key":"k","duration":"1h","cancel_events":["paid"]}},
		{"source_name":"app","event":"paid","template_name":"t","channels":["ops"]}]}`)
	body := `{"items":[{"event":"left","data":{"n":1}},{"event":"paid","data":{"n":2}},{"event":"left","data":{"n":3}}]}`
	assertEqual(t, summarize(s.Post(message.Event{Source: "app", Payload: []byte(body)})), []string{"ignored 1", "filtered", "success 2", "pending 3"})
	assertEqual(t, summarize(s.Advance(time.Hour)), []string{"success 3"})
}

func TestPreviewShowsDelayAndCancellationWithoutChangingThem(t *testing.T) {
	s, post := newRuleSimulator(t, `"delay":{"key":"{{.host}}","duration":"1h","cancel_events":["up"]}`, "")
	rule := previewSingleEvent(t, s, `{"source_name":"app","body":"{\"host\":\"a\"}"}`).Rules[0]
	assertEqual(t, rule.Messages[0].HeldUntil.UTC(), noon.Add(time.Hour+time.Second))
	assertEqual(t, post(`{"host":"a"}`), []string{"pending a"})
	rule = previewSingleEvent(t, s, `{"source_name":"app","event":"up","body":"{\"host\":\"a\"}"}`).Rules[0]
	if rule.Status != message.Filtered || !strings.HasPrefix(rule.Reason, "cancelled event ") {
		t.Errorf("the preview of a cancel event is %+v", rule)
	}
	assertEqual(t, post(`{"host":"a"}`), []string{"duplicate"})
}
