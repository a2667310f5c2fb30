package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/admin/api"
)

func newHeartbeatsCommand() *cobra.Command {
	return newClientCommand(&cobra.Command{
		Use:   "heartbeats [NAME]",
		Short: "Show the status of the monitored jobs",
		Long:  "Show the status of each heartbeat (new, up, late, down or disabled), its last ping, and when its next run is due.",
		Example: `  tidings heartbeats
  tidings heartbeats nightly-backup --json`,
		Args: cobra.MaximumNArgs(1),
	}, func(ctx context.Context, s *session, args []string) error {
		statuses, err := runWithProgress("Listing", func() ([]api.HeartbeatStatus, error) { return s.ListHeartbeatStatuses(ctx) })
		if err != nil {
			return err
		}
		if len(args) > 0 {
			statuses = slices.DeleteFunc(statuses, func(status api.HeartbeatStatus) bool { return status.Name != args[0] })
			if len(statuses) == 0 {
				return fmt.Errorf("there is no heartbeat named %q; tidings heartbeats lists them", args[0])
			}
		}
		return s.out.printResult(statuses, func() { s.out.printHeartbeats(statuses) })
	})
}

func (o *output) printHeartbeats(statuses []api.HeartbeatStatus) {
	if len(statuses) == 0 {
		printNotice("No heartbeats.")
		return
	}
	table := [][]string{{"NAME", "STATUS", "LAST PING", "NEXT DUE", "NOTE"}}
	for _, status := range statuses {
		note := status.Reason
		if note == "" && !status.StartedAt.IsZero() {
			note = "started " + humanize.Time(status.StartedAt)
		}
		table = append(table, []string{
			status.Name, string(status.Status), formatRelativeTime(status.LastPingAt, "never"), formatRelativeTime(status.NextDueAt, "-"), note,
		})
	}
	o.printTable(table)
}

func formatRelativeTime(t time.Time, ifZero string) string {
	if t.IsZero() {
		return ifZero
	}
	return humanize.Time(t)
}
