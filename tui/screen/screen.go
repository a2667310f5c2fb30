// Package screen defines the contract between the root model and its screens, and the dialogs that screens share.
package screen

import (
	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/style"
)

// Screen is a tab, or a view opened above one.
type Screen interface {
	// View returns exactly height lines of width cells.
	View(width, height int) []style.Line
	// Actions returns the key bindings that apply in the current state.
	Actions() []keys.Action
}

// TextInput is a screen that receives every key that none of its actions matches. Global shortcuts are disabled while it is active.
type TextInput interface{ Press(tea.KeyMsg) tea.Cmd }

// Ticker is a screen that refreshes itself after every successful poll, about once a second, while it is active.
type Ticker interface{ Tick() tea.Cmd }

// Handler is a tab that receives the messages that the root model forwards.
type Handler interface{ Handle(tea.Msg) tea.Cmd }

// Root is a screen's view of the root model: it can read this state, and changes it only by sending messages.
// Its methods must not be called from a tea.Cmd, which runs on another goroutine.
type Root interface {
	// Send handles msg before it returns. A message returned by a tea.Cmd could arrive after the next
	// key press, so text typed right after opening a form would trigger the shortcuts of the list below.
	Send(msg tea.Msg)
	Active() Screen // the screen that receives keys
	Identity() api.Identity
	PreviewHidden() bool
}

// Messages that the root model handles.
type (
	// CallbackMsg is a function to run in Update, usually with the result of an API call.
	CallbackMsg func() tea.Cmd
	// OpenMsg pushes Screen onto the stack above the active tab.
	OpenMsg struct{ Screen Screen }
	// CloseMsg removes Screen, and all screens above it, from the stack.
	CloseMsg struct{ Screen Screen }
	// SelectTabMsg activates Tab and clears the stack.
	SelectTabMsg struct{ Tab Screen }
	// NoticeMsg sets the status line. A Success notice expires, and an Error notice is cleared by the next key press.
	NoticeMsg struct {
		Style style.Style
		Text  string
	}
	// ClearNoticeMsg clears the status line if it still shows Notice.
	ClearNoticeMsg struct{ Notice NoticeMsg }
)

// Messages that the root model forwards to every Handler, so that screens need not import each other.
type (
	// TabChangedMsg reports that a tab was selected.
	TabChangedMsg struct{}
	// ShowLogMsg activates the Messages tab with Filter.
	ShowLogMsg struct{ Filter api.Filter }
	// ShowAuditMsg activates the Audit view with Filter.
	ShowAuditMsg struct{ Filter audit.Filter }
	// ResendMsg resends the failed records that match Filter, after confirmation.
	ResendMsg struct{ Filter api.Filter }
	// EditMsg opens the form of Object. If EventID is set, the form suggests the fields of that event.
	EditMsg struct {
		Object  catalog.Object
		EventID string
	}
	// SavedMsg reports that Object was saved. Only the active tab receives it.
	SavedMsg struct{ Object catalog.Object }
	// SendEventMsg opens the test event form. Source may be empty.
	SendEventMsg struct{ Source string }
	// TestChannelMsg sends a test message to Channel, or opens the form for one if OpenForm is set.
	TestChannelMsg struct {
		Channel  *catalog.Channel
		OpenForm bool
	}
)

// FailureStatuses are the statuses that the "failures" key filters by.
var FailureStatuses = []message.Status{message.Failed, message.Expired}
