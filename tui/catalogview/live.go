package catalogview

import (
	"context"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
)

// liveState is the current state of each object of a list, which the server computes and the catalog does not have.
type liveState[T any] struct {
	session screen.Session
	load    func(context.Context) ([]T, error)
	getID   func(T) int64

	loader screen.Loader
	byID   map[int64]T
}

func (s *liveState[T]) refresh() tea.Cmd {
	if !s.loader.IsDue() {
		return nil
	}
	return s.loader.Load(s.session, s.load, func(states []T) {
		s.byID = make(map[int64]T, len(states))
		for _, state := range states {
			s.byID[s.getID(state)] = state
		}
	})
}

// getState returns the zero value after an error, so that no stale state looks current.
func (s *liveState[T]) getState(id int64) (state T) {
	if s.loader.Err == nil {
		state = s.byID[id]
	}
	return state
}

// writeError writes why the state is unknown, if it is.
func (s *liveState[T]) writeError(out *style.Builder) {
	if s.loader.Err != nil {
		out.AddField("Error", style.Error, s.loader.Err.Error())
	}
}
