package yamlfile

import (
	"fmt"
	"strings"
	"testing"
)

func describeNode(node *Node) string {
	node = node.Unpack()
	description := fmt.Sprintf("(%d line %d %q %t", node.Kind, node.Line, node.Text, node.Plain)
	for _, item := range node.Items {
		description += describeNode(item)
	}
	for _, field := range node.Fields {
		description += fmt.Sprintf(" %q line %d %s", field.Key, field.Line, describeNode(field.Value))
	}
	return description + ")"
}

// compareChunks cuts text before every item. If that succeeds, the result must equal that of parsing the whole text.
func compareChunks(t *testing.T, text string) (isSplittable bool) {
	data, lookup := []byte(text), func(string) (string, bool) { return "value", true }
	chunked, isSplittable := newReader(data, lookup).readChunks(data, 1)
	if !isSplittable {
		return false
	}
	whole, err := newReader(data, lookup).readDocuments(data)
	actual, expected := describeNode(&Node{Items: chunked}), describeNode(&Node{Items: whole})
	if err != nil || actual != expected {
		t.Errorf("%q in chunks is\n%s, expected\n%s, %v", text, actual, expected, err)
	}
	return true
}

var isSplittableByText = map[string]bool{
	"a:\n  - x: 1\n    y: [1, '2', ~]\n\n  # comment\n  - ${V}\n  - |+\n    - text\n\n  - z\nb:\n- 1\n- 2\nc:\n  d:\n    - 3\n    - 4\n": true,
	"a:\r\n  - 1\r\n  - 2\r\n":                     true,
	"a:\n  - 1\n  - 2\n---\na:\n  - 3\n  - 4\n":    true,
	"a:\n  - {x: &n 1, y: *n}\n  - 2\n":            true,
	"a:\n  - &n 1\n  - *n\n":                       false,
	"a:\n  - \"one\n  - two\"\n":                   false,
	"a: |\n  - 1\n  - 2\n":                         false,
	"a:\n  - 1\n  - 2\na:\n  - 3\n":                false,
	"a:\n  - 1\n  - 2\n<<: {b: 1}\nc:\n- 1\n- 2\n": false,
	"a:\n  - 1\n  - [2\n":                          false,
	"a:\n  - \"1\u2028\"\n  - 2\n":                 false,
	"a:\n  - 1\n  - 2\n...\n  - 3\n  - 4\n":        false,
}

func TestChunksEqualTheWholeFile(t *testing.T) {
	for text, expected := range isSplittableByText {
		if isSplittable := compareChunks(t, text); isSplittable != expected {
			t.Errorf("%q: isSplittable is %t, expected %t", text, isSplittable, expected)
		}
	}
}

func TestErrorInALargeFileHasItsLine(t *testing.T) {
	text := "a:\n" + strings.Repeat("  - {name: item}\n", 10_000) + "  - {name: a, name: b}\n"
	_, err := ParseDocuments([]byte(text), nil)
	if expected := `line 10002: the key "name" is on line 10002 already`; err == nil || err.Error() != expected {
		t.Errorf("got %v, expected %s", err, expected)
	}
}

func FuzzChunks(f *testing.F) {
	for text := range isSplittableByText {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Count(text, "*") < 8 { // describeNode expands aliases
			compareChunks(t, text)
		}
	})
}
