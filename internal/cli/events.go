package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
)

func newEventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "events [ID]",
		Short: "List the events that sources have sent",
		Long: `List the latest events, the newest last, with the statuses of their log records. A body that was split is one event.
Filters select the events that have a matching record. With an ID, show that event's body and records.`,
		Example: `  tidings events --source alertmanager --since 2h
  tidings events --status unmatched    which events did no rule take?
  tidings events EVENT_ID`,
		Args: cobra.MaximumNArgs(1),
	}
	limit := cmd.Flags().UintP("limit", "n", api.DefaultPageSize, "how many `events` to show")
	filter := addFilterFlags(cmd)
	return newClientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		switch {
		case len(args) == 1 && len(filter().Query()) > 0:
			return errors.New("an event ID cannot be combined with filter flags")
		case len(args) == 1:
			return s.showEvent(ctx, args[0])
		case *limit == 0:
			return errors.New("--limit must be at least 1")
		}
		page, err := runWithProgress("Searching", func() (api.EventPage, error) { return s.fetchLatestEvents(ctx, filter(), int(*limit)) })
		if err != nil {
			return err
		}
		return s.out.printResult(page, func() { s.out.printEvents(page) })
	})
}

// fetchLatestEvents returns up to limit events as one page.
func (s *session) fetchLatestEvents(ctx context.Context, filter api.Filter, limit int) (api.EventPage, error) {
	all := api.EventPage{Data: []api.EventSummary{}}
	for {
		page, err := s.ListEvents(ctx, filter, all.NextBefore, min(limit-len(all.Data), api.MaxPageSize))
		all.Data, all.NextBefore = append(all.Data, page.Data...), page.NextBefore
		if err != nil || all.NextBefore == "" || len(all.Data) == limit {
			return all, err
		}
	}
}

func (o *output) printEvents(page api.EventPage) {
	if len(page.Data) == 0 {
		printNotice("No events.")
		return
	}
	table := [][]string{{"TIME", "ID", "RECORDS", "SOURCE", "EVENT"}}
	for _, event := range slices.Backward(page.Data) {
		description := dashIfEmpty(event.Event) + addPrefix(": ", event.Alert)
		if event.PartCount > 1 {
			description += fmt.Sprintf(" and %d more", event.PartCount-1)
		}
		description += addPrefix(", replay of ", event.ReplayOf)
		table = append(table, []string{formatTime(event.CreatedAt), event.ID, formatStatusCounts(event.Statuses), event.Source, description})
	}
	if !o.isNarrow() {
		o.printTable(table)
	} else {
		for _, row := range table[1:] {
			o.printEntry(strings.Join(row[:2], "  ")+"  "+row[3], row[4]+" ("+row[2]+")")
		}
	}
	if page.NextBefore != "" {
		printNotice("These are the latest %s; -n shows more.", formatCount(len(page.Data), "event"))
	}
}

// formatStatusCounts returns text such as "2 success, 1 filtered".
func formatStatusCounts(counts map[message.Status]int) string {
	var texts []string
	for _, status := range message.Statuses {
		if counts[status] > 0 {
			texts = append(texts, fmt.Sprintf("%d %s", counts[status], status))
		}
	}
	return strings.Join(texts, ", ")
}

func (s *session) showEvent(ctx context.Context, id string) error {
	event, err := s.Event(ctx, id)
	if err != nil {
		return err
	}
	return s.out.printResult(event, func() {
		printField := func(label, text string) { s.out.printBlock(fmt.Sprintf("%-10s", label), text) }
		printField("Event", event.Source+addPrefix(" ", event.Event)+", id "+event.ID)
		printField("Received", formatTime(event.CreatedAt))
		printField("Replay of", event.ReplayOf)
		printField("Type", event.ContentType)
		printField("Payload", cmp.Or(event.Payload, string(event.Fields)))
		s.out.printLinef("")
		s.out.printRecordPage(api.Page[api.LogRecord]{Data: event.Records, Total: event.RecordCount}, "tidings logs "+id+" -n")
	})
}

func newReplayCommand() *cobra.Command {
	return logAction{
		verb: "Replay", progressLabel: "Replaying", pastTense: "Replayed", noun: "event",
		applyOne: func(ctx context.Context, c *api.Client, id string) (any, string, error) {
			submitted, err := c.Replay(ctx, id)
			return submitted, id + " as " + submitted.ID + addPrefix(" to ", strings.Join(submitted.Channels, ", ")), err
		},
		applyAll: func(ctx context.Context, c *api.Client, filter api.Filter, dryRun bool) (api.BulkResult, error) {
			return c.ReplayAll(ctx, filter, dryRun)
		},
	}.buildCommand(&cobra.Command{
		Use:   "replay [ID...]",
		Short: "Run stored events through the current rules",
		Long: `Run stored events through the current rules, as new events, oldest first. Select them by event ID, or by a filter on their records.
A replay goes to every channel of every matching rule, and skips deduplication and caps. To repeat one delivery, use resend.`,
		Example: `  tidings replay EVENT_ID
  tidings replay --status unmatched --since 2h --dry-run    after adding a missing rule`,
	})
}
