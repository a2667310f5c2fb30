package importer

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/tidings/tidings/internal/contact"
)

// maxHeaderLine is the last line on which the header is looked for. Titles, notes and a sep= line may precede it.
const maxHeaderLine = 20

var delimiters = []rune{',', ';', '\t', '|'}

func parseCSV(text []byte) (iter.Seq[Row], error) {
	header, err := findHeader(text)
	if err != nil {
		return nil, err
	}
	columns, err := parseColumns(header.cells)
	if err != nil {
		return nil, newError(header.line, err)
	}
	return func(yield func(Row) bool) {
		reader := newCSVReader(text[header.endOffset:], header.delimiter)
		lineOffset := bytes.Count(text[:header.endOffset], []byte("\n"))
		for {
			cells, err := reader.Read()
			if errors.Is(err, io.EOF) {
				return
			}
			row := Row{columns: columns, cells: cells}
			if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
				row.Line, row.Err = syntax.StartLine, fmt.Errorf(`%w: enclose a cell that contains a quote in quotes, and write the quote as ""`, syntax.Err)
			} else if isBlank(cells) {
				continue
			} else {
				row.Line, _ = reader.FieldPos(0)
				row.Contact, row.Err = parseCells(columns, cells)
			}
			row.Line += lineOffset
			if !yield(row) {
				return
			}
		}
	}, nil
}

func newCSVReader(text []byte, delimiter rune) *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(text))
	// With a tab as the delimiter, trimming would swallow empty cells.
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = delimiter, -1, delimiter != '\t'
	return reader
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return trimCell(cell) != "" })
}

// trimCell also removes the invisible characters that copying from a web page or a phone's address book adds.
func trimCell(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

type header struct {
	cells     []string
	delimiter rune
	line      int
	endOffset int
}

// findHeader returns the first line that has the cell "name" when it is split at one of delimiters.
func findHeader(text []byte) (h header, err error) {
	for line := range bytes.Lines(text) {
		if h.line++; h.line > maxHeaderLine {
			break
		}
		h.endOffset += len(line)
		for _, h.delimiter = range delimiters {
			h.cells, err = newCSVReader(line, h.delimiter).Read()
			if err == nil && slices.ContainsFunc(h.cells, func(cell string) bool { return normalizeTitle(cell) == nameColumn }) {
				return h, nil
			}
		}
	}
	return h, newError(1, fmt.Errorf("the file has no header row with a column %q; %s", nameColumn, describeColumns()))
}

func parseCells(columns []column, cells []string) (*contact.Contact, error) {
	// A short row may be a truncated one, and a long one has shifted cells.
	if len(cells) < len(columns) || !isBlank(cells[len(columns):]) {
		return nil, fmt.Errorf("the row has %d cells, but the header has %d", len(cells), len(columns))
	}
	c := new(contact.Contact)
	return c, setCells(c, columns, cells)
}
