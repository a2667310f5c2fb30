package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
)

func newIncidentsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "incidents [ID]",
		Short: "Show incidents",
		Long:  "Show the incidents that are firing or acknowledged, the newest first. With an ID, show that incident with its alerts and timeline.",
		Example: `  tidings incidents
  tidings incidents --all -q db-2
  tidings incidents INCIDENT_ID`,
		Args: cobra.MaximumNArgs(1),
	}
	var filter api.IncidentFilter
	flags := cmd.Flags()
	statuses := flags.StringSlice("status", []string{string(message.Firing), string(message.Acknowledged)}, "only this `list` of statuses: firing, acknowledged or resolved")
	includesResolved := flags.BoolP("all", "a", false, "include resolved incidents")
	flags.StringVar(&filter.Rule, "rule", "", "only this rule's incidents, by its `name`")
	flags.StringVarP(&filter.Search, "search", "q", "", "only incidents with this `text` in the title or in an alert")
	limit := flags.UintP("limit", "n", 100, fmt.Sprintf("how many `incidents` to show, up to %d", api.MaxPageSize))
	cmd.MarkFlagsMutuallyExclusive("status", "all")
	return newClientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		if len(args) == 1 {
			detail, err := s.GetIncident(ctx, args[0])
			if err != nil {
				return err
			}
			return s.out.printResult(detail, func() { s.out.printIncidentDetail(&detail) })
		}
		if !*includesResolved {
			for _, status := range *statuses {
				filter.Statuses = append(filter.Statuses, message.IncidentStatus(status))
			}
		}
		page, err := s.ListIncidents(ctx, filter, 1, int(*limit))
		if err != nil {
			return err
		}
		return s.out.printResult(page, func() { s.out.printIncidents(page) })
	})
}

func (o *output) printIncidents(page api.Page[api.Incident]) {
	if page.Total == 0 {
		printNotice("No incidents.")
		return
	}
	table := [][]string{{"ID", "STATUS", "AGE", "ALERTS", "TITLE"}}
	for _, incident := range page.Data {
		status := string(incident.Status)
		if incident.Status == message.Acknowledged {
			status += " by " + incident.AcknowledgedBy
		} else if incident.Status == message.Firing && incident.MuteReason != "" {
			status += ", muted"
		}
		table = append(table, []string{
			incident.ID, status, formatAge(time.Since(incident.CreatedAt)), strconv.Itoa(incident.AlertCount), truncateCell(incident.Title, 80),
		})
	}
	o.printTable(table)
	if page.Total > len(page.Data) {
		printNotice("These are the latest %d of %s; -n shows more.", len(page.Data), formatCount(page.Total, "incident"))
	}
}

func (o *output) printIncidentDetail(detail *api.IncidentDetail) {
	printField := func(label, text string) { o.printBlock(fmt.Sprintf("%-14s", label), text) }
	printTime := func(label string, at time.Time, actor string) {
		if !at.IsZero() {
			printField(label, formatTime(at)+addPrefix(" by ", actor))
		}
	}
	printField("Incident", detail.ID)
	printField("Title", detail.Title)
	printField("Status", string(detail.Status))
	printField("Muted", detail.MuteReason)
	printField("Severity", detail.Severity)
	printField("Rule", detail.Rule)
	printTime("Opened", detail.CreatedAt, "")
	printTime("Acknowledged", detail.AcknowledgedAt, detail.AcknowledgedBy)
	printTime("Resolved", detail.ResolvedAt, detail.ResolvedBy)
	printTime("Next step", detail.NextStepAt, "")

	alerts := [][]string{{}, {"STARTED", "STATUS", "ALERT", "SUMMARY"}}
	for _, alert := range detail.Alerts {
		alerts = append(alerts, []string{
			formatTime(alert.StartedAt), string(alert.Status), truncateCell(alert.Name, 40), truncateCell(cmp.Or(alert.Summary, alert.Key), 120),
		})
	}
	o.printTable(alerts)
	timeline := [][]string{{}, {"TIME", "TIMELINE"}}
	for _, entry := range detail.Timeline {
		timeline = append(timeline, []string{formatTime(entry.Time), entry.Text + addPrefix(": ", entry.Comment)})
	}
	o.printTable(timeline)
}

func newAckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ack ID...",
		Short: "Acknowledge incidents",
		Long:  "Acknowledge incidents, which stops their reminders and escalation. The rule's channels are told who did it.",
		Example: `  tidings ack INCIDENT_ID --comment 'restarting the replica'
  tidings ack INCIDENT_ID --undo`,
	}
	isUndo := cmd.Flags().Bool("undo", false, "withdraw the acknowledgement")
	return newIncidentActionCommand(cmd, func() (message.IncidentAction, message.IncidentStatus) {
		if *isUndo {
			return message.Unacknowledge, message.Firing
		}
		return message.Acknowledge, message.Acknowledged
	})
}

func newResolveCommand() *cobra.Command {
	return newIncidentActionCommand(&cobra.Command{
		Use:     "resolve ID...",
		Short:   "Resolve incidents",
		Long:    "Resolve incidents by hand. An alert that fires afterwards opens a new incident.",
		Example: `  tidings resolve INCIDENT_ID --comment 'disk replaced'`,
	}, func() (message.IncidentAction, message.IncidentStatus) { return message.Resolve, message.Resolved })
}

// newIncidentActionCommand makes cmd apply an action to each incident in its arguments. A failure does not stop the others.
func newIncidentActionCommand(cmd *cobra.Command, getAction func() (action message.IncidentAction, expected message.IncidentStatus)) *cobra.Command {
	comment := cmd.Flags().String("comment", "", "a `text` for the timeline and the rule's channels")
	return newClientCommand(cmd, func(ctx context.Context, s *session, ids []string) error {
		if len(ids) == 0 {
			return errors.New(`an incident ID is required: "tidings incidents" lists them`)
		}
		action, expected := getAction()
		var errs []error
		for _, id := range ids {
			incident, err := s.UpdateIncident(ctx, id, action, *comment)
			if err == nil {
				err = s.out.printResult(incident, func() { s.out.printLinef("%s", describeActionResult(&incident, expected)) })
			}
			errs = append(errs, err)
		}
		return errors.Join(errs...)
	})
}

func describeActionResult(incident *api.Incident, expected message.IncidentStatus) string {
	subject := fmt.Sprintf("Incident %s (%s)", incident.ID, truncateCell(incident.Title, 80))
	switch incident.Status {
	case expected:
		actors := map[message.IncidentStatus]string{message.Acknowledged: incident.AcknowledgedBy, message.Resolved: incident.ResolvedBy}
		return subject + " is " + string(expected) + addPrefix(" by ", actors[expected]) + "."
	case message.Resolved:
		return subject + " has already resolved."
	}
	return subject + " is still " + string(incident.Status) + ". The request is stored, and takes effect once a process with the match role handles it."
}
