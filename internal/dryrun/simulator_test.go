package dryrun

import (
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/message"
)

func newRuleSimulator(t *testing.T, rule, silences string) (s *Simulator, post func(body string) []string) {
	s = newTestSimulator(t, `{"sources":[{"name":"app"}],"channels":[{"name":"ops","type":"chat"}],"silences":[`+silences+`],
		"templates":[{"name":"t","content":"{{if not .blank}}{{.host}} {{.state}}{{end}}"},{"name":"sum","content":"{{.Count}}:{{range .Events}} {{.host}}{{end}}"}],
		"rules":[{"source_name":"app","event":"*","template_name":"t","channels":["ops"],`+rule+`}]}`)
	return s, func(body string) []string {
		return summarize(s.Post(message.Event{Source: "app", Payload: []byte(body)}))
	}
}

func summarize(records []message.LogRecord) (lines []string) {
	for _, record := range records {
		lines = append(lines, strings.TrimSpace(string(record.Status)+" "+record.Content.Text))
	}
	return lines
}

func TestSimulatorSendsDigestWhenWindowEnds(t *testing.T) {
	s, post := newRuleSimulator(t, `"digest":{"window":"5m","template_name":"sum"}`, "")
	assertEqual(t, post(`{"host":"a"}`), []string{"pending a"})
	assertEqual(t, summarize(s.Advance(5*time.Minute-1)), nil)
	assertEqual(t, post(`{"host":"b"}`), []string{"pending b"})
	assertEqual(t, summarize(s.Advance(1)), []string{"success 2: a b", "merged a", "merged b"})
	assertEqual(t, summarize(s.Advance(time.Hour)), nil)
}

func TestSimulatorCancelsScheduledDeliveryOnRecoveryOrSilence(t *testing.T) {
	s, post := newRuleSimulator(t, `"quiet_hours":{"from":"12:00","to":"14:00"},"bypass":[{"field":"state","op":"eq","value":"up"}],
		"dedupe":{"key":"{{.host}}","window":"1h","state":"{{.state}}"}`,
		`{"from":"2026-03-02T13:00:00Z","conditions":[{"field":"host","op":"eq","value":"c"}]}`)
	for _, host := range []string{"a", "b", "c"} {
		assertEqual(t, post(`{"host":"`+host+`","state":"down"}`), []string{"pending " + host + " down"})
	}
	assertEqual(t, post(`{"host":"a","state":"up"}`), []string{"ignored a down", "filtered"})
	assertEqual(t, summarize(s.Advance(2*time.Hour)), []string{"silenced c down", "success b down"})
}

func TestSimulatorKeepsOrderOfSimultaneousEvents(t *testing.T) {
	_, post := newRuleSimulator(t, `"dedupe":{"key":"k","window":"1h","state":"{{.state}}"}`, "")
	for range 6 {
		assertEqual(t, post(`{"host":"a","state":"down"}`), []string{"success a down"})
		assertEqual(t, post(`{"host":"a","state":"down"}`), []string{"duplicate"})
		assertEqual(t, post(`{"host":"a","state":"up"}`), []string{"success a up"})
	}
}

func TestSimulatorReleasesKeyWhenNothingIsSent(t *testing.T) {
	_, post := newRuleSimulator(t, `"dedupe":{"key":"k","window":"1h"}`, "")
	assertEqual(t, post(`{"blank":true}`), []string{"filtered"})
	assertEqual(t, post(`{"host":"a"}`), []string{"success a"})
	assertEqual(t, post(`{oops`), []string{"invalid"})
}
