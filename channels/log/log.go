// Package log writes messages to the server's output, for testing without a provider account.
package log

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/platform/text"
)

// Type returns the log channel, which writes to out.
func Type(out io.Writer) *channels.Type {
	s := &sender{out: out}
	return &channels.Type{
		Name:        "log",
		Label:       "Server output",
		Fields:      []channels.Field{},
		Concurrency: 16,
		New:         func(channels.Config) (*channels.Notifier, error) { return &channels.Notifier{Sender: s}, nil },
	}
}

type sender struct {
	mu  sync.Mutex
	out io.Writer
}

// Send writes a heading and indents the message below it, so that a message cannot forge a server log line.
func (s *sender) Send(_ context.Context, m *channels.Message) (string, error) {
	var entry strings.Builder
	heading := fmt.Sprintf("%s [%s] %s/%s", time.Now().Format(time.DateTime), m.Channel, m.Event.Source, m.Event.Name)
	writeLine(&entry, heading)
	parts := []string{m.Title, m.Text, m.Link}
	if m.TitleFromText {
		parts = parts[1:]
	}
	for _, part := range parts {
		for line := range strings.Lines(part) {
			writeLine(&entry, "    "+strings.TrimRight(line, "\r\n"))
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := io.WriteString(s.out, entry.String()); err != nil {
		return "", err
	}
	return "written", nil
}

// writeLine appends line to entry with terminal control characters escaped.
func writeLine(entry *strings.Builder, line string) {
	for _, r := range line {
		if r != '\t' && text.IsControl(r) {
			entry.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			entry.WriteRune(r)
		}
	}
	entry.WriteByte('\n')
}
