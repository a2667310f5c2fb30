package cli

import (
	"os"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"

	"github.com/tidings/tidings/internal/platform/text"
)

const (
	// minTableWidth is the terminal width from which a table with IDs has room for a message.
	minTableWidth = 160
	// maxEntryLines limits the description of one entry.
	maxEntryLines = 2
	entryIndent   = "  "
)

// getOutputWidth returns $COLUMNS or the terminal's width, and 0 if standard output is a file or a pipe.
func getOutputWidth() int {
	if width, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && width > 0 {
		return width
	}
	width, _, _ := term.GetSize(os.Stdout.Fd()) // 0 after an error
	return width
}

// isNarrow reports whether lists with IDs need printEntry instead of a table.
func (o *output) isNarrow() bool { return o.width > 0 && o.width < minTableWidth }

// printEntry prints one item of a list within o.width: its heading, and below that its wrapped description.
func (o *output) printEntry(heading, description string) {
	o.printLinef("%s", truncateCell(heading, o.width))
	width := max(o.width-len(entryIndent), 1)
	lines := strings.Split(ansi.Wrap(text.ReplaceControls(description), width, ""), "\n")
	if len(lines) > maxEntryLines {
		lines = append(lines[:maxEntryLines-1], strings.Join(lines[maxEntryLines-1:], " "))
	}
	for _, line := range lines {
		o.printLinef("%s%s", entryIndent, truncateCell(line, width))
	}
}
