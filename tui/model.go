package tui

import (
	"context"
	"fmt"
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/tui/cache"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
)

const (
	pollInterval   = time.Second
	noticeDuration = 6 * time.Second // of a success notice
	pollTimeout    = 5 * time.Second
)

// notice is the content of the status line.
type notice struct {
	screen.NoticeMsg
	shownAt time.Time
}

// model is the root model. It routes keys and messages to the screens, and polls the server.
type model struct {
	session  screen.Session
	identity api.Identity
	catalog  *cache.Catalog
	stats    *cache.Stats
	feed     *cache.Feed

	tabs     []tab
	tabIndex int
	stack    []screen.Screen // screens open above the active tab
	notice   notice
	commands []tea.Cmd // collected during the current Update

	width, height                 int
	previewHidden, noColor, ascii bool
}

func newModel(ctx context.Context, client *api.Client, identity api.Identity) *model {
	m := &model{identity: identity, stats: &cache.Stats{}}
	m.session = screen.Session{Root: m, Context: ctx, Client: client}
	m.catalog, m.feed = cache.NewCatalog(m.session), cache.NewFeed(m.session)
	m.tabs = m.newTabs()
	return m
}

// Init implements tea.Model.
func (m *model) Init() tea.Cmd { return m.poll() }

// Update implements tea.Model.
func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	m.Send(msg)
	cmd := tea.Batch(m.commands...)
	m.commands = nil
	return m, cmd
}

// Send implements screen.Root.
func (m *model) Send(msg tea.Msg) {
	switch msg := msg.(type) {
	case screen.CallbackMsg:
		m.enqueue(msg())
	case tea.KeyMsg:
		m.enqueue(m.handleKey(msg))
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case screen.OpenMsg:
		m.stack = append(m.stack, msg.Screen)
	case screen.CloseMsg:
		if index := slices.Index(m.stack, msg.Screen); index >= 0 {
			m.stack = slices.Delete(m.stack, index, len(m.stack))
		}
	case screen.SelectTabMsg:
		m.selectTab(slices.IndexFunc(m.tabs, func(t tab) bool { return t.screen == msg.Tab }))
	case screen.NoticeMsg:
		m.notice = notice{msg, time.Now()}
	case screen.ClearNoticeMsg:
		if m.notice.NoticeMsg == msg.Notice {
			m.notice = notice{}
		}
	case screen.SavedMsg:
		m.forward(msg, m.tabs[m.tabIndex])
	default:
		m.forward(msg, m.tabs...)
	}
}

func (m *model) enqueue(cmd tea.Cmd) { m.commands = append(m.commands, cmd) }

func (m *model) forward(msg tea.Msg, tabs ...tab) {
	for _, t := range tabs {
		if handler, ok := t.screen.(screen.Handler); ok {
			m.enqueue(handler.Handle(msg))
		}
	}
}

// Active implements screen.Root.
func (m *model) Active() screen.Screen {
	if len(m.stack) == 0 {
		return m.tabs[m.tabIndex].screen
	}
	return m.stack[len(m.stack)-1]
}

// Identity implements screen.Root.
func (m *model) Identity() api.Identity { return m.identity }

// PreviewHidden implements screen.Root.
func (m *model) PreviewHidden() bool { return m.previewHidden }

func (m *model) handleKey(key tea.KeyMsg) tea.Cmd {
	if key.Type == tea.KeyCtrlC {
		return tea.Quit
	}
	if key.Type == tea.KeyRunes && len(key.Runes) > 1 && !key.Paste { // fast typing arrives as one KeyMsg with several runes
		var cmds []tea.Cmd
		for _, r := range key.Runes {
			cmds = append(cmds, m.handleKey(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}}))
		}
		return tea.Batch(cmds...)
	}
	if m.notice.Style == style.Error {
		m.notice = notice{}
	}
	action, found := keys.Find(m.allActions(), key)
	switch top, isTextInput := m.Active().(screen.TextInput); {
	case found && !m.session.CanRun(action):
		m.session.ShowError(fmt.Sprintf("This action requires the role %s. The key %s has the role %s.", action.GetRequiredRole(), m.identity.Name, m.identity.Role))
	case found:
		return action.Run()
	case isTextInput:
		return top.Press(key)
	}
	return nil
}

