package markup

import (
	"github.com/yuin/goldmark/v2/ast"
	extast "github.com/yuin/goldmark/v2/extension/ast"
)

// Mail clients ignore style sheets, so every element has its own style.
const (
	tableStartTag = `<table style="border-collapse:collapse">`
	cellStyle     = "border:1px solid #ccc;padding:4px 8px;text-align:"
)

// addTableNode adds a table, a row or a cell as HTML. Only a document with hasTables has such nodes.
func (r *markdownReader) addTableNode(node ast.Node) {
	startTag, endTag := "<tr>", "</tr>\n"
	switch n := node.(type) {
	case *extast.Table:
		startTag, endTag = tableStartTag+"\n", "</table>"
	case *extast.TableBody:
		startTag, endTag = "<tbody>", "</tbody>"
	case *extast.TableCell:
		name, alignment := "td", "left"
		if n.Parent().Kind() == extast.KindTableHeader {
			name = "th"
		}
		if n.Alignment == extast.AlignRight || n.Alignment == extast.AlignCenter {
			alignment = n.Alignment.String()
		}
		startTag, endTag = "<"+name+` style="`+cellStyle+alignment+`">`, "</"+name+">"
	}
	outer := r.attributes
	r.addRun(tableTag, startTag)
	if node.Kind() == extast.KindTableCell {
		r.addChildren(node)
	} else {
		for child := node.FirstChild(); child != nil; child = child.NextSibling() {
			r.addTableNode(child)
		}
	}
	r.attributes = outer // an element that the template left open ends with its cell
	r.addRun(tableTag, endTag)
}

func (doc *document) startsWithTable() bool { return len(doc.runs) > 0 && doc.runs[0].kind == tableTag }
