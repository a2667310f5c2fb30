package yamlfile

import "encoding/binary"

// packListItems packs the items of the lists under top-level keys, which then take a fifth of the memory.
func packListItems(roots []*Node) {
	var buffer []byte
	for _, root := range roots {
		for _, field := range root.Fields {
			for _, item := range field.Value.Items {
				buffer = appendNode(buffer[:0], item)
				*item = Node{Kind: item.Kind, Line: item.Line, Text: string(buffer), isPacked: true}
			}
		}
	}
}

// Unpack returns the node with its content. In a large file from [ParseDocuments],
// an item of a list under a top-level key has only a valid Kind and Line without it.
func (n *Node) Unpack() *Node {
	if !n.isPacked {
		return n
	}
	decoder := nodeDecoder(n.Text)
	return decoder.readNode()
}

func appendNode(data []byte, node *Node) []byte {
	data = appendNumber(appendNumber(data, int(node.Kind)), node.Line)
	switch node.Kind {
	case Null:
	case Scalar:
		isPlain := 0
		if node.Plain {
			isPlain = 1
		}
		data = appendText(appendNumber(data, isPlain), node.Text)
	case List:
		data = appendNumber(data, len(node.Items))
		for _, item := range node.Items {
			data = appendNode(data, item)
		}
	case Map:
		data = appendNumber(data, len(node.Fields))
		for _, field := range node.Fields {
			data = appendNode(appendNumber(appendText(data, field.Key), field.Line), field.Value)
		}
	}
	return data
}

func appendNumber(data []byte, number int) []byte { return binary.AppendUvarint(data, uint64(number)) }
func appendText(data []byte, text string) []byte {
	return append(appendNumber(data, len(text)), text...)
}

// nodeDecoder is the unread part of a result of appendNode.
type nodeDecoder string

func (d *nodeDecoder) readNode() *Node {
	node := &Node{Kind: Kind(d.readNumber()), Line: d.readNumber()}
	switch node.Kind {
	case Null:
	case Scalar:
		node.Plain, node.Text = d.readNumber() == 1, d.readText()
	case List:
		for range d.readNumber() {
			node.Items = append(node.Items, d.readNode())
		}
	case Map:
		for range d.readNumber() {
			node.Fields = append(node.Fields, Field{Key: d.readText(), Line: d.readNumber(), Value: d.readNode()})
		}
	}
	return node
}

func (d *nodeDecoder) readNumber() int {
	number, size := binary.Uvarint([]byte((*d)[:min(len(*d), binary.MaxVarintLen64)]))
	*d = (*d)[size:]
	return int(number)
}

func (d *nodeDecoder) readText() string {
	length := d.readNumber()
	text := (*d)[:length]
	*d = (*d)[length:]
	return string(text)
}
