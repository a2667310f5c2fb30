// Package table is the console's table widget. It renders only the visible rows, so its cost does not depend on the row count.
package table

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/style"
)

const (
	gutterWidth = 2 // for the cursor and the mark
	columnGap   = 2
)

// Column defines the layout and content of one column.
type Column[T any] struct {
	Title      string
	Width      int  // minimum width
	MaxWidth   int  // maximum width; 0 means Width
	DropOrder  int  // if the table is too wide, the column with the highest value is dropped first; 0 is never dropped
	AlignRight bool // for numbers
	Cell       func(T) style.Line
}

// Table is a list of rows with a cursor and marks, which track rows by ID across updates.
type Table[T any] struct {
	columns []Column[T]
	id      func(T) string

	rows           []T
	marks          map[string]bool
	cursor, offset int
	pageSize       int
}

// New returns an empty table.
func New[T any](id func(T) string, columns ...Column[T]) *Table[T] {
	return &Table[T]{columns: columns, id: id, marks: map[string]bool{}}
}

// Rows returns the rows, which the caller must not change.
func (t *Table[T]) Rows() []T { return t.rows }

// SetRows replaces the rows. If the row under the cursor was removed, the cursor keeps its index.
func (t *Table[T]) SetRows(rows []T) {
	current, hadRows := t.Current()
	t.rows = rows
	if oldCursor := t.cursor; hadRows && t.Select(t.id(current)) {
		t.offset += t.cursor - oldCursor // keep the row at the same screen position
	}
	t.Move(0)
	marked := t.markedRows()
	t.Unmark()
	for _, row := range marked {
		t.marks[t.id(row)] = true
	}
}

// Current returns the row under the cursor, if there are any.
func (t *Table[T]) Current() (row T, ok bool) {
	if len(t.rows) == 0 {
		return row, false
	}
	return t.rows[t.cursor], true
}

// Select puts the cursor on the row with this id, and reports whether there is one.
func (t *Table[T]) Select(id string) bool {
	index := slices.IndexFunc(t.rows, func(row T) bool { return t.id(row) == id })
	if index >= 0 {
		t.cursor = index
	}
	return index >= 0
}

// Move moves the cursor down, or up if rows is negative, and stops at the ends.
func (t *Table[T]) Move(rows int) { t.cursor = max(min(t.cursor+rows, len(t.rows)-1), 0) }

// Cursor returns the index of the row under the cursor.
func (t *Table[T]) Cursor() int { return t.cursor }

// PageSize returns the number of visible rows at the last render.
func (t *Table[T]) PageSize() int { return max(t.pageSize, 1) }

// Mark marks or unmarks the row under the cursor, and moves on to the next.
func (t *Table[T]) Mark() {
	row, ok := t.Current()
	if !ok {
		return
	}
	if id := t.id(row); t.marks[id] {
		delete(t.marks, id)
	} else {
		t.marks[id] = true
	}
	t.Move(1)
}

// MarkAll marks every row.
func (t *Table[T]) MarkAll() {
	for _, row := range t.rows {
		t.marks[t.id(row)] = true
	}
}

// Unmark clears the marks.
func (t *Table[T]) Unmark() { clear(t.marks) }

// MarkCount returns how many rows are marked.
func (t *Table[T]) MarkCount() int { return len(t.marks) }

// markedRows returns the marked rows, in order.
func (t *Table[T]) markedRows() (marked []T) {
	if len(t.marks) == 0 {
		return nil
	}
	for _, row := range t.rows {
		if t.marks[t.id(row)] {
			marked = append(marked, row)
		}
	}
	return marked
}

// Selection returns the rows that an action applies to: the marked ones, or else the one under the cursor.
func (t *Table[T]) Selection() []T {
	if row, ok := t.Current(); ok && len(t.marks) == 0 {
		return []T{row}
	}
	return t.markedRows()
}

// View renders the header and the rows around the cursor.
func (t *Table[T]) View(width, height int) []style.Line {
	t.pageSize = max(height-1, 1)
	t.offset = max(min(t.offset, t.cursor, len(t.rows)-t.pageSize), t.cursor-t.pageSize+1, 0)
	columns := t.layoutColumns(width - gutterWidth)
	renderRow := func(prefix string, cell func(Column[T]) style.Line) style.Line {
		line := style.Heading.Text(prefix)
		for i, column := range columns {
			if i > 0 {
				line = append(line, style.Space(columnGap)...)
			}
			if column.AlignRight {
				line = append(line, cell(column).FitRight(column.Width)...)
			} else {
				line = append(line, cell(column).Fit(column.Width)...)
			}
		}
		return line.Fit(width)
	}

	lines := []style.Line{renderRow("  ", func(c Column[T]) style.Line { return style.Faint.Text(c.Title) })}
	for i := t.offset; i < min(t.offset+t.pageSize, len(t.rows)); i++ {
		prefix := []byte("  ")
		if i == t.cursor {
			prefix[0] = '>'
		}
		if t.marks[t.id(t.rows[i])] {
			prefix[1] = '*'
		}
		line := renderRow(string(prefix), func(c Column[T]) style.Line { return c.Cell(t.rows[i]) })
		if i == t.cursor {
			line = line.Selected()
		}
		lines = append(lines, line)
	}
	return lines
}

// layoutColumns returns the columns that fit in width, with the free width distributed among them.
func (t *Table[T]) layoutColumns(width int) []Column[T] {
	columns, freeWidth := slices.Clone(t.columns), width+columnGap
	for _, column := range columns {
		freeWidth -= column.Width + columnGap
	}
	for freeWidth < 0 {
		dropped := slices.MaxFunc(columns, func(a, b Column[T]) int { return a.DropOrder - b.DropOrder })
		if dropped.DropOrder == 0 {
			break
		}
		columns = slices.DeleteFunc(columns, func(c Column[T]) bool { return c.Title == dropped.Title })
		freeWidth += dropped.Width + columnGap
	}
	for grown := true; grown; {
		grown = false
		for i := range columns {
			// Columns with a larger MaxWidth grow faster.
			if extra := min(freeWidth, columns[i].MaxWidth-columns[i].Width, 1+columns[i].MaxWidth/40); extra > 0 {
				columns[i].Width, freeWidth, grown = columns[i].Width+extra, freeWidth-extra, true
			}
		}
	}
	return columns
}

// MoveActions returns the key bindings that move the cursor.
func (t *Table[T]) MoveActions() []keys.Action {
	return keys.MoveActions(t.PageSize(), func(rows int) tea.Cmd {
		t.Move(rows)
		return nil
	})
}
