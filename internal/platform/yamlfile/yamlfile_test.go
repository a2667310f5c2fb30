package yamlfile_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tidings/tidings/internal/platform/yamlfile"
)

func parse(text string) (*yamlfile.Node, error) {
	return yamlfile.Parse([]byte(text), func(name string) (string, bool) {
		value, ok := map[string]string{"HOST": "db", "TRICKY": "a: [${HOST} #\n", "EMPTY": ""}[name]
		return value, ok
	})
}

// formatTree formats a tree, with quotes around non-plain scalars.
func formatTree(node *yamlfile.Node) string {
	var parts []string
	for _, item := range node.Items {
		parts = append(parts, formatTree(item))
	}
	for _, field := range node.Fields {
		parts = append(parts, fmt.Sprintf("%s@%d=%s", field.Key, field.Line, formatTree(field.Value)))
	}
	switch {
	case node.Kind == yamlfile.Null:
		return "∅"
	case node.Kind != yamlfile.Scalar:
		return "(" + strings.Join(parts, " ") + ")"
	case node.Plain:
		return node.Text
	}
	return "'" + node.Text + "'"
}

var expectedTrees = map[string]string{
	"":                                   "∅",
	"# nothing\n":                        "∅",
	"---\na: 1\n...\n":                   "(a@2=1)",
	"%YAML 1.1\n---\na:\n":               "(a@3=∅)",
	"[007, 1.50, 0x1F, 1e3, 1_0, +86]":   "(007 1.50 0x1F 1e3 1_0 +86)",
	"[True, no, .inf, 22:00, ~, 'null']": "(True no .inf 22:00 ∅ 'null')",
	"[99999999999999999999999, !!str 1]": "(99999999999999999999999 '1')",
	"\n名字: 库存 # c\n\n\"b c\": \"x\\ty\"": "(名字@2=库存 b c@4='x\ty')",
	"a: |\n  x\n\n  y\nb: >-\n  p\n  q":  "(a@1='x\n\ny\n' b@5='p q')",

	"a: ${HOST}:${EMPTY}1 # ${UNSET}":         "(a@1=db:1)",
	"a: {u: nats://a:4222, t: 22:00, p: x#y}": "(a@1=(u@1=nats://a:4222 t@1=22:00 p@1=x#y))",
	"a: |-\n  \tx\n  # y \nb: p\tq":           "(a@1='\tx\n# y ' b@4=p\tq)",
	"a: 1\n---\n":                             "(a@1=1)",
	"a: ${TRICKY}":                            "(a@1=a: [${HOST} #\n)",
	"a: '$${HOST} $HOST $$ ${{.price}}'":      "(a@1='${HOST} $HOST $$ ${{.price}}')",
	"a: &x [1]\nb: *x":                        "(a@1=(1) b@2=(1))",
	"a: &x {p: 1, q: 2}\nb: {q: 3, <<: *x}":   "(a@1=(p@1=1 q@1=2) b@2=(q@2=3 p@1=1))",
}

func TestParseBuildsTreeInEachEncoding(t *testing.T) {
	for text, expected := range expectedTrees {
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		for _, encoded := range []string{text, "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"), utf16} {
			if node, err := parse(encoded); err != nil {
				t.Errorf("%q: %v", encoded, err)
			} else if got := formatTree(node); got != expected {
				t.Errorf("%q gives %q, expected %q", encoded, got, expected)
			}
		}
	}
}

func TestErrorsIncludeLineAndOmitValue(t *testing.T) {
	for secondLine, cause := range map[string]string{
		"b: CANARY${UNSET}": "UNSET is not set",
		"a: CANARY":         `"a" is on line 1`,
		"b: *CANARY":        "in quotes",
		"b: &CANARY\nc: 1":  "in quotes",
		"b: &x [*x]":        "inside",
		"b: {{.CANARY}}":    "in quotes",
		"b: !CANARY x":      "in quotes",
		"b: !CANARY":        "",
		"b: !CANARY}":       "",
		"b: @CANARY":        "not valid YAML",
		"b: |CANARY":        "not valid YAML",
		"b: >CANARY\nc: 1":  "not valid YAML",
		"b: \"CANARY":       "not valid YAML",
		"b: \"\\qCANARY\"":  "not valid YAML",
		"b: [CANARY":        "not valid YAML",
		"b: x: CANARY":      "not valid YAML",
		"\tb: CANARY":       "not valid YAML",
		"b: CANARY\xbf\xe2": "save the file as UTF-8",
		"--- CANARY":        "second document",
		"b: {<<: CANARY}":   "",
	} {
		_, err := parse("a: CANARY\n" + secondLine)
		lineErr, ok := errors.AsType[*yamlfile.Error](err)
		if !ok || lineErr.Line < 2 || !strings.Contains(err.Error(), "line 2") || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "CANARY") {
			t.Errorf("%q: error = %v, expected line 2 and %q", secondLine, err, cause)
		}
	}
}

func TestParseLimitsAliasExpansion(t *testing.T) {
	text := "a0: &a0 [x, x]\n"
	for i := range 40 {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	if _, err := parse(text); err == nil || !strings.Contains(err.Error(), "aliases") {
		t.Errorf("error = %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for text := range expectedTrees {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if node, err := parse(text); err == nil && node == nil {
			t.Error("neither a tree nor an error")
		}
	})
}
