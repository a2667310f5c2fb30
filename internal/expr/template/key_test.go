package template

import (
	"testing"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

func TestRenderKey(t *testing.T) {
	const body = `{"host":"db-8","labels":{"app":"shop"},"zero":0,"empty":""}`
	set := fields.NewSet(&message.Event{Payload: []byte(body), FieldsAt: message.Span{End: len(body)}})
	for source, expected := range map[string]string{
		`{{.merchant}}/{{.sku}}`:                        "",
		`{{.merchant | lower}}/{{.empty}}`:              "",
		`{{printf "%s/%s" .merchant .sku}}`:             "",
		`app-{{index .labels "team"}}`:                  "",
		`stock-{{with .sku}}{{.}}{{end}}`:               "",
		`{{if .id}}{{.id}}{{else}}{{.a}}/{{.b}}{{end}}`: "",
		`{{.host}}/{{.sku}}`:                            "db-8/",
		`{{.zero}}/{{.sku}}`:                            "0/",
		`{{printf "%s/%s" .host .sku}}`:                 "db-8/",
		`{{.team | default "none"}}`:                    "none",
		`{{if .gold}}gold{{else}}plain{{end}}`:          "plain",
		`host`:                                          "db-8",
		` .labels.app `:                                 "shop",
		`empty`:                                         "",
		`everything`:                                    "everything",
	} {
		line, err := Compile(source, nil)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := line.RenderKey(set); got != expected || err != nil {
			t.Errorf("%s: got %q, %v; expected %q", source, got, err, expected)
		}
	}
}
