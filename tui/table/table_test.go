package table_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/tidings/tidings/tui/style"
	"github.com/tidings/tidings/tui/table"
)

func newNameTable(cell func(string) style.Line) *table.Table[string] {
	return table.New(func(row string) string { return row },
		table.Column[string]{Title: "NAME", Width: 6, MaxWidth: 8, Cell: cell},
		table.Column[string]{Title: "BYTES", Width: 5, AlignRight: true, DropOrder: 1, Cell: func(row string) style.Line { return style.Plain.Textf("%d", len(row)) }},
	)
}

func TestSetRowsKeepsCursorAndMarksByID(t *testing.T) {
	tb := newNameTable(style.Plain.Text)
	tb.SetRows([]string{"a", "b", "c"})
	tb.Mark()
	tb.Mark()
	tb.SetRows([]string{"new", "newer", "b", "c"})
	if row, _ := tb.Current(); row != "c" || !slices.Equal(tb.Selection(), []string{"b"}) || tb.MarkCount() != 1 {
		t.Errorf("the cursor is on %q and %v are selected, expected c and [b]", row, tb.Selection())
	}
	tb.SetRows([]string{"new"})
	if !slices.Equal(tb.Selection(), []string{"new"}) {
		t.Errorf("%v are selected, expected the one row that is left", tb.Selection())
	}
}

func TestViewMeasuresCellsAndDropsOptionalColumns(t *testing.T) {
	tb := newNameTable(style.Plain.Text)
	tb.SetRows([]string{"数据库磁盘已满", "🔥 db"})
	for width, expected := range map[int]string{
		17: "  NAME      BYTES\n> 数据库…      21\n  🔥 db         7",
		12: "  NAME      \n> 数据库…   \n  🔥 db     ",
	} {
		if actual := style.Render(tb.View(width, 3)); actual != expected {
			t.Errorf("at %d columns:\n%s\nexpected:\n%s", width, actual, expected)
		}
	}
}

func TestViewRendersOnlyVisibleRows(t *testing.T) {
	var rendered, rows []string
	tb := newNameTable(func(row string) style.Line { rendered = append(rendered, row); return nil })
	for i := range 10_000 {
		rows = append(rows, strconv.Itoa(i))
	}
	tb.SetRows(rows)
	tb.Move(5000)
	tb.View(40, 4)
	if expected := []string{"4998", "4999", "5000"}; !slices.Equal(rendered, expected) {
		t.Errorf("rendered %v, expected %v", rendered, expected)
	}
}
