//go:build unix

package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
)

const poisonSource = "poison"

// poisonEvents could block a stage that retried them forever. Each has a rule with its own template.
var poisonEvents = []struct {
	name, template, body string
	expected             message.Status
}{
	{"truncated", "{{.n}}", `{"n":"`, message.Invalid},
	{"nested", "{{.n}}", strings.Repeat("[", 1<<20) + strings.Repeat("]", 1<<20), message.Invalid},
	{"not-utf8", "{{.n}}", "{\"n\":\"\xff\xfe\"}", message.Invalid},
	{"control-characters", "{{.n}}", `{"n":"a\u0000b\ud800\u001b[2J'\\"}`, message.Success},
	{"largest", "largest", `{"n":"` + strings.Repeat("x", 4<<20-8) + `"}`, message.Success},
	{"division-by-zero", "{{div 1 .n}}", `{"n":0}`, message.Failed},
	{"nested-loops", "{{range .n}}{{range $.n}}{{range $.n}}{{end}}{{end}}{{end}}", `{"n":[0` + strings.Repeat(",0", 50_000) + `]}`, message.Failed},
	{"oversized-output", "{{range .n}}{{$.Body}}{{end}}", `{"n":[0` + strings.Repeat(",0", 50_000) + `]}`, message.Failed},
}

// postPoisonEvents posts each of poisonEvents during the load, and checks its final status.
func (r *scenarioRun) postPoisonEvents(ctx context.Context) error {
	var templates, rules []object
	for _, p := range poisonEvents {
		poisonRule := newRule(poisonSource, p.name, poisonSource)
		poisonRule["template_name"] = p.name
		templates, rules = append(templates, object{"name": p.name, "content": p.template}), append(rules, poisonRule)
	}
	err := r.applyCatalog(ctx, object{
		"sources": []object{newSource(poisonSource, 0)}, "channels": []object{r.provider.newChannel(poisonSource, object{})},
		"templates": templates, "rules": rules,
	})
	if err != nil {
		return err
	}
	return r.recordFault(func() error {
		for _, p := range poisonEvents {
			response := postEvent(ctx, r.nodes[0], poisonSource, p.name, p.body)
			if response.ID == "" || response.status >= http.StatusInternalServerError {
				return fmt.Errorf("the event %q got status %d", p.name, response.status)
			}
			err := waitUntil(ctx, func() error {
				records, err := r.fetchRecords(ctx, api.Filter{EventID: response.ID})
				if err == nil && (len(records) == 0 || slices.ContainsFunc(records, func(record api.LogRecord) bool { return record.Status.IsWaiting() })) {
					return fmt.Errorf("the event %q has no final status", p.name)
				}
				if err == nil && (len(records) > 1 || records[0].Status != p.expected) {
					return fmt.Errorf("the event %q has %d records, and the first is %s, expected one that is %s: %s", p.name, len(records), records[0].Status, p.expected, records[0].ErrorMsg)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}
