package screen

import (
	"context"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/tui/style"
)

// cooldownFactor limits the polling of a slow request: the pause after a load is this multiple of its duration.
const cooldownFactor = 5

// Loader tracks the requests of a screen that polls the server. The zero value is ready to use.
type Loader struct {
	IsLoaded bool  // a load has succeeded
	Err      error // of the latest load

	generation    int // identifies the latest load
	isLoading     bool
	cooldownUntil time.Time
}

// IsDue reports whether no load is in flight and the cooldown has expired.
func (l *Loader) IsDue() bool { return !l.isLoading && time.Now().After(l.cooldownUntil) }

// Load runs call, and passes its result to onLoaded unless it fails or a later load has started.
func (l *Loader) Load[T any](s Session, call func(context.Context) (T, error), onLoaded func(T)) tea.Cmd {
	l.generation++
	l.isLoading = true
	generation, startedAt := l.generation, time.Now()
	return s.Fetch(call, func(result T, err error) tea.Cmd {
		if generation != l.generation {
			return nil
		}
		l.isLoading, l.Err = false, err
		if err == nil {
			l.IsLoaded, l.cooldownUntil = true, time.Now().Add(cooldownFactor*time.Since(startedAt))
			onLoaded(result)
		}
		return nil
	})
}

// RenderError returns a note that marks the data on screen as outdated, or nil if the latest load succeeded.
func (l *Loader) RenderError() style.Line {
	if l.Err == nil {
		return nil
	}
	return style.Error.Text("outdated: " + l.Err.Error())
}
