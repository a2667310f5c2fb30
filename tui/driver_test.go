package tui

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/testing/apptest"
	"github.com/tidings/tidings/tui/screen"
)

const (
	enter, esc, tabKey, space = tea.KeyEnter, tea.KeyEsc, tea.KeyTab, tea.KeySpace
	up, down                  = tea.KeyUp, tea.KeyDown
	save, clearLine           = tea.KeyCtrlS, tea.KeyCtrlU
)

// driver runs the root model in a real Bubble Tea program at 80x24.
type driver struct {
	t       *testing.T
	program *tea.Program

	model   *model
	mu      sync.Mutex
	output  string
	changed chan struct{}
}

func startConsole(t *testing.T, server *apptest.Server, key string) *driver {
	t.Helper()
	client := api.NewClient(server.URL, key)
	identity, err := client.Whoami(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	d := &driver{t: t, model: newModel(ctx, client, identity), changed: make(chan struct{}, 1)}
	d.program = tea.NewProgram(d, tea.WithContext(ctx), tea.WithInput(strings.NewReader("")), tea.WithoutRenderer(), tea.WithoutSignalHandler(), tea.WithoutCatchPanics())
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = d.program.Run() // returns when ctx is cancelled
	}()
	t.Cleanup(func() { cancel(); <-done })
	d.press(tea.WindowSizeMsg{Width: 80, Height: 24})
	d.waitUntil("the catalog and the log", func(m *model) bool {
		for _, collection := range m.catalog.Collections {
			if !collection.Loaded {
				return false
			}
		}
		return m.feed.Loaded
	})
	return d
}

func (d *driver) Init() tea.Cmd { return d.model.Init() }
func (d *driver) View() string  { return "" }

func (d *driver) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, cmd := d.model.Update(msg)
	d.output = d.model.View()
	if problem := checkFrame(d.output, d.model.width, d.model.height); problem != "" {
		d.t.Errorf("%s:\n%s", problem, d.output)
	}
	select {
	case d.changed <- struct{}{}:
	default:
	}
	return d, cmd
}

// press sends strings, keys and messages, and returns once the model has processed them.
func (d *driver) press(inputs ...any) *driver {
	for _, input := range inputs {
		d.program.Send(toMsg(input))
	}
	d.program.Send(struct{}{})
	return d
}

// withUpdatesBlocked blocks Update until action returns.
func (d *driver) withUpdatesBlocked(action func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	action()
}

func toMsg(input any) tea.Msg {
	switch input := input.(type) {
	case string:
		return tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(input)}
	case tea.KeyType:
		return tea.KeyMsg{Type: input}
	}
	return input
}

func (d *driver) waitUntil(description string, condition func(*model) bool) *driver {
	d.t.Helper()
	for deadline := time.After(bustest.Timeout); ; {
		d.mu.Lock()
		satisfied, output := condition(d.model), d.output
		d.mu.Unlock()
		if satisfied {
			return d
		}
		select {
		case <-d.changed:
		case <-deadline:
			d.t.Fatalf("timed out waiting for %s; the screen is:\n%s", description, output)
		}
	}
}

// waitForText waits until the output contains all texts, ignoring spacing. A text prefixed with ! must be absent.
func (d *driver) waitForText(texts ...string) *driver {
	d.t.Helper()
	return d.waitUntil(strings.Join(texts, " | "), func(*model) bool {
		output := strings.Join(strings.Fields(d.output), " ")
		for _, text := range texts {
			if text, absent := strings.CutPrefix(text, "!"); strings.Contains(output, text) == absent {
				return false
			}
		}
		return true
	})
}

const monitorKey = "the-key-of-the-monitor"

// startDiskAlertServer starts a server that routes disk events with used >= 90 to the log channel "ops".
func startDiskAlertServer(t *testing.T) *apptest.Server {
	t.Helper()
	t.Parallel()
	server := apptest.Start(t)
	server.Create(catalog.Sources, screen.Document{"name": "monitor", "api_key": monitorKey})
	server.Create(catalog.Templates, `{"name":"disk","content":"Disk {{.used}}% on {{.host}}"}`)
	server.Create(catalog.Channels, `{"name":"ops","type":"log"}`)
	server.Create(catalog.Rules, `{"name":"disks","source_name":"monitor","event":"disk","template_name":"disk","channels":["ops"],
		"conditions":[{"field":"used","op":"gte","value":90}]}`)
	return server
}

func sendDiskEvent(server *apptest.Server, host, used string) {
	server.Notify(monitorKey, `{"event":"disk","data":{"host":"`+host+`","used":`+used+`}}`)
}

// getObject fetches the object with the given name from the server.
func getObject[T catalog.Object](t *testing.T, server *apptest.Server, name string) (obj T) {
	t.Helper()
	page, err := server.Client.List(t.Context(), obj.Kind(), name, 0, 0)
	if err != nil || len(page.Data) != 1 {
		t.Fatalf("the server has %d %s named %q (%v)", len(page.Data), obj.Kind(), name, err)
	}
	return page.Data[0].(T)
}
