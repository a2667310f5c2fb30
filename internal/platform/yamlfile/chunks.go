package yamlfile

import (
	"bytes"
	"iter"
	"slices"

	"go.yaml.in/yaml/v4"
)

// chunkBytes is the size from which a file is parsed in chunks. The parser's syntax tree takes 20 times the size of its text.
const chunkBytes = 64 << 10

// chunkHeader precedes each chunk after the first, in place of the key whose list the chunk continues.
const chunkHeader = "_:\n"

// chunk is a part of a file. Each after the first begins with what looks like an item of a list under a top-level key.
type chunk struct {
	text   []byte
	line   int // of its first line in the file
	indent int // of its first line
}

// splitChunks only guesses where items begin. readChunks verifies each cut with the parser's result.
func splitChunks(data []byte, minBytes int) iter.Seq[chunk] {
	return func(yield func(chunk) bool) {
		const unknown, noList = -1, -2
		current, start, offset, lineNumber := chunk{line: 1}, 0, 0, 0
		listIndent := noList
		for line := range bytes.Lines(data) {
			lineNumber++
			content := bytes.TrimLeft(line, " ")
			indent, isItem := len(line)-len(content), bytes.HasPrefix(content, []byte("- "))
			switch {
			case len(bytes.TrimSpace(content)) == 0 || content[0] == '#':
			case indent == 0 && !isItem:
				listIndent = unknown
			case listIndent == unknown && isItem:
				listIndent = indent
			case listIndent == unknown:
				listIndent = noList
			case isItem && indent == listIndent && offset-start >= minBytes:
				if current.text = data[start:offset]; !yield(current) {
					return
				}
				current, start = chunk{line: lineNumber, indent: indent}, offset
			}
			offset += len(line)
		}
		current.text = data[start:]
		yield(current)
	}
}

// readChunks is readDocuments with a syntax tree of about minBytes of text at a time. It reports false if the file has an error,
// or cannot be split, such as because of an alias of an anchor in an earlier chunk.
func (r *reader) readChunks(data []byte, minBytes int) (documents []*Node, ok bool) {
	if bytes.Count(data, []byte("\r")) != bytes.Count(data, []byte("\r\n")) || containsAny(data, "\u0085", "\u2028", "\u2029") {
		return nil, false // the parser may count these as line breaks
	}
	var lastSyntax *yaml.Node
	for c := range splitChunks(data, minBytes) {
		text, lineOffset := c.text, 0
		if c.line > 1 {
			if !endsInList(lastSyntax, c.indent) {
				return nil, false
			}
			text, lineOffset = append([]byte(chunkHeader), text...), c.line-2
		}
		clear(r.anchors)
		var roots []*Node
		for syntax, err := range decodeDocuments(text) {
			if err != nil {
				return nil, false
			}
			if c.line > 1 && hasMergeKey(syntax) { // it would have to yield to the keys of earlier chunks
				return nil, false
			}
			shiftLines(syntax, lineOffset)
			root, err := r.readNode(syntax)
			if err != nil {
				return nil, false
			}
			roots, lastSyntax = append(roots, root), syntax
		}
		if len(r.anchors) == 0 { // packing would copy the value of each alias
			packListItems(roots)
		}
		if c.line > 1 {
			if !r.continueDocument(documents[len(documents)-1], roots[0]) {
				return nil, false
			}
			roots = roots[1:]
		}
		documents = append(documents, roots...)
	}
	return documents, true
}

func containsAny(data []byte, texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(data, []byte(text)) })
}

// endsInList reports whether root is a block mapping without merge keys whose last value is a block list with the given indentation.
func endsInList(root *yaml.Node, indent int) bool {
	if root == nil || root.Kind != yaml.MappingNode || root.Style != 0 || root.Column != 1 || root.Anchor != "" {
		return false
	}
	list := root.Content[len(root.Content)-1]
	return list.Kind == yaml.SequenceNode && list.Style == 0 && list.Anchor == "" && list.Column == indent+1 && !hasMergeKey(root)
}

func hasMergeKey(root *yaml.Node) bool {
	return slices.ContainsFunc(root.Content, func(key *yaml.Node) bool { return key.Value == "<<" })
}

func shiftLines(syntax *yaml.Node, offset int) {
	syntax.Line += offset
	for _, child := range syntax.Content {
		shiftLines(child, offset)
	}
}

// continueDocument adds the root of a chunk to the document that it continues. It reports false for a duplicate key, or too many nodes.
func (r *reader) continueDocument(document, continuation *Node) bool {
	list := document.Fields[len(document.Fields)-1].Value
	list.Items = append(list.Items, continuation.Fields[0].Value.Items...)
	for _, field := range continuation.Fields[1:] {
		if slices.ContainsFunc(document.Fields, func(earlier Field) bool { return earlier.Key == field.Key }) {
			return false
		}
		document.Fields = append(document.Fields, field)
	}
	document.size += continuation.size
	return document.size <= r.maxSize
}
