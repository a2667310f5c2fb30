// Package tui is the terminal console. It uses only the admin API.
//
// This package is the root model: a tab bar, and a stack of screens (details, forms, dialogs) above the active tab.
// Each screen implements [screen.Screen] and reaches the root model and other tabs only by message. All state
// belongs to Bubble Tea's goroutine: an API call runs in a tea.Cmd, and its result returns as a [screen.CallbackMsg].
package tui

import (
	"context"
	"os"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/tui/screen"
)

// Run shows the console until the user quits or ctx is cancelled.
// If the server is unreachable at startup or rejects the key, it returns the error without entering the alternate screen.
func Run(ctx context.Context, client *api.Client) error {
	identity, err := screen.CallWithTimeout(ctx, screen.ReadTimeout, client.Whoami)
	if err != nil {
		return err
	}
	sessionCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := newModel(sessionCtx, client, identity)
	m.noColor, m.ascii = os.Getenv("NO_COLOR") != "", os.Getenv("TIDINGS_ASCII") != ""
	if m.noColor {
		lipgloss.SetColorProfile(termenv.ANSI) // otherwise Lip Gloss also drops bold and reverse, which hides the caret
	}
	// The caller handles signals: Bubble Tea's handler deadlocks if the same signal also cancels ctx.
	_, err = tea.NewProgram(m, tea.WithContext(ctx), tea.WithAltScreen(), tea.WithoutSignalHandler()).Run()
	if ctx.Err() != nil {
		return nil // cancellation is a normal exit
	}
	return err
}
