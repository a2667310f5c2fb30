package dryrun

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/catalog/snapshot/snapshottest"
	"github.com/tidings/tidings/internal/message"
)

func TestIncidentMessageHasAckLinkOnce(t *testing.T) {
	linkPattern := regexp.MustCompile(`https://tidings\.example/ack/[\w-]+`)
	env := snapshottest.Env()
	env.PublicURL = placeholderPublicURL
	for template, expected := range map[string]string{
		`"content":"down"`:                              "down | URL",
		`"content":"down {{.AckURL}}"`:                  "down URL | ",
		`"content":"down","link":"{{.AckURL}}"`:         "down | URL",
		`"content":"down","link":"https://example.com"`: "down\n\nURL | https://example.com",
		`"content":"<b>down</b>","format":"html"`:       "<b>down</b>\n<p><a href=\"URL\">URL</a></p> | ",
	} {
		snap := snapshottest.New(t, env, fmt.Sprintf(`{"sources":[{"name":"checks"}],"channels":[{"name":"ops","type":"log"}],"templates":[{"name":"t",%s}],
			"rules":[{"source_name":"checks","event":"*","template_name":"t","channels":["ops"],"incident":{"alert_key":"{{.host}}"}}]}`, template))
		request := snapshot.Request{Body: []byte(`{"host":"db-1","AckURL":"https://forged.example"}`), Header: snapshot.NewHeaderFunc(map[string]string{})}
		actual := "no message"
		for _, record := range NewSimulator(snap, noon).Post(*snap.NewEvent(snap.Source("checks"), request)) {
			if record.Status == message.Success {
				actual = linkPattern.ReplaceAllString(record.Content.Text+" | "+record.Content.Link, "URL")
			}
		}
		if actual != expected {
			t.Errorf("%s gives %q, expected %q", template, actual, expected)
		}
	}
}
