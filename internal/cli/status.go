package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/admin/api"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the server, its backlogs and the health of each channel",
		Example: "  tidings status\n  tidings status --json",
		Args:    cobra.NoArgs,
	}
	return newClientCommand(cmd, func(ctx context.Context, s *session, _ []string) error {
		identity, err := s.Whoami(ctx)
		if err != nil {
			return err
		}
		stats, err := s.Stats(ctx)
		if err != nil {
			return err
		}
		return s.out.printResult(map[string]any{"url": s.URL, "identity": identity, "stats": stats}, func() {
			s.out.printLinef("Server     %s, version %s", s.URL, identity.Version)
			s.out.printLinef("Key        %s, role %s%s", identity.Name, identity.Role, addPrefix(", team ", identity.Team))
			s.out.printLinef("Incidents  %d firing, %d acknowledged", stats.Incidents.Firing, stats.Incidents.Acknowledged)
			if identity.Team == "" { // a team gets no figures of the whole installation
				s.out.printLinef("Scheduled  %s", formatCount(stats.Held, "message"))
				s.out.printStages(stats.Stages)
			}
			s.out.printChannelHealth(stats.Channels)
		})
	})
}

func (o *output) printStages(stages []api.StageStats) {
	table := [][]string{{"STAGE", "RATE", "BACKLOG"}}
	for _, stage := range stages {
		table = append(table, []string{stage.Name, fmt.Sprintf("%.1f/s", stage.Rate), strconv.FormatUint(stage.Backlog, 10)})
	}
	o.printLinef("")
	o.printTable(table)
}

func (o *output) printChannelHealth(channels []api.ChannelStats) {
	if len(channels) == 0 {
		printNotice("No channels.")
		return
	}
	table := [][]string{{"CHANNEL", "TYPE", "HEALTH", "BACKLOG", "OLDEST", "SENT/1H", "FAILED/1H"}}
	for _, channel := range channels {
		oldest := "-"
		if channel.OldestWaiting > 0 {
			oldest = formatAge(time.Duration(channel.OldestWaiting * float64(time.Second)))
		}
		table = append(table, []string{
			channel.Name, channel.Type, string(channel.Health), strconv.FormatUint(channel.Backlog, 10),
			oldest, strconv.Itoa(channel.Successes), strconv.Itoa(channel.Failures),
		})
	}
	o.printLinef("")
	o.printTable(table)
	for _, channel := range channels {
		if channel.Health == api.Failing && channel.LastError != "" {
			o.printLinef("")
			o.printLinef("%s failed at %s:", channel.Name, formatTime(channel.LastErrorAt))
			o.printBlock("  ", channel.LastError)
		}
	}
}
