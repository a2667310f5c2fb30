package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog/file"
)

func newApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Apply a catalog file to the server",
		Long: `Create or replace each object in a catalog file in one transaction, and print the changes.
${VAR} in a value is expanded from the environment; write $${VAR} for the literal text.`,
		Example: `  tidings apply -f catalog.yaml --dry-run
  tidings apply -f channels.yaml -f rules.yaml --prune
  tidings apply -f catalog/ --prune --dry-run --exit-code    fail if the server differs from the files`,
		Args: cobra.NoArgs,
	}
	var options api.ApplyOptions
	paths := cmd.Flags().StringArrayP("file", "f", nil, "a catalog `file`, a directory of YAML files, or - for standard input; several form one catalog")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "only show what would change")
	cmd.Flags().BoolVar(&options.Prune, "prune", false, "also delete objects that are in no file, except silences and contacts")
	cmd.Flags().BoolVar(&options.PruneContacts, "prune-contacts", false, "also delete contacts that are in no file")
	failOnDrift := cmd.Flags().Bool("exit-code", false, "with --dry-run, exit with status 1 if anything would change")
	_ = cmd.MarkFlagRequired("file") // the flag exists
	return newClientCommand(cmd, func(ctx context.Context, s *session, _ []string) error {
		if *failOnDrift && !options.DryRun {
			return errors.New("--exit-code requires --dry-run")
		}
		defer limitGarbage()()
		parsed, err := readCatalog(ctx, *paths, file.Parse)
		if err != nil {
			return err
		}
		parsed.DiscardObjects()
		diff, err := runWithProgress("Applying", func() (api.Diff, error) { return s.Apply(ctx, parsed.Document, options) })
		if err != nil {
			return parsed.LocateError(err)
		}
		err = s.out.printResult(diff, func() { s.out.printDiff(diff) })
		if err == nil && *failOnDrift && len(diff.Changes) > 0 {
			return fmt.Errorf("the server differs from the catalog files in %s", formatCount(len(diff.Changes), "object"))
		}
		return err
	})
}

func (o *output) printDiff(diff api.Diff) {
	actionSymbols := map[api.Action]string{api.Create: "+", api.Update: "~", api.Delete: "-"}
	for _, change := range diff.Changes {
		o.printLinef("%s %s %s", actionSymbols[change.Action], change.Kind.Singular(), change.Name)
		if change.APIKey != "" {
			o.printLinef("    api_key: %s (shown only now)", change.APIKey)
		}
		o.printFieldChanges(change.Fields)
	}
	o.printSummary(summarizeDiff(diff), diff.DryRun)
}

func (o *output) printSummary(summary string, isDryRun bool) {
	if isDryRun {
		summary = "Dry run, so nothing was changed. Planned: " + summary
	}
	o.printLinef("%s.", summary)
}

func (o *output) printFieldChanges(changes []api.FieldChange) {
	for _, field := range changes {
		before, after := formatValue(field.Old), formatValue(field.New)
		if !strings.Contains(before+after, "\n") && len(before+after) < 80 {
			o.printLinef("    %s: %s -> %s", field.Field, before, after)
			continue
		}
		o.printLinef("    %s:", field.Field)
		o.printBlock("      - ", before)
		o.printBlock("      + ", after)
	}
}

func summarizeDiff(diff api.Diff) string {
	counts := map[api.Action]int{}
	for _, change := range diff.Changes {
		counts[change.Action]++
	}
	return fmt.Sprintf("%d created, %d updated, %d deleted, %d unchanged", counts[api.Create], counts[api.Update], counts[api.Delete], diff.Unchanged)
}
