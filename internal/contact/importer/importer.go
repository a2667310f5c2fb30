// Package importer reads contacts from CSV, as spreadsheets save it, and from NDJSON.
package importer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// Row is one contact of a file, or the reason why it is invalid.
type Row struct {
	Line    int // on which the row begins, from 1
	Contact *contact.Contact
	Err     error

	columns []column // of a CSV file; nil if Contact is complete
	cells   []string
}

// MergeWith returns the contact that results from importing the row over old, which is nil for a new contact.
// A CSV row replaces only the fields that the file has a column for.
func (r Row) MergeWith(old *contact.Contact) (*contact.Contact, error) {
	if old == nil || r.columns == nil {
		return r.Contact, nil
	}
	merged := old.Clone()
	return merged, setCells(merged, r.columns, r.cells)
}

// Parse returns the validated rows of a file, which is NDJSON if it begins with a brace, and otherwise CSV.
// charset is empty for UTF-8. A byte order mark overrides it.
func Parse(data []byte, charset string) (iter.Seq[Row], error) {
	text, err := decodeText(data, charset)
	if err != nil {
		return nil, err
	}
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n")) // Excel's "CSV (Macintosh)"
	}
	switch content := bytes.TrimSpace(text); {
	case len(content) == 0:
		return nil, errors.New("the file is empty")
	case content[0] == '{':
		return compareRows(parseNDJSON(text)), nil
	case content[0] == '[':
		return nil, errors.New("the file is a JSON array: write one object per line, as jq -c '.[]' does")
	}
	rows, err := parseCSV(text)
	if err != nil {
		return nil, err
	}
	return compareRows(rows), nil
}

func decodeText(data []byte, declared string) ([]byte, error) {
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) {
		return nil, errors.New("the file is a workbook: save it as CSV UTF-8")
	}
	charset, err := message.DetectCharset(data, declared)
	if err != nil {
		return nil, err
	}
	if charset != "" {
		encoding, _ := htmlindex.Get(charset) // DetectCharset returns only known names
		if data, err = encoding.NewDecoder().Bytes(data); err != nil {
			return nil, err
		}
	}
	if index := bytes.IndexRune(data, utf8.RuneError); index >= 0 {
		err := fmt.Errorf("is not valid %s: save the file as CSV UTF-8, or set its charset, such as gbk or windows-1252", cmp.Or(charset, "UTF-8"))
		return nil, newError(1+bytes.Count(data[:index], []byte("\n")), err)
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF")), nil
}

func parseNDJSON(text []byte) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		number := 0
		for line := range bytes.Lines(text) {
			number++
			if len(bytes.TrimSpace(line)) == 0 {
				continue
			}
			row := Row{Line: number}
			row.Contact, row.Err = parseLine(line)
			if !yield(row) {
				return
			}
		}
	}
}

func parseLine(line []byte) (*contact.Contact, error) {
	c, err := contact.Decode(line)
	if err == nil {
		return c, c.Normalize()
	}
	if _, isFieldError := errors.AsType[*fielderror.Error](err); !isFieldError {
		return nil, errors.New("is not JSON: each line must be one complete object")
	}
	return nil, err
}

// maxListedErrors is the number of invalid rows that an error describes.
const maxListedErrors = 20

// Errors are the invalid rows of a file.
type Errors struct {
	Count int
	First []Row // in order of Line
}

func newError(line int, err error) *Errors {
	return &Errors{Count: 1, First: []Row{{Line: line, Err: err}}}
}

// Add appends the error of a line.
func (e *Errors) Add(line int, err error) {
	if e.Count++; len(e.First) < maxListedErrors {
		e.First = append(e.First, Row{Line: line, Err: err})
	}
}

// Error describes each listed row on a line of its own.
func (e *Errors) Error() string {
	var lines []string
	for _, row := range e.First {
		lines = append(lines, fmt.Sprintf("line %d: %v", row.Line, row.Err))
	}
	if more := e.Count - len(e.First); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "\n")
}

// Unwrap returns the error of the first row.
func (e *Errors) Unwrap() error { return e.First[0].Err }
