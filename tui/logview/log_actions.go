package logview

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/screen"
)

// selection is the target of an action: the listed records, or all records that match filter.
type selection struct {
	records   []*api.LogRecord
	filter    *api.Filter
	onConfirm func()                     // optional; called when the user confirms
	onDeleted func(ids []string) tea.Cmd // ids is nil for a filter
}

// recordActions returns the key bindings for target, in the list and in the detail screen. current is the displayed record.
func (l *Log) recordActions(target selection, current *api.LogRecord) []keys.Action {
	appliesTo := func(predicate func(*api.LogRecord) bool) bool {
		return target.filter != nil || slices.ContainsFunc(target.records, predicate)
	}
	single, parsed := len(target.records) == 1, current.Status != message.Invalid && hasEvent(current)
	ruleFlags := keys.NeedsEditor | keys.HelpOnly
	if current.Status == message.Unmatched {
		ruleFlags = keys.NeedsEditor
	}
	return []keys.Action{
		l.Action("n", "new rule", ruleFlags, screen.EditMsg{
			Object: &catalog.Rule{SourceName: current.Source, Event: current.Event, Enabled: true}, EventID: current.EventID,
		}).If(single && parsed),
		keys.Bind("r", "resend", keys.NeedsResponder, func() tea.Cmd { return l.resend(target, "") }).If(appliesTo(canResend)),
		keys.BindSync("o", "resend to…", keys.NeedsResponder, func() { l.resendToOtherChannel(target) }).If(appliesTo(canResend)),
		keys.Bind("R", "replay", keys.NeedsEditor, func() tea.Cmd { return l.replay(target) }).If(appliesTo(hasEvent)),
		keys.Bind("i", "ignore", keys.NeedsResponder, func() tea.Cmd { return l.ignore(target) }).If(appliesTo(canIgnore)),
		l.Action("z", "silence", keys.NeedsResponder, screen.EditMsg{
			Object: newSilence(current), EventID: current.EventID,
		}).If(single && parsed),
		keys.Bind("x", "delete", keys.NeedsEditor|keys.Destructive, func() tea.Cmd { return l.deleteRecords(target) }),
		keys.Bind("c", "copy id", keys.HelpOnly, func() tea.Cmd { return l.CopyToClipboard("the record ID", current.ID) }).If(single),
	}
}

// newSilence returns a draft that silences the event of record.
func newSilence(record *api.LogRecord) *catalog.Silence {
	if strings.HasPrefix(record.Event, "incident.") { // a silence matches the alerts, whose events have other names
		return &catalog.Silence{SourceName: record.Source}
	}
	return &catalog.Silence{SourceName: record.Source, Event: record.Event}
}

func hasEvent(r *api.LogRecord) bool  { return r.Status != message.Rejected }
func canResend(r *api.LogRecord) bool { return r.ChannelID != 0 && !r.Status.IsWaiting() }
func canIgnore(r *api.LogRecord) bool { return r.Status.IsWaiting() || r.Status == message.Failed }

// bulkAction is an operation on the log records, or their events, that match a filter.
type bulkAction struct {
	verb, pastTense string
	noun            string // what the operation counts
	emptyMessage    string // shown when no record qualifies
	flags           keys.Flag
	describe        func(recipients string) string // returns the confirmation text
	applyToFilter   func(ctx context.Context, filter api.Filter, dryRun bool) (api.BulkResult, error)
	onDone          func(ids []string) tea.Cmd // optional
}

// recordAction is a bulkAction that can also be applied to records by ID.
type recordAction struct {
	bulkAction
	appliesTo     func(*api.LogRecord) bool
	applyToRecord func(ctx context.Context, id string) error
}

func (l *Log) resend(target selection, toChannel string) tea.Cmd {
	var statusNote string
	if target.filter != nil && target.filter.Statuses == nil {
		statusNote = "Only failed and expired messages are included.\n"
	}
	return l.confirmAndRun(target, recordAction{
		verb: "Resend", pastTense: "Resent", noun: "message", emptyMessage: "Nothing to resend: no matching message has failed or expired.", appliesTo: canResend,
		describe: func(recipients string) string {
			return statusNote + "This reaches " + cmp.Or(toChannel, recipients) + "."
		},
		applyToRecord: func(ctx context.Context, id string) error {
			_, err := l.Client.Resend(ctx, id, toChannel)
			return err
		},
		applyToFilter: func(ctx context.Context, filter api.Filter, dryRun bool) (api.BulkResult, error) {
			return l.Client.ResendAll(ctx, filter, toChannel, dryRun)
		},
	})
}

