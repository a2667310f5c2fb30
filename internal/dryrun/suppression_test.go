package dryrun

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

// suppressionStep advances the clock to at, a duration after noon, and then posts an event with state, if there is one.
// expected lists the resulting records as status@channel, and the text of a summary.
type suppressionStep struct{ at, state, expected string }

func TestSuppressionNeverHidesNews(t *testing.T) {
	const (
		dedupe     = `"dedupe":{"key":"{{.host}}","window":"4h","state":"{{.state}}"}`
		bypass     = `,"bypass":[{"field":"state","op":"in","value":["resolved","critical"]}]`
		quietHours = `,"quiet_hours":{"from":"13:00","to":"20:00"}`
		digest     = `,"digest":{"window":"5m","template_name":"sum"}`
		both       = `,"channels":["a","b"]`
		silence    = `{"from":"2026-03-02T14:00:00Z","until":"2026-03-02T15:00:00Z"}`
		silenceOfB = `{"from":"2026-03-02T14:00:00Z","until":"2026-03-02T15:00:00Z","channels":["b"]}`
	)
	for name, c := range map[string]struct {
		rule, silence string
		steps         []suppressionStep
	}{
		"silenced state change": {dedupe, silence, []suppressionStep{
			{"1h", "firing", "success@a"}, {"2h", "resolved", "silenced@a"}, {"3h", "firing", "success@a"}, {"3h", "firing", "duplicate"},
		}},
		"repeat of a silenced state change": {dedupe, silence, []suppressionStep{
			{"1h", "firing", "success@a"}, {"2h", "resolved", "silenced@a"}, {"3h", "resolved", "success@a"},
		}},
		"silenced repeat": {dedupe, silence, []suppressionStep{
			{"1h", "firing", "success@a"}, {"2h", "firing", "silenced@a"}, {"3h", "firing", "duplicate"},
		}},
		"capped state change": {dedupe + `,"caps":[{"limit":1,"per":"1h"}]`, "", []suppressionStep{
			{"0s", "firing", "success@a"}, {"1m", "resolved", "capped"}, {"1h", "firing", "success@a"},
		}},
		"state change that renders nothing": {dedupe, "", []suppressionStep{
			{"0s", "firing", "success@a"}, {"1m", "blank", "filtered@a"}, {"2m", "firing", "success@a"},
		}},
		"replayed state change": {dedupe, "", []suppressionStep{
			{"0s", "firing", "success@a"}, {"1m", "replay resolved", "success@a"}, {"2m", "firing", "success@a"},
			{"3m", "replay firing", "success@a"}, {"4m", "firing", "duplicate"},
		}},
		"silence of one channel": {dedupe + both, silenceOfB, []suppressionStep{
			{"2h", "firing", "success@a silenced@b"}, {"2h", "firing", "duplicate"},
			{"3h", "firing", "duplicate@a success@b"}, {"3h", "firing", "duplicate"},
		}},
		"digest member that is silenced": {dedupe + digest, silence, []suppressionStep{
			{"1h58m", "firing", "pending@a"}, {"3h", "", "silenced@a"}, {"3h", "firing", "pending@a"},
		}},
		"digest member that is silenced on one channel": {dedupe + digest + both, silenceOfB, []suppressionStep{
			{"1h58m", "firing", "pending@a pending@b"}, {"3h", "", "success@a(1) merged@a silenced@b"}, {"3h", "firing", "duplicate@a pending@b"},
		}},
		"idempotency key of a silenced delivery": {`"ref":"x"` + digest, silence, []suppressionStep{
			{"1h58m", "idempotent firing", "pending@a"}, {"1h59m", "idempotent firing", "duplicate"},
			{"3h", "", "silenced@a"}, {"3h", "idempotent firing", "pending@a"},
		}},
		"silenced recovery": {dedupe + bypass + quietHours, silence, []suppressionStep{
			{"1h", "firing", "pending@a"}, {"2h", "resolved", "ignored@a silenced@a"}, {"9h", "", ""},
		}},
		"recovery of an unsent alarm": {dedupe + bypass + quietHours, "", []suppressionStep{
			{"1h", "firing", "pending@a"}, {"2h", "resolved", "ignored@a filtered@a"}, {"2h", "resolved", "filtered@a"},
			{"3h", "firing", "pending@a"}, {"4h", "resolved", "ignored@a filtered@a"}, {"9h", "", ""},
		}},
		"recovery of an alarm that was sent earlier": {dedupe + bypass + quietHours, "", []suppressionStep{
			{"0s", "firing", "success@a"}, {"30d1h", "firing", "pending@a"}, {"30d2h", "resolved", "ignored@a success@a"},
			{"30d3h", "firing", "pending@a"}, {"30d4h", "resolved", "ignored@a filtered@a"},
		}},
		"recovery after a silenced recovery": {dedupe + bypass + quietHours, silence, []suppressionStep{
			{"0s", "firing", "success@a"}, {"2h", "resolved", "silenced@a"}, {"3h", "firing", "pending@a"}, {"4h", "resolved", "ignored@a success@a"},
		}},
		"recovery of an unknown alarm": {dedupe + bypass + quietHours, "", []suppressionStep{{"2h", "resolved", "success@a"}}},
		"urgent bypass": {`"dedupe":{"key":"{{.host}}","window":"4h"}` + bypass + quietHours, "", []suppressionStep{
			{"1h", "firing", "pending@a"}, {"2h", "critical", "ignored@a success@a"}, {"3h", "resolved", "success@a"},
		}},
		"replay of an earlier recovery": {dedupe + bypass + quietHours, "", []suppressionStep{
			{"1h", "firing", "pending@a"}, {"2h", "replay resolved", "success@a"}, {"8h", "", "success@a"},
		}},
		"digest windows in quiet hours": {`"ref":"x"` + digest + quietHours, "", []suppressionStep{
			{"58m", "firing", "pending@a"}, {"2h", "firing", "pending@a"}, {"3h", "firing", "pending@a"}, {"7h55m", "firing", "pending@a"},
			{"8h", "", "success@a(4) merged@a merged@a merged@a merged@a"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTestSimulator(t, `{"sources":[{"name":"app"}],"channels":[{"name":"a","type":"log"},{"name":"b","type":"log"}],"silences":[`+c.silence+`],
				"templates":[{"name":"t","content":"{{if ne .state \"blank\"}}{{.state}}{{end}}"},{"name":"sum","content":"{{.Count}}"}],
				"rules":[{"source_name":"app","event":"*","template_name":"t","channels":["a"],`+c.rule+`}]}`)
			for i, step := range c.steps {
				if got := runSuppressionStep(t, s, step); !slices.Equal(got, slices.Sorted(strings.FieldsSeq(step.expected))) {
					t.Fatalf("step %d: got %q, expected %q", i+1, got, step.expected)
				}
			}
		})
	}
}

func runSuppressionStep(t *testing.T, s *Simulator, step suppressionStep) (summary []string) {
	offset, err := units.ParseDuration(step.at)
	if err != nil {
		t.Fatal(err)
	}
	records := s.Advance(noon.Add(offset).Sub(s.Now()))
	if step.state != "" {
		event := message.Event{Source: "app"}
		state, isReplay := strings.CutPrefix(step.state, "replay ")
		if isReplay {
			event.ReplayOf = message.FirstIDAt(noon.Add(-time.Hour))
		}
		state, isIdempotent := strings.CutPrefix(state, "idempotent ")
		if isIdempotent {
			event.IdempotencyKey = "request 1"
		}
		event.Payload = []byte(`{"host":"db-1","state":"` + state + `"}`)
		records = s.Post(event)
	}
	for _, record := range records {
		item := strings.TrimSuffix(string(record.Status)+"@"+record.Channel, "@")
		if record.IsSummary {
			item += "(" + record.Content.Text + ")"
		}
		summary = append(summary, item)
	}
	slices.Sort(summary)
	return summary
}