// allActions returns the key bindings of the active screen, followed by the global ones.
func (m *model) allActions() []keys.Action {
	actions := m.Active().Actions()
	if _, isTextInput := m.Active().(screen.TextInput); isTextInput {
		return actions
	}
	for i, t := range m.tabs {
		actions = append(actions, keys.BindSync(t.key, t.name, keys.Global|keys.HelpOnly, func() { m.selectTab(i) }).If(t.key != ""))
	}
	return append(actions,
		keys.BindSync("tab", "next tab", keys.Global|keys.HelpOnly, func() { m.selectTab(m.tabIndex + 1) }),
		keys.BindSync("shift+tab", "previous tab", keys.Global|keys.HelpOnly, func() { m.selectTab(m.tabIndex - 1) }),
		keys.BindSync("p", "show or hide preview", keys.Global|keys.HelpOnly, func() { m.previewHidden = !m.previewHidden }),
		keys.Bind("ctrl+r", "reload", keys.Global|keys.HelpOnly, m.reload),
		keys.BindSync(":", "views", keys.Global, m.openCommandPrompt),
		keys.BindSync("?", "help", keys.Global, func() { openHelp(m.session, m.availableActions()) }),
		keys.Bind("q ctrl+c", "quit", keys.Global, func() tea.Cmd { return tea.Quit }),
	)
}

// availableActions returns the actions that apply in the current state and that the API key's role permits.
func (m *model) availableActions() []keys.Action {
	return slices.DeleteFunc(m.allActions(), func(a keys.Action) bool {
		return a.Run == nil || !m.session.CanRun(a)
	})
}

func (m *model) selectTab(index int) {
	m.tabIndex, m.stack = (index+len(m.tabs))%len(m.tabs), nil
	m.Send(screen.TabChangedMsg{})
}

func (m *model) reload() tea.Cmd {
	m.catalog.Invalidate()
	m.session.ShowSuccess("Reloaded.")
	return tea.Batch(m.catalog.Refresh(), m.feed.Restart())
}

// poll fetches the server's stats, refreshes the caches and the active screen, and schedules the next poll.
func (m *model) poll() tea.Cmd {
	type response struct {
		stats    api.Stats
		identity api.Identity
	}
	identity, reconnecting := m.identity, m.stats.Err != nil
	request := func(ctx context.Context) (resp response, err error) {
		resp.identity = identity
		if resp.stats, err = m.session.Client.Stats(ctx); err == nil && reconnecting { // a restart may have changed the role or version
			resp.identity, err = m.session.Client.Whoami(ctx)
		}
		return resp, err
	}
	return screen.RunAsync(func() (response, error) { return screen.CallWithTimeout(m.session.Context, pollTimeout, request) }, func(resp response, err error) tea.Cmd {
		if m.notice.Style == style.Success && time.Since(m.notice.shownAt) > noticeDuration {
			m.notice = notice{}
		}
		nextPoll := screen.After(pollInterval, m.poll)
		m.stats.Err = err
		if err != nil {
			return nextPoll
		}
		if reconnecting || resp.stats.CatalogRevision != m.stats.Latest.CatalogRevision {
			m.catalog.Invalidate()
		}
		m.identity = resp.identity
		m.stats.Record(resp.stats)
		cmds := []tea.Cmd{nextPoll, m.catalog.Refresh(), m.feed.Tick()}
		if top, ok := m.Active().(screen.Ticker); ok {
			cmds = append(cmds, top.Tick())
		}
		return tea.Batch(cmds...)
	})
}
