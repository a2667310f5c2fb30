package all

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/expr/template"
)

// example is a YAML block of the docs.
type example struct {
	Templates []catalog.Template
	Channels  []catalog.Channel
}

func loadExamples(t *testing.T, page string) (examples []example) {
	text, err := os.ReadFile("../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	variable := func(name string) string {
		if name == "TEAMS_URL" {
			return "https://teams.example/invoke?sp=%2Frun&sig=" + mock.Canary
		}
		return mock.Canary
	}
	for _, block := range regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		var e example
		var tree map[string]any
		err := yaml.Unmarshal([]byte(os.Expand(block[1], variable)), &tree)
		if err := cmp.Or(err, json.Unmarshal(channels.EncodeJSON(tree), &e)); err != nil {
			t.Fatal(err)
		}
		examples = append(examples, e)
	}
	if len(examples) == 0 {
		t.Fatalf("%s has no examples", page)
	}
	return examples
}

func TestDocumentedChannelsAreValid(t *testing.T) {
	for _, e := range loadExamples(t, "channels.md") {
		for _, channel := range e.Channels {
			channeltest.Open(t, Types(Env{}).Lookup(channel.Type), channel.Config)
		}
		for _, documented := range e.Templates {
			if _, err := template.CompileMessage(documented.Spec(), time.UTC); err != nil {
				t.Error(err)
			}
		}
	}
}

// recipeValidators report, by recipe name, whether the provider would accept a request.
var recipeValidators = map[string]func(*mock.Request) bool{
	"teams": func(r *mock.Request) bool {
		card := r.Get("attachments.0")
		return r.Target == "/invoke?sp=%2Frun&sig="+mock.Canary && r.Header.Get("Authorization") == "" && len(r.Body) < 28_000 &&
			r.Get("type").Str == "message" && card.Get("contentType").Str == "application/vnd.microsoft.card.adaptive" &&
			card.Get("content.type").Str == "AdaptiveCard" && card.Get("content.body.0.inlines.0.text").Str != ""
	},
	"pagerduty": func(r *mock.Request) bool {
		within := func(path string, limit int) bool {
			return r.Get(path).Str != "" && utf8.RuneCountInString(r.Get(path).Str) <= limit
		}
		return r.Target == "/v2/enqueue" && r.Header.Get("X-Routing-Key") == mock.Canary && len(r.Body) < 512_000 &&
			within("dedup_key", 255) && within("payload.summary", 1024) && within("payload.source", 255) &&
			slices.Contains([]string{"critical", "error", "warning", "info"}, r.Get("payload.severity").Str)
	},
	"gotify": func(r *mock.Request) bool {
		return r.Target == "/message" && r.Header.Get("X-Gotify-Key") == mock.Canary && r.Get("message").Str != ""
	},
}

func TestWebhookRecipes(t *testing.T) {
	const specialChars = `a "quote" \ <b> & 茶杯`
	huge := strings.Repeat("<库\x01", 20_000)
	events := []map[string]any{
		{"id": 7, "status": "firing", "title": specialChars, "message": "two\nlines"},
		{"id": 7, "status": "resolved", "title": huge, "message": huge},
		{},
	}
	delivered := map[string][]mock.Exchange{}
	for _, recipe := range loadExamples(t, "webhook-recipes.md") {
		delivered[recipe.Channels[0].Name] = runRecipe(t, recipe, events)
	}
	for name := range recipeValidators {
		if got := delivered[name]; len(got) != len(events) || !strings.Contains(got[0].Body, `a \"quote\" \\ `) {
			t.Fatalf("%s got %d messages, or lost the title", name, len(got))
		}
	}
	trigger, recovery := delivered["pagerduty"][0], delivered["pagerduty"][1]
	if trigger.Get("event_action").Str != "trigger" || recovery.Get("event_action").Str != "resolve" || trigger.Get("dedup_key").Str != recovery.Get("dedup_key").Str {
		t.Errorf("%.200s\ndoes not resolve\n%s", recovery.Body, trigger.Body)
	}
}

func runRecipe(t *testing.T, recipe example, events []map[string]any) []mock.Exchange {
	channel := recipe.Channels[0]
	server := mock.Start(&mock.Provider{Handle: func(r *mock.Request) mock.Response {
		if !r.IsJSON() || !recipeValidators[channel.Name](r) {
			return mock.Response{Status: http.StatusBadRequest, Body: r.Body}
		}
		return mock.Response{Status: http.StatusAccepted, DisplayedText: r.Body}
	}})
	defer server.Close()
	documented, err := url.Parse(channel.Config["url"].(string))
	if err != nil {
		t.Fatal(err)
	}
	channel.Config["url"] = server.URL + documented.RequestURI()
	notifier := channeltest.Open(t, Types(Env{}).Lookup(channel.Type), channel.Config)
	compiled, err := template.CompileMessage(recipe.Templates[0].Spec(), time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	for _, event := range events {
		m := channeltest.NewMessage(channel.Name)
		m.Event.Extracted = channels.EncodeJSON(event)
		if m.Content, err = compiled.Render(fields.NewSet(m.Event)); err != nil {
			t.Fatal(err)
		}
		channeltest.Send(t, notifier, m)
	}
	return server.Delivered()
}
