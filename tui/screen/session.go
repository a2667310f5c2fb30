package screen

import (
	"context"
	"fmt"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/muesli/termenv"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/style"
)

// ReadTimeout is the timeout of an API call that only reads.
const ReadTimeout = 30 * time.Second

// SampleBody is the request body of test events and examples.
const SampleBody = `{"event":"hello","data":{"host":"db-2","text":"It works"}}`

// Session gives a screen the API client and its connection to the root model. It is immutable and passed by value.
type Session struct {
	Root
	Context context.Context // cancelled when the console exits
	Client  *api.Client
}

// Open pushes a screen onto the stack above the active tab.
func (s Session) Open(screen Screen) { s.Send(OpenMsg{screen}) }

// Close removes a screen, and all screens above it, from the stack.
func (s Session) Close(screen Screen) { s.Send(CloseMsg{screen}) }

// ShowSuccess shows text in the status line for a few seconds.
func (s Session) ShowSuccess(text string) { s.Send(NoticeMsg{style.Success, text}) }

// ShowError shows text in the status line until the next key press.
func (s Session) ShowError(text string) { s.Send(NoticeMsg{style.Error, text}) }

// CanEdit reports whether the API key may edit the catalog.
func (s Session) CanEdit() bool { return s.Identity().Role.Includes(api.Editor) }

// CanRun reports whether the role of the API key permits action.
func (s Session) CanRun(action keys.Action) bool {
	return s.Identity().Role.Includes(action.GetRequiredRole())
}

// Action returns a key binding that sends msg to the root model.
func (s Session) Action(keyNames, label string, flags keys.Flag, msg tea.Msg) keys.Action {
	return keys.BindSync(keyNames, label, flags, func() { s.Send(msg) })
}

// ChannelActions returns the key bindings for a channel, on every tab that lists channels.
func (s Session) ChannelActions(channel *catalog.Channel) []keys.Action {
	return []keys.Action{
		s.Action("t", "test", keys.NeedsEditor, TestChannelMsg{Channel: channel}),
		s.Action("T", "test with…", keys.NeedsEditor|keys.HelpOnly, TestChannelMsg{Channel: channel, OpenForm: true}),
		s.Action("r", "resend failed", keys.NeedsResponder, ResendMsg{api.Filter{Channel: channel.Name}}),
	}
}

// HistoryAction returns the key binding that shows the audit entries of an object.
func (s Session) HistoryAction(kind catalog.Kind, name string) keys.Action {
	return s.Action("h", "history", 0, ShowAuditMsg{audit.Filter{Kind: string(kind), Name: name}})
}

// RunAsync runs work in a tea.Cmd, and then calls onDone with its result in Update.
func RunAsync[T any](work func() (T, error), onDone func(T, error) tea.Cmd) tea.Cmd {
	return func() tea.Msg {
		result, err := work()
		return CallbackMsg(func() tea.Cmd { return onDone(result, err) })
	}
}

// CallWithTimeout runs call with a context that expires after timeout.
func CallWithTimeout[T any](ctx context.Context, timeout time.Duration, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return call(ctx)
}

// Fetch runs a read-only API call with ReadTimeout, and then calls onDone in Update.
func (s Session) Fetch[T any](call func(context.Context) (T, error), onDone func(T, error) tea.Cmd) tea.Cmd {
	return RunAsync(func() (T, error) { return CallWithTimeout(s.Context, ReadTimeout, call) }, onDone)
}

// RunWithProgress runs a user-initiated API call without a timeout. The status line shows description
// during the call, and the error if it fails. onDone is called only on success.
func (s Session) RunWithProgress[T any](description string, call func(context.Context) (T, error), onDone func(T) tea.Cmd) tea.Cmd {
	progress := NoticeMsg{style.Faint, description + "…"}
	s.Send(progress)
	return RunAsync(func() (T, error) { return call(s.Context) }, func(result T, err error) tea.Cmd {
		s.Send(ClearNoticeMsg{progress})
		if err != nil {
			s.ShowError(formatError(err))
			return nil
		}
		return onDone(result)
	})
}

// RunForEach runs call for each item, continuing after rejected requests, and shows the summary that report returns.
func (s Session) RunForEach[S, T any](items []S, call func(context.Context, S) (T, error), report func(done []T) (string, tea.Cmd)) tea.Cmd {
	var lastErr error
	return s.RunWithProgress("Working", func(ctx context.Context) (done []T, _ error) {
		for _, item := range items {
			result, err := call(ctx, item)
			if err == nil {
				done = append(done, result)
				continue
			}
			lastErr = err
			if api.StatusOf(err) == 0 { // no HTTP response: the server is unreachable
				break
			}
		}
		if done == nil {
			return nil, lastErr
		}
		return done, nil
	}, func(done []T) tea.Cmd {
		text, cmd := report(done)
		s.ShowBatchResult(text, len(items)-len(done), formatError(lastErr))
		return cmd
	})
}

// formatError replaces the server's explanation of If-Match, which the user did not send.
func formatError(err error) string {
	if api.IsStale(err) {
		return "Someone else has just changed it. Review the current version and try again."
	}
	return fmt.Sprint(err)
}

// After runs next in Update after delay.
func After(delay time.Duration, next CallbackMsg) tea.Cmd {
	return tea.Tick(delay, func(time.Time) tea.Msg { return next })
}

// ShowBatchResult shows summary, as an error with reason appended if skippedCount is positive.
func (s Session) ShowBatchResult(summary string, skippedCount int, reason string) {
	s.ShowSuccess(summary)
	if skippedCount > 0 {
		s.ShowError(fmt.Sprintf("%s Skipped %s: %s", summary, format.Number(skippedCount), reason))
	}
}

// BackAction returns the esc binding that closes a screen.
func (s Session) BackAction(from Screen) keys.Action {
	return keys.BindSync("esc", "back", 0, func() { s.Close(from) })
}

// CopyToClipboard copies text with OSC 52, which also works over SSH. what names the text in the status line.
func (s Session) CopyToClipboard(what, text string) tea.Cmd {
	s.ShowSuccess("Copied " + what + ".")
	return func() tea.Msg { termenv.Copy(text); return nil }
}

// NotifyURL returns the URL to which sources post events.
func (s Session) NotifyURL() string { return s.Client.URL + api.Prefix + "/notify" }

// CurlCommand returns a curl command that posts SampleBody with the API key.
func (s Session) CurlCommand(key string) string {
	return fmt.Sprintf("curl %s \\\n  -H \"Authorization: Bearer %s\" \\\n  -d '%s'", s.NotifyURL(), key, SampleBody)
}
