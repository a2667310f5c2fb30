package logview

import (
	"context"
	"maps"
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/tui/format"
)

// replayPlan lists the events to replay, oldest first, and the message count per recipient.
type replayPlan struct {
	eventIDs   []string
	recipients map[string]int
}

func (l *Log) replay(target selection) tea.Cmd {
	action := bulkAction{
		verb: "Replay", pastTense: "Replayed", noun: "event", emptyMessage: "Nothing to replay: no matching record has an event.",
		describe: describeReplay, applyToFilter: l.Client.ReplayAll,
	}
	if target.filter != nil {
		return l.runOnFilter(target, action)
	}
	planReplay := func(ctx context.Context) (replayPlan, error) { return l.planReplay(ctx, target.records) }
	return l.RunWithProgress("Evaluating the current rules", planReplay, func(plan replayPlan) tea.Cmd {
		l.confirmSelection(target, action.buildConfirmation(len(plan.eventIDs), plan.recipients), func() tea.Cmd {
			return l.RunForEach(plan.eventIDs, l.Client.Replay, func(done []api.SubmittedEvent) (string, tea.Cmd) {
				return action.formatSummary(len(done)), nil
			})
		})
		return nil
	})
}

func describeReplay(recipients string) string {
	if recipients == "" {
		return "The current rules would send no messages."
	}
	return "This reaches " + recipients + ".\nA replay applies the current rules for every channel, and bypasses deduplication and caps."
}

func (l *Log) planReplay(ctx context.Context, records []*api.LogRecord) (replayPlan, error) {
	eventIDs := map[string]bool{}
	for _, record := range records {
		if hasEvent(record) {
			eventIDs[record.EventID] = true
		}
	}
	plan := replayPlan{eventIDs: slices.Sorted(maps.Keys(eventIDs)), recipients: map[string]int{}}
	for _, id := range plan.eventIDs {
		preview, err := l.Client.Preview(ctx, api.PreviewRequest{EventID: id})
		if err != nil {
			return plan, err
		}
		plan.addRecipients(preview)
	}
	return plan, nil
}

func (p replayPlan) addRecipients(preview api.Preview) {
	deliverable := []message.Status{message.Pending, message.Duplicate, message.Capped}
	for _, event := range preview.Events {
		for _, rule := range event.Rules {
			for _, msg := range rule.Messages {
				if slices.Contains(deliverable, msg.Status) {
					p.recipients[msg.Channel+format.WithPrefix(" for ", msg.To)]++
				}
			}
		}
	}
}