func (l *Log) resendToOtherChannel(target selection) {
	e := l.OpenEditor("Resend to another channel", "continue", nil, func(*form.Form) []form.Field {
		return []form.Field{{Key: "channel", Label: "Channel", Kind: form.Choice, Required: true, Options: l.catalog.Options(catalog.Channels),
			Help: "Each message is sent to this channel as a new record. The original record is unchanged."}}
	})
	e.Disposable = true
	e.Submit = func() tea.Cmd {
		if _, err := e.Document(); err != nil {
			e.ShowFieldError(err)
			return nil
		}
		e.Close(e)
		return l.resend(target, e.Text("channel"))
	}
	e.ShowOptions()
}

func (l *Log) ignore(target selection) tea.Cmd {
	return l.confirmAndRun(target, recordAction{
		verb: "Ignore", pastTense: "Ignored", noun: "message", emptyMessage: "Nothing to ignore: no matching message is waiting or has failed.", appliesTo: canIgnore,
		describe: func(recipients string) string { return "No further attempts are made for " + recipients + "." },
		applyToRecord: func(ctx context.Context, id string) error {
			_, err := l.Client.Ignore(ctx, id)
			return err
		},
		applyToFilter: l.Client.IgnoreAll,
	})
}

func (l *Log) deleteRecords(target selection) tea.Cmd {
	return l.confirmAndRun(target, recordAction{
		verb: "Delete", pastTense: "Deleted", noun: "message", emptyMessage: "Nothing to delete.", flags: keys.Destructive, appliesTo: func(*api.LogRecord) bool { return true },
		describe:      func(string) string { return "This cannot be undone, and waiting messages will not be sent." },
		applyToRecord: l.Client.DeleteRecord, applyToFilter: l.Client.DeleteAll, onDone: target.onDeleted,
	})
}

// confirmAndRun asks for confirmation, and then applies action to target.
func (l *Log) confirmAndRun(target selection, action recordAction) tea.Cmd {
	if target.filter != nil {
		return l.runOnFilter(target, action.bulkAction)
	}
	var ids []string
	recipients := map[string]int{}
	for _, record := range target.records {
		if action.appliesTo(record) {
			ids = append(ids, record.ID)
			recipients[record.Channel+format.WithPrefix(" for ", record.To)]++
		}
	}
	confirmation := action.buildConfirmation(len(ids), recipients)
	if len(ids) < len(target.records) {
		confirmation.Description += fmt.Sprintf("\nThe action does not apply to %s of the marked records.", format.Number(len(target.records)-len(ids)))
	}
	if len(target.records) == 1 {
		confirmation.Description = cmp.Or(target.records[0].Title, recordTitle(target.records[0])) + "\n" + confirmation.Description
	}
	l.confirmSelection(target, confirmation, func() tea.Cmd {
		return l.RunForEach(ids, func(ctx context.Context, id string) (string, error) { return id, action.applyToRecord(ctx, id) },
			func(done []string) (string, tea.Cmd) {
				return action.formatSummary(len(done)), action.finish(done)
			})
	})
	return nil
}

func (l *Log) runOnFilter(target selection, action bulkAction) tea.Cmd {
	call := func(dryRun bool) func(context.Context) (api.BulkResult, error) {
		return func(ctx context.Context) (api.BulkResult, error) {
			return action.applyToFilter(ctx, *target.filter, dryRun)
		}
	}
	report := func(result api.BulkResult) tea.Cmd {
		l.ShowBatchResult(action.formatSummary(result.Count), result.Skipped, result.Reason)
		return action.finish(nil)
	}
	return l.RunWithProgress("Counting", call(true), func(estimate api.BulkResult) tea.Cmd {
		if estimate.Count == 0 {
			l.ShowError(cmp.Or(estimate.Reason, action.emptyMessage))
			return nil
		}
		l.confirmSelection(target, action.buildConfirmation(estimate.Count, estimate.Channels), func() tea.Cmd {
			return l.RunWithProgress("Working on "+format.Count(estimate.Count, action.noun), call(false), report)
		})
		return nil
	})
}

func (action bulkAction) formatSummary(count int) string {
	return action.pastTense + " " + format.Count(count, action.noun) + "."
}

func (action bulkAction) finish(ids []string) tea.Cmd {
	if action.onDone == nil {
		return nil
	}
	return action.onDone(ids)
}

func (action bulkAction) buildConfirmation(count int, recipients map[string]int) screen.Confirmation {
	confirmation := screen.Confirmation{Title: action.verb + " " + format.Count(count, action.noun) + "?", Description: action.describe(format.NameCounts(recipients)), Flags: action.flags}
	if action.flags != 0 && count > 1 {
		confirmation.Keyword = "delete"
	}
	return confirmation
}

func (l *Log) confirmSelection(target selection, confirmation screen.Confirmation, run func() tea.Cmd) {
	confirmation.OnConfirm = func() tea.Cmd {
		if target.onConfirm != nil {
			target.onConfirm()
		}
		return run()
	}
	l.Confirm(confirmation)
}
