package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/admin/api"
)

// logAction is a command that acts on log records or events, selected by ID or by filter.
type logAction struct {
	verb, progressLabel, pastTense string
	noun                           string // what the IDs identify

	// applyOne returns the result for --json, and its description, which follows pastTense.
	applyOne func(ctx context.Context, c *api.Client, id string) (result any, description string, err error)
	applyAll func(ctx context.Context, c *api.Client, filter api.Filter, dryRun bool) (api.BulkResult, error)
}

// actionOptions holds the flags of a logAction.
type actionOptions struct {
	dryRun, yes bool
	buildFilter func() api.Filter
}

func addActionFlags(cmd *cobra.Command) *actionOptions {
	options := new(actionOptions)
	cmd.Flags().BoolVar(&options.dryRun, "dry-run", false, "only report what is selected")
	cmd.Flags().BoolVarP(&options.yes, "yes", "y", false, "skip the confirmation prompt")
	options.buildFilter = addFilterFlags(cmd)
	return options
}

func (a logAction) buildCommand(cmd *cobra.Command) *cobra.Command {
	options := addActionFlags(cmd)
	return newClientCommand(cmd, func(ctx context.Context, s *session, ids []string) error { return a.run(ctx, s, ids, options) })
}

func (a logAction) run(ctx context.Context, s *session, ids []string, options *actionOptions) error {
	filter := options.buildFilter()
	switch filtered := len(filter.Query()) > 0; {
	case len(ids) > 0 && (filtered || options.dryRun):
		return fmt.Errorf("%s IDs cannot be combined with filter flags or --dry-run", a.noun)
	case len(ids) > 0:
		return a.applyToIDs(ctx, s, ids)
	case !filtered:
		return fmt.Errorf("no %[1]ss selected: pass %[1]s IDs, or a filter such as --channel ops or --since 2h", a.noun)
	case options.dryRun || options.yes || !isTerminal(os.Stdin):
		return a.applyToFilter(ctx, s, filter, options.dryRun)
	}
	planned, err := runWithProgress("Counting", func() (api.BulkResult, error) { return a.applyAll(ctx, s.Client, filter, true) })
	if err == nil && planned.Count > 0 {
		err = promptConfirmation(ctx, a.verb+" "+a.formatBulkResult(planned)+"?")
	}
	if err != nil {
		return err
	}
	return a.applyToFilter(ctx, s, filter, false)
}

// applyToIDs continues after the server rejects an ID, and returns all errors. It stops on a transport error.
func (a logAction) applyToIDs(ctx context.Context, s *session, ids []string) error {
	var errs []error
	for _, id := range ids {
		result, description, err := a.applyOne(ctx, s.Client, id)
		if err == nil {
			err = s.out.printResult(result, func() { s.out.printLinef("%s %s.", a.pastTense, description) })
		}
		errs = append(errs, err)
		if err != nil && api.StatusOf(err) == 0 {
			break
		}
	}
	return errors.Join(errs...)
}

func (a logAction) applyToFilter(ctx context.Context, s *session, filter api.Filter, dryRun bool) error {
	progressLabel, pastTense := a.progressLabel, a.pastTense
	if dryRun {
		progressLabel, pastTense = "Counting", "Would "+strings.ToLower(a.verb)
	}
	result, err := runWithProgress(progressLabel, func() (api.BulkResult, error) { return a.applyAll(ctx, s.Client, filter, dryRun) })
	if err != nil {
		return err
	}
	return s.out.printResult(result, func() {
		s.out.printLinef("%s %s.", pastTense, a.formatBulkResult(result))
		if result.Skipped > 0 {
			s.out.printLinef("Skipped %s; the first because %s.", formatCount(result.Skipped, a.noun), result.Reason)
		}
	})
}

// formatBulkResult returns the count, in total and by channel.
func (a logAction) formatBulkResult(result api.BulkResult) string {
	var channelCounts []string
	for _, channel := range slices.Sorted(maps.Keys(result.Channels)) {
		channelCounts = append(channelCounts, fmt.Sprintf("%d of %s", result.Channels[channel], channel))
	}
	return formatCount(result.Count, a.noun) + addPrefix(": ", strings.Join(channelCounts, ", "))
}
