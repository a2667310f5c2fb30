package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/platform/units"
)

// onCallOptions holds the flags of the oncall command.
type onCallOptions struct {
	at, duration string
	override     catalog.Override
}

func newOnCallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "oncall [SCHEDULE]",
		Short: "Show who is on call, or swap a shift",
		Long: `Show who is on call in each schedule, until when, and who is next. Times are in the schedule's zone.
With --override, a contact takes over, by default from now until the end of the current shift.`,
		Example: `  tidings oncall
  tidings oncall db-primary --at "2027-01-11 03:10"
  tidings oncall db-primary --override li
  tidings oncall db-primary --override li --from "2027-01-16 09:00" --for 2d`,
		Args: cobra.MaximumNArgs(1),
	}
	var c onCallOptions
	flags := cmd.Flags()
	flags.StringVar(&c.at, "at", "", "show who is on call at this `time` (default: now)")
	flags.StringVar(&c.override.Contact, "override", "", "put the contact of this `name` on call")
	flags.StringVar(&c.override.From, "from", "", "the `time` at which the override begins (default: now)")
	flags.StringVar(&c.override.Until, "until", "", "the `time` at which the override ends (default: the end of the shift)")
	flags.StringVar(&c.duration, "for", "", "the override's `duration`, such as 4h or 2d")
	cmd.MarkFlagsMutuallyExclusive("until", "for")
	cmd.MarkFlagsMutuallyExclusive("at", "override")
	return newClientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		switch {
		case c.override.Contact != "":
			return c.addOverride(ctx, s, args)
		case c.override != catalog.Override{} || c.duration != "":
			return errors.New("--from, --until and --for require --override")
		}
		return c.printOnCall(ctx, s, args)
	})
}

// findSchedule returns the schedule that args names or, without a name, the only one.
func (s *session) findSchedule(ctx context.Context, args []string) (*catalog.Header, error) {
	name := strings.Join(args, "")
	found, err := s.List(ctx, catalog.Schedules, name, 0, 0)
	switch {
	case err != nil:
		return nil, err
	case len(found.Data) == 1:
		return found.Data[0].Head(), nil
	case name == "":
		return nil, fmt.Errorf("name the schedule: the server has %s, which tidings oncall lists", formatCount(found.Total, "schedule"))
	}
	return nil, fmt.Errorf("there is no schedule named %q; tidings oncall lists them", name)
}

func (c *onCallOptions) listOnCall(ctx context.Context, s *session, args []string) ([]api.OnCall, error) {
	if len(args) == 0 {
		return s.ListOnCall(ctx, c.at)
	}
	schedule, err := s.findSchedule(ctx, args)
	if err != nil {
		return nil, err
	}
	onCall, err := s.GetOnCall(ctx, schedule.ID, c.at)
	return []api.OnCall{onCall}, err
}

func (c *onCallOptions) printOnCall(ctx context.Context, s *session, args []string) error {
	schedules, err := c.listOnCall(ctx, s, args)
	if err != nil {
		return err
	}
	return s.out.printResult(schedules, func() {
		if len(schedules) == 0 {
			printNotice("No schedules.")
			return
		}
		table := [][]string{{"SCHEDULE", "ON CALL", "UNTIL", "NEXT"}}
		for _, onCall := range schedules {
			next := "-"
			if onCall.Next != nil {
				next = strings.Join(onCall.Next.Contacts, ", ")
				if !onCall.Next.From.Equal(onCall.Until) {
					next += " from " + formatShiftTime(onCall.Next.From)
				}
			}
			table = append(table, []string{onCall.Schedule, cmp.Or(strings.Join(onCall.Contacts, ", "), "(nobody)"), formatShiftTime(onCall.Until), next})
		}
		s.out.printTable(table)
	})
}

func (c *onCallOptions) addOverride(ctx context.Context, s *session, args []string) error {
	if c.duration != "" {
		if _, err := units.ParseDuration(c.duration); err != nil {
			return fmt.Errorf("--for: %w", err)
		}
		c.override.Until = c.duration
	}
	schedule, err := s.findSchedule(ctx, args)
	if err != nil {
		return err
	}
	added, err := s.AddOverride(ctx, schedule.ID, c.override)
	if err != nil {
		return err
	}
	return s.out.printResult(added, func() {
		from, _ := units.ParseTime(added.From, nil) // the server responds with RFC 3339
		until, _ := units.ParseTime(added.Until, nil)
		s.out.printLinef("%s is on call in %s from %s until %s.", added.Contact, schedule.Name, formatShiftTime(from), formatShiftTime(until))
	})
}

// formatShiftTime keeps the offset of t, which is that of the schedule's zone.
func formatShiftTime(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Format("Mon 2006-01-02 15:04 -07:00")
}
