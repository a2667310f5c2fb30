package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v4"
)

// maxAliasNodes limits the nodes that alias expansion may add, because nested aliases grow exponentially.
const maxAliasNodes = 1 << 20

// quoteHint is the error suffix for a scalar that YAML parses as other syntax.
const quoteHint = "if the value really begins with %s, put it in quotes"

// reader converts the parser's syntax tree to nodes.
type reader struct {
	lookup  func(name string) (string, bool)
	anchors map[*yaml.Node]*Node
	maxSize int
}

func newReader(data []byte, lookup func(name string) (string, bool)) *reader {
	return &reader{lookup: lookup, anchors: map[*yaml.Node]*Node{}, maxSize: len(data) + maxAliasNodes}
}

// decodeDocuments yields the root of each document's syntax tree. It ends after an error.
func decodeDocuments(data []byte) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
			var document yaml.Node
			if err := decoder.Decode(&document); err != nil {
				if !errors.Is(err, io.EOF) {
					yield(nil, err)
				}
				return
			}
			if !yield(document.Content[0], nil) {
				return
			}
		}
	}
}

func (r *reader) readDocuments(data []byte) (documents []*Node, err error) {
	for syntax, err := range decodeDocuments(data) {
		if err != nil {
			return nil, convertSyntaxError(err, bytes.Split(data, []byte("\n")))
		}
		root, err := r.readNode(syntax)
		if err != nil {
			return nil, err
		}
		documents = append(documents, root)
	}
	return documents, nil
}

func (r *reader) readNode(syntax *yaml.Node) (node *Node, err error) {
	switch {
	case syntax.Style&yaml.TaggedStyle != 0 && syntax.ShortTag() != "!!str":
		return nil, Errorf(syntax.Line, "tags are not supported; "+quoteHint, "!")
	case syntax.Kind == yaml.AliasNode:
		if node = r.anchors[syntax.Alias]; node == nil {
			err = Errorf(syntax.Line, "recursive alias: it is inside its own anchor")
		}
	case syntax.Kind == yaml.MappingNode:
		node, err = r.readMapping(syntax)
	case syntax.Kind == yaml.SequenceNode:
		node, err = r.readList(syntax)
	case syntax.ShortTag() != "!!null":
		node, err = r.readScalar(syntax)
	case syntax.Anchor != "":
		return nil, Errorf(syntax.Line, "this anchor has no value; "+quoteHint, "&")
	default:
		node = &Node{Line: syntax.Line, size: 1}
	}
	if syntax.Anchor != "" {
		r.anchors[syntax] = node
	}
	return node, err
}

var variablePattern = regexp.MustCompile(`\$?\$\{[A-Za-z_]\w*\}`)

// Escape escapes every ${NAME} in text, so that [Parse] does not expand it.
func Escape(text string) string { return variablePattern.ReplaceAllString(text, "$$$0") }

func (r *reader) readScalar(syntax *yaml.Node) (_ *Node, err error) {
	text := variablePattern.ReplaceAllStringFunc(syntax.Value, func(match string) string {
		if match[1] == '$' {
			return match[1:]
		}
		name := match[2 : len(match)-1]
		value, ok := r.lookup(name)
		if !ok && err == nil {
			err = Errorf(syntax.Line, "the environment variable %s is not set", name)
		}
		return value
	})
	return &Node{Kind: Scalar, Line: syntax.Line, Text: text, Plain: syntax.Style == 0, size: 1}, err
}

// readChild reads a child value and adds its size to parent.size.
func (r *reader) readChild(parent *Node, syntax *yaml.Node) (*Node, error) {
	node, err := r.readNode(syntax)
	if err != nil {
		return nil, err
	}
	if parent.size += node.size; parent.size > r.maxSize {
		return nil, Errorf(syntax.Line, "aliases expand to more than %d values", maxAliasNodes)
	}
	return node, nil
}

func (r *reader) readList(syntax *yaml.Node) (*Node, error) {
	node := &Node{Kind: List, Line: syntax.Line, size: 1}
	for _, value := range syntax.Content {
		item, err := r.readChild(node, value)
		if err != nil {
			return nil, err
		}
		node.Items = append(node.Items, item)
	}
	return node, nil
}

func (r *reader) readMapping(syntax *yaml.Node) (*Node, error) {
	node := &Node{Kind: Map, Line: syntax.Line, size: 1}
	lines := map[string]int{} // line number by key
	var bases []*Node
	for pair := range slices.Chunk(syntax.Content, 2) {
		key := pair[0]
		if key.Kind != yaml.ScalarNode {
			return nil, Errorf(key.Line, "a key must be text; "+quoteHint, "{{")
		}
		value, err := r.readChild(node, pair[1])
		switch {
		case err != nil:
			return nil, err
		case syntax.Style&yaml.FlowStyle != 0 && value.Kind == Null && pair[1].Value == "":
			// Do not quote the key: in {password:a} and {password: a,b} it contains part of the password.
			return nil, Errorf(key.Line, "between { and }, a key needs a colon, a space and a value, and a value with a comma needs quotes")
		case lines[key.Value] != 0:
			return nil, Errorf(key.Line, "the key %q is on line %d already", key.Value, lines[key.Value])
		case key.ShortTag() != "!!merge":
			lines[key.Value], node.Fields = key.Line, append(node.Fields, Field{Key: key.Value, Line: key.Line, Value: value})
		case value.Kind == List:
			bases = append(bases, value.Items...)
		default:
			bases = append(bases, value)
		}
	}
	for _, base := range bases {
		if base.Kind != Map {
			return nil, Errorf(node.Line, "the value of << must be a mapping or a list of mappings")
		}
		for _, field := range base.Fields {
			if lines[field.Key] == 0 {
				lines[field.Key], node.Fields = field.Line, append(node.Fields, field)
			}
		}
	}
	return node, nil
}
