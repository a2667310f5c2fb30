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
	"github.com/tidings/tidings/internal/expr/condition"
	"github.com/tidings/tidings/internal/platform/units"
)

// silenceOptions holds the flags of the silence command.
type silenceOptions struct {
	draft                      catalog.Silence
	duration, end              string
	forever, all, list, dryRun bool
}

func newSilenceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "silence [CONDITION...]",
		Short: "Suppress matching messages, temporarily or indefinitely",
		Long: `Suppress the messages of events that match all conditions, and print how many recent events match.
A condition is a field, one of = != > >= < <= =~ (a regular expression), and a value.
Repeating the same conditions replaces the silence, which extends or shortens it.`,
		Example: `  tidings silence 'host=db-2' --for 1h --comment "disk swap"
  tidings silence 'labels.team=~^db' --source alertmanager --channel pager --for 2d
  tidings silence merchant=42 --forever --name merchant-42
  tidings silence --list
  tidings silence --end merchant-42`,
	}
	var c silenceOptions
	flags := cmd.Flags()
	flags.StringVar(&c.duration, "for", "", "the silence's `duration`, such as 30m or 7d")
	flags.BoolVar(&c.forever, "forever", false, "keep the silence until --end")
	flags.StringVar(&c.draft.SourceName, "source", "", "only the source of this `name`")
	flags.StringVar(&c.draft.Event, "event", "", "only events of this `name`, which may contain * wildcards")
	flags.StringArrayVar(&c.draft.Channels, "channel", nil, "only the channel of this `name`; may be repeated")
	flags.StringVar(&c.draft.Team, "team", "", "only the rules of the team with this `name` (default: the key's team)")
	flags.BoolVar(&c.all, "all", false, "silence every message")
	flags.StringVar(&c.draft.Name, "name", "", "its `name` (default: derived from what it matches)")
	flags.StringVar(&c.draft.Comment, "comment", "", "a `text` to show on silenced records")
	flags.BoolVar(&c.dryRun, "dry-run", false, "only print how many recent events it would have matched")
	flags.BoolVar(&c.list, "list", false, "list the silences")
	flags.StringVar(&c.end, "end", "", "end the silence of this `name`")
	cmd.MarkFlagsMutuallyExclusive("for", "forever", "list", "end")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "end")
	return newClientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		switch {
		case len(args) > 0 && (c.list || c.end != ""):
			return errors.New("--list and --end take no conditions")
		case c.list:
			return s.listSilences(ctx)
		case c.end != "":
			return s.endSilence(ctx, c.end)
		}
		return c.createSilence(ctx, s, args)
	})
}

func (c *silenceOptions) createSilence(ctx context.Context, s *session, conditions []string) error {
	silence := &c.draft
	for _, expression := range conditions {
		spec, err := condition.ParseExpression(expression)
		if err != nil {
			return err
		}
		silence.Conditions = append(silence.Conditions, spec)
	}
	if formatSilenceScope(silence) == allMessages && !c.all {
		return errors.New("nothing to silence: pass a condition such as 'host=db-2', --source NAME, or --all for every message")
	}
	identity, err := s.Whoami(ctx)
	if err != nil {
		return err
	}
	silence.Team = cmp.Or(silence.Team, identity.Team) // part of the name, so that two teams can silence the same events
	// Derive the name without the comment and end time, so that it depends only on what the silence matches.
	comment := silence.Comment
	silence.Comment = ""
	catalog.AssignDefaultName(silence, func(string) bool { return false })
	silence.Comment = comment
	if !c.forever && (c.duration != "" || !c.dryRun) {
		duration, err := units.ParseDuration(c.duration)
		if err != nil || duration == 0 {
			return errors.New("a duration is required: use --for with a value such as 30m, 1h or 7d, or --forever")
		}
		silence.Until = time.Now().Add(duration).Round(time.Millisecond)
	}
	matches, err := runWithProgress("Matching recent events", func() (api.SilenceMatches, error) { return s.CountSilenceMatches(ctx, silence) })
	if err == nil && !c.dryRun {
		silence, err = s.PutSilence(ctx, silence)
	}
	if err != nil {
		return err
	}
	return s.out.printResult(map[string]any{"silence": silence, "reach": matches}, func() {
		if !c.dryRun {
			s.out.printLinef("Silenced %s %s. To end it: tidings silence --end %q", formatSilenceScope(silence), formatSilencePeriod(silence), silence.Name)
		}
		s.out.printLinef("It would have matched %d of %s examined from the last %s.", matches.Matched, formatCount(matches.Examined, "event"), matches.Window)
	})
}

const allMessages = "every message"

// formatSilenceScope describes the messages that silence matches.
func formatSilenceScope(silence *catalog.Silence) string {
	var text string
	for _, c := range silence.Conditions {
		text += " " + c.FormatGroup(formatCondition)
	}
	text += addPrefix(" event ", silence.Event) + addPrefix(" from ", silence.SourceName) + addPrefix(" on ", strings.Join(silence.Channels, ", "))
	return cmp.Or(strings.TrimSpace(text), allMessages) + addPrefix(" for team ", silence.Team)
}

func formatCondition(c catalog.Condition) string {
	operand := c.ValueField
	if c.Value != nil {
		operand += formatValue(c.Value)
	}
	return c.Field + cmp.Or(condition.GetOperatorSymbol(c.Op), " "+c.Op+" ") + operand
}

func formatSilencePeriod(silence *catalog.Silence) string {
	var from string
	if silence.From.After(time.Now()) {
		from = "from " + formatTime(silence.From) + " "
	}
	switch {
	case silence.Until.IsZero():
		return from + "indefinitely"
	case silence.Until.Before(time.Now()):
		return "ended " + formatTime(silence.Until)
	}
	return from + "until " + formatTime(silence.Until)
}

func (s *session) listSilences(ctx context.Context) error {
	silences, err := runWithProgress("Listing", func() ([]catalog.Object, error) { return s.All(ctx, catalog.Silences) })
	if err != nil {
		return err
	}
	return s.out.printResult(append([]catalog.Object{}, silences...), func() {
		if len(silences) == 0 {
			printNotice("No silences.")
			return
		}
		table := [][]string{{"NAME", "MATCHES", "WHEN", "BY", "COMMENT"}}
		for _, obj := range silences {
			silence := obj.(*catalog.Silence)
			table = append(table, []string{silence.Name, formatSilenceScope(silence), formatSilencePeriod(silence), silence.UpdatedBy, silence.Comment})
		}
		s.out.printTable(table)
	})
}

// endSilence returns an error for an unknown name, unlike the idempotent API: on the command line it is probably a typo.
func (s *session) endSilence(ctx context.Context, name string) error {
	found, err := s.List(ctx, catalog.Silences, name, 0, 0)
	if err != nil {
		return err
	}
	if len(found.Data) == 0 {
		return fmt.Errorf("there is no silence named %q; --list shows them", name)
	}
	if err := s.EndSilence(ctx, name); err != nil {
		return err
	}
	return s.out.printResult(found.Data[0], func() { s.out.printLinef("Ended the silence %s.", name) })
}
