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

// addFilterFlags adds the log filter flags to cmd, and returns a function that builds the filter from them.
func addFilterFlags(cmd *cobra.Command) func() api.Filter {
	var f api.Filter
	flags := cmd.Flags()
	flags.StringVar(&f.Source, "source", "", "only this source's records, by its `name`")
	flags.StringVar(&f.Event, "event", "", "only events of this `name`")
	statuses := flags.StringSlice("status", nil, "only this `list` of statuses, such as failed,expired")
	flags.StringVar(&f.Channel, "channel", "", "only this channel's records, by its `name`")
	flags.StringVar(&f.Rule, "rule", "", "only this rule's records, by its `name`")
	flags.StringVar(&f.Ref, "ref", "", "only records with this business `id`")
	flags.StringVar(&f.Contact, "contact", "", "only this contact's records, by its `name`")
	flags.StringVar(&f.To, "to", "", "only records for this recipient `address`")
	flags.StringVar(&f.EventID, "event-id", "", "only the records of the event with this `id`")
	flags.StringVar(&f.Since, "since", "", "from this `time` in RFC 3339, or this long ago, such as 2h")
	flags.StringVar(&f.Until, "until", "", "up to this `time`, in the same format as --since")
	flags.StringVarP(&f.Search, "search", "q", "", "only records with this `text` in payload, content, ref or recipient")
	flags.StringArrayVar(&f.Where, "where", nil, "only events whose fields meet this `condition`, such as labels.instance=db-2; may be repeated")
	var names []string
	for _, status := range message.Statuses {
		names = append(names, string(status))
	}
	_ = cmd.RegisterFlagCompletionFunc("status", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return func() api.Filter {
		filter := f
		for _, status := range *statuses {
			filter.Statuses = append(filter.Statuses, message.Status(status))
		}
		return filter
	}
}

func newLogsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs [ID]",
		Short: "Show the message log",
		Long:  "Show the latest records of the message log, the newest last. With an event ID, show that event's records.\nWith a record ID, show that record in full, with its delivery attempts.",
		Example: `  tidings logs -f
  tidings logs --status failed,expired --since 2h
  tidings logs --where labels.instance=db-2 --hide-filtered
  tidings logs EVENT_ID
  tidings logs -q db-2    why did I not get that alert?`,
		Args: cobra.MaximumNArgs(1),
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "keep running, and print each record update")
	limit := cmd.Flags().UintP("limit", "n", api.DefaultPageSize, "how many `records` to show")
	hideFiltered := cmd.Flags().Bool("hide-filtered", false, "omit the records of rules whose conditions failed, if another rule took the event")
	filter := addFilterFlags(cmd)
	return newClientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		selected := filter()
		selected.HideFiltered = *hideFiltered
		switch isRecordID := len(args) == 1 && strings.Contains(args[0], "-"); {
		case isRecordID && *follow:
			return errors.New("--follow cannot be combined with a record ID: pass its event's ID instead")
		case isRecordID:
			record, err := s.GetRecord(ctx, args[0])
			if err != nil {
				return err
			}
			return s.out.printResult(record, func() { s.out.printRecordDetail(record) })
		case len(args) == 1 && (args[0] == "" || selected.EventID != ""):
			return errors.New("pass one event ID, as the argument or with --event-id")
		case len(args) == 1:
			selected.EventID = args[0]
		}
		if *follow {
			return s.followLog(ctx, selected, int(*limit))
		}
		page, err := s.fetchLatestRecords(ctx, selected, int(*limit))
		if err == nil && page.Total == 0 && len(args) == 1 {
			// Reading the event reports an unknown ID, and waits for the log to store a new one.
			if _, err = s.Event(ctx, args[0]); err == nil {
				page, err = s.fetchLatestRecords(ctx, selected, int(*limit))
			}
		}
		if err != nil {
			return err
		}
		return s.out.printResult(page, func() { s.out.printRecordPage(page, "-n") })
	})
}

// fetchLatestRecords returns up to limit records as one page, newest first.
func (s *session) fetchLatestRecords(ctx context.Context, filter api.Filter, limit int) (api.Page[api.LogRecord], error) {
	return runWithProgress("Searching", func() (api.Page[api.LogRecord], error) {
		all, size := api.Page[api.LogRecord]{Data: []api.LogRecord{}, Page: 1, PageSize: limit}, min(max(limit, 1), api.MaxPageSize)
		seen := map[string]bool{} // new records shift earlier ones to the next page
		for pageNumber := 1; ; pageNumber++ {
			page, err := s.Logs(ctx, filter, pageNumber, size)
			all.Total, all.IsTotalLowerBound = page.Total, page.IsTotalLowerBound
			for _, record := range page.Data {
				if !seen[record.ID] && len(all.Data) < limit {
					seen[record.ID], all.Data = true, append(all.Data, record)
				}
			}
			if err != nil || len(page.Data) < size || len(all.Data) == limit {
				return all, err
			}
		}
	})
}

