package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/platform/text"
)

// output writes to standard output. It strips or escapes terminal control characters.
type output struct {
	json  bool
	width int   // 0 for no limit
	err   error // the first write error
}

func newOutput(cmd *cobra.Command) *output {
	out := &output{width: getOutputWidth()}
	cmd.Flags().BoolVar(&out.json, "json", false, "print JSON [$TIDINGS_JSON]")
	return out
}

// printResult prints value as one line of JSON with --json, and otherwise calls printText.
func (o *output) printResult(value any, printText func()) error {
	if !o.json {
		printText()
		return o.err
	}
	data, err := compactJSON(value)
	if err != nil {
		return err
	}
	var line strings.Builder
	for _, r := range string(data) {
		if r > '~' && text.IsControl(r) { // encoding/json escapes only control characters below U+0020
			fmt.Fprintf(&line, `\u%04x`, r)
		} else {
			line.WriteRune(r)
		}
	}
	o.write(line.String() + "\n")
	return o.err
}

// compactJSON is json.Marshal without HTML escaping.
func compactJSON(value any) ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(data.Bytes()), err
}

func (o *output) printLinef(format string, args ...any) {
	o.write(strings.TrimRightFunc(text.ReplaceControls(fmt.Sprintf(format, args...)), unicode.IsSpace) + "\n")
}

// printBlock prints label and multi-line text, indented to the label's width. It prints nothing if text is empty.
func (o *output) printBlock(label, value string) {
	if value != "" {
		o.write(label + text.FormatBlock(value, strings.Repeat(" ", len(label))) + "\n")
	}
}

func (o *output) write(text string) {
	if o.err == nil {
		_, o.err = io.WriteString(os.Stdout, text)
	}
}

// columnWidths holds the largest display width seen in each column of a table.
type columnWidths []int

func (c *columnWidths) expandToFit(row []string) {
	for i, cell := range row {
		if i == len(*c) {
			*c = append(*c, 0)
		}
		(*c)[i] = max((*c)[i], ansi.StringWidth(text.ReplaceControls(cell)))
	}
}

func (c *columnWidths) formatRow(row []string) string {
	c.expandToFit(row)
	var line strings.Builder
	for i, cell := range row {
		cell = text.ReplaceControls(cell)
		line.WriteString(cell + strings.Repeat(" ", (*c)[i]-ansi.StringWidth(cell)+2))
	}
	return line.String()
}

func (o *output) printTable(rows [][]string) {
	var c columnWidths
	for _, row := range rows {
		c.expandToFit(row)
	}
	for _, row := range rows {
		o.printLinef("%s", c.formatRow(row))
	}
}

// printNotice writes a line that is not part of the result to standard error.
func printNotice(format string, args ...any) {
	fmt.Fprintln(os.Stderr, text.ReplaceControls(fmt.Sprintf(format, args...)))
}

func isTerminal(file *os.File) bool { return term.IsTerminal(file.Fd()) }

// runWithProgress calls work, and shows label and the elapsed time while it runs if standard error is a terminal.
func runWithProgress[T any](label string, work func() (T, error)) (T, error) {
	if !isTerminal(os.Stderr) {
		return work()
	}
	var progress sync.WaitGroup
	defer progress.Wait()
	done := make(chan struct{})
	defer close(done)
	progress.Go(func() {
		for start := time.Now(); ; {
			select {
			case <-time.After(500 * time.Millisecond):
				fmt.Fprintf(os.Stderr, "\r%s… %v", label, time.Since(start).Truncate(time.Second))
			case <-done:
				fmt.Fprint(os.Stderr, "\r"+ansi.EraseLineRight)
				return
			}
		}
	})
	return work()
}
