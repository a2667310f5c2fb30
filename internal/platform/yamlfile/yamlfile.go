// Package yamlfile parses configuration and catalog YAML into a simple tree.
//
// Every node has a line number, and every scalar keeps its source text, so the caller decides
// whether 007 is a number or a password. No error quotes a value, since any may be a secret.
package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Kind is the type of a node.
type Kind uint8

// The node kinds.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

// Node is a value in a file. Aliases and merge keys are resolved, so nodes may be shared.
type Node struct {
	Kind Kind
	Line int

	Text string // of a Scalar: the source text with variables expanded
	// Plain is true for an unquoted Scalar, which may represent a number or a boolean.
	Plain    bool
	isPacked bool    // see Unpack
	Items    []*Node // of a List
	Fields   []Field // of a Map, in the file's order

	size int    // the node count of this subtree, with aliases expanded
	hint string // of the root: see AddHint
}

// AddHint adds to an error about the file whose root is n any mistake that was valid YAML, and is its likely cause.
func (n *Node) AddHint(err error) error {
	if n.hint == "" {
		return err
	}
	return fmt.Errorf("%w; %s", err, n.hint)
}

// fullWidthColon matches a key whose colon was typed with a Chinese input method.
var fullWidthColon = regexp.MustCompile(`^[\s-]*[a-z_]+ ?：|[{,] *[a-z_]+：`)

func findFullWidthColon(lines [][]byte) string {
	if index := slices.IndexFunc(lines, fullWidthColon.Match); index >= 0 {
		return fmt.Sprintf(`line %d has a full-width colon "：" after a key: write ":" and a space`, index+1)
	}
	return ""
}

// Field is an entry of a Map.
type Field struct {
	Key   string
	Line  int
	Value *Node
}

// Error is an error with a line number.
type Error struct {
	Line int
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// Errorf returns an [*Error].
func Errorf(line int, format string, args ...any) error {
	return &Error{Line: line, Err: fmt.Errorf(format, args...)}
}

// Parse parses a single YAML document. Empty input returns a Null node.
// It replaces ${NAME} in values with the result of lookup, such as [os.LookupEnv]; $${NAME} becomes ${NAME}.
func Parse(data []byte, lookup func(name string) (string, bool)) (*Node, error) {
	documents, err := parseDocuments(data, lookup, false)
	if err != nil {
		return nil, err
	}
	if len(documents) > 1 {
		return nil, Errorf(documents[1].Line, "a second document begins here: only one YAML document is supported")
	}
	return documents[0], nil
}

// ParseDocuments is [Parse] for input with several documents. It returns those that are not empty, or else one Null node.
// The items of their lists need [Node.Unpack].
func ParseDocuments(data []byte, lookup func(name string) (string, bool)) ([]*Node, error) {
	return parseDocuments(data, lookup, len(data) > chunkBytes)
}

func parseDocuments(data []byte, lookup func(name string) (string, bool), tryChunks bool) ([]*Node, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	if json.Valid(data) {
		data = jsonEscape.ReplaceAllFunc(data, joinSurrogates)
	}
	lineNumber := 0
	for line := range bytes.Lines(data) {
		if lineNumber++; !utf8.Valid(line) {
			return nil, Errorf(lineNumber, "this is not UTF-8: save the file as UTF-8")
		}
	}
	var documents []*Node
	isRead := false
	if tryChunks {
		documents, isRead = newReader(data, lookup).readChunks(data, chunkBytes)
	}
	if !isRead { // only the whole file gives the right error
		if documents, err = newReader(data, lookup).readDocuments(data); err != nil {
			return nil, err
		}
	}
	documents = slices.DeleteFunc(documents, func(root *Node) bool { return root.Kind == Null })
	hint := ""
	if bytes.Contains(data, []byte("：")) {
		hint = findFullWidthColon(bytes.Split(data, []byte("\n")))
	}
	for _, root := range documents {
		root.hint = hint
	}
	if len(documents) == 0 {
		return []*Node{{Line: 1, hint: hint}}, nil
	}
	return documents, nil
}

// jsonEscape matches surrogate pair escapes, which JSON has and YAML lacks, and escaped backslashes, to skip them.
var jsonEscape = regexp.MustCompile(`\\\\|(?i)\\ud[89ab]..\\ud[c-f]..`)

func joinSurrogates(escape []byte) []byte {
	var text string
	if escape[1] == '\\' || json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &text) != nil {
		return escape
	}
	return []byte(text)
}

// Read parses the file at path, with variables from the environment.
func Read(path string) (*Node, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	root, err := Parse(data, os.LookupEnv)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return root, nil
}

func convertSyntaxError(err error, lines [][]byte) error {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	switch {
	case !ok || syntax.Mark.Line == 0:
		return fmt.Errorf("not valid YAML: %w", err)
	case strings.HasPrefix(syntax.Message, "unknown anchor"): // the parser would quote it
		return Errorf(syntax.Mark.Line, "this alias has no anchor; "+quoteHint, "*")
	}
	problem := syntax.Message
	if syntax.ContextMark.Line != 0 && syntax.ContextMark.Line != syntax.Mark.Line {
		problem += fmt.Sprintf(" (%s from line %d)", syntax.ContextMsg, syntax.ContextMark.Line)
	}
	lineNumber := min(syntax.Mark.Line, len(lines))
	switch line, colonHint := lines[lineNumber-1], findFullWidthColon(lines[:lineNumber]); {
	case colonHint != "":
		problem += "; " + colonHint
	case bytes.HasPrefix(line, []byte("```")):
		problem += "; remove the ``` lines that were copied with it"
	case bytes.Contains(bytes.Join(lines[max(lineNumber-2, 0):lineNumber], nil), []byte("\u00a0")):
		problem += "; this line or the one before has a no-break space, as text from a web page does"
	case bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
		problem += "; indent with spaces, not tabs"
	case bytes.Contains(line, []byte("{{")), bytes.Contains(line, []byte("${")), strings.HasPrefix(syntax.Message, "mapping values"):
		problem += `; a value that holds {{, ${ or ": " may need quotes`
	}
	return Errorf(syntax.Mark.Line, "not valid YAML: %s", problem)
}