var recordHeadings = []string{"TIME", "STATUS", "SOURCE", "EVENT", "CHANNEL", "ID", "MESSAGE"}

// defaultRecordWidths fit a time, any status, short names and a record ID.
var defaultRecordWidths = columnWidths{19, 9, 12, 16, 12, 39}

// printRecordPage prints page, which is ordered newest first, with the newest last. moreHint is what shows further records.
func (o *output) printRecordPage(page api.Page[api.LogRecord], moreHint string) {
	if page.Total == 0 {
		printNotice("No records.")
		return
	}
	list := o.startRecordList(page.Data)
	for _, record := range slices.Backward(page.Data) {
		list.printRecord(&record)
	}
	if page.Total > len(page.Data) {
		total := formatCount(page.Total, "record")
		if page.IsTotalLowerBound {
			total = "at least " + total
		}
		printNotice("These are the latest %d of %s; %s shows more.", len(page.Data), total, moreHint)
	}
}

// recordList prints log records as the rows of a table or, in a narrow terminal, as entries of several lines.
type recordList struct {
	out     *output
	columns columnWidths
}

// startRecordList prints the table's headings, with columns that fit records.
func (o *output) startRecordList(records []api.LogRecord) *recordList {
	list := &recordList{out: o}
	if len(records) == 0 { // with --follow, the rows arrive after the headings
		list.columns = slices.Clone(defaultRecordWidths)
	}
	for _, record := range records {
		list.columns.expandToFit(formatRecordCells(&record))
	}
	if !o.json && !o.isNarrow() {
		o.printLinef("%s", list.columns.formatRow(recordHeadings))
	}
	return list
}

func (l *recordList) printRecord(record *api.LogRecord) {
	if !l.out.isNarrow() {
		l.out.printLinef("%s", l.columns.formatRow(formatRecordCells(record)))
		return
	}
	route := record.Source + addPrefix(" ", record.Event) + addPrefix(" > ", record.Channel) + addPrefix(" to ", record.To)
	l.out.printEntry(fmt.Sprintf("%s  %-9s  %s", formatTime(record.CreatedAt), record.Status, record.ID), route+addPrefix(": ", summarizeRecord(record)))
}

func formatRecordCells(record *api.LogRecord) []string {
	return []string{
		formatTime(record.CreatedAt), string(record.Status), truncateCell(record.Source, 24), truncateCell(dashIfEmpty(record.Event), 32),
		truncateCell(dashIfEmpty(record.Channel)+addPrefix(" to ", record.To), 40), record.ID, summarizeRecord(record),
	}
}

// summarizeRecord returns the record's message or alert, and its reason. The reason of a rule's decision names the rule.
func summarizeRecord(record *api.LogRecord) string {
	summary := truncateCell(strings.TrimSpace(cmp.Or(record.Title, record.Content, record.Alert)), 60)
	reason := truncateCell(record.ErrorMsg, 160)
	if record.Rule != "" && record.Channel == "" {
		reason = "rule " + record.Rule + addPrefix(": ", reason)
	}
	if summary != "" && reason != "" {
		summary += " (" + reason + ")"
	} else {
		summary += reason
	}
	if record.Status == message.Failed && record.NextAttemptAt != nil {
		summary = "[redrive " + formatTime(*record.NextAttemptAt) + "] " + summary
	}
	if record.DeliveredAt != nil && record.Status != message.Success {
		summary = "[delivered " + formatTime(*record.DeliveredAt) + "] " + summary
	}
	return summary
}

func (o *output) printRecordDetail(record api.LogRecordDetail) {
	printField := func(label, text string) { o.printBlock(fmt.Sprintf("%-10s", label), text) }
	printField("Record", record.ID)
	printField("Status", string(record.Status))
	if record.DeliveredAt != nil {
		printField("Delivered", formatTime(*record.DeliveredAt))
	}
	printField("Reason", record.ErrorMsg)
	printField("Resent", addPrefix("by ", record.ResentBy))
	printField("Ignored", addPrefix("by ", record.IgnoredBy))
	printField("Event", record.Source+addPrefix(" ", record.Event)+", id "+record.EventID)
	printField("Alert", record.Alert)
	printField("Received", formatTime(record.CreatedAt))
	printField("Rule", record.Rule)
	printField("Team", record.Team)
	printField("Channel", record.Channel)
	printField("To", record.To)
	printField("Contact", record.Contact)
	printField("Ref", record.Ref)
	printField("Title", record.Title)
	printField("Content", record.Content)
	printField("Link", record.Link)
	for _, attachment := range record.Attachments {
		printField("File", attachment.String())
	}
	printField("Payload", record.Payload)
	for _, attempt := range record.Attempts {
		printField("Attempt", fmt.Sprintf("%s, %d ms: %s", formatTime(attempt.At), attempt.TookMS, cmp.Or(attempt.Error, attempt.Response, "sent")))
	}
	if record.NextAttemptAt != nil {
		printField("Next", formatTime(*record.NextAttemptAt))
	}
}
