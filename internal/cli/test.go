package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/channels/all"
	"github.com/tidings/tidings/internal/app"
	"github.com/tidings/tidings/internal/catalog/file"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/dryrun"
)

// maxOutcomes is the maximum number of records printed for a failed step.
const maxOutcomes = 10

type fileResults struct {
	File  string              `json:"file"`
	Tests []dryrun.TestResult `json:"tests"`
}

func newTestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test FILE...",
		Short: "Check a catalog file and run its tests, with no server",
		Long: `Check a catalog file and run its tests through the real rules and templates, on a fake clock.
Nothing is sent, and the variables that hold credentials need not be set.

  tests:
    - name: a product is reported once
      steps:
        - {source: shop, body: {event: stock.low, sku: cups}, expect: {channels: [ops], contains: cups}}
        - {after: 10m, source: shop, body: {event: stock.low, sku: cups}, expect: {status: duplicate}}`,
		Example: `  tidings test docs/examples/shop.yaml
  tidings test catalog.yaml --config tidings.yaml
  tidings test -f channels.yaml -f rules.yaml    several files as one catalog
  tidings test catalog/                          the YAML files of a directory as one catalog`,
	}
	mergedPaths := cmd.Flags().StringArrayP("file", "f", nil, "a catalog `file`, or a directory of YAML files; several form one catalog, whereas each FILE argument is tested alone")
	configFile := cmd.Flags().String("config", "", "the server's settings `file`, for its time zone and SMTP defaults [$TIDINGS_CONFIG]")
	out := newOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		catalogs := slices.Collect(slices.Chunk(paths, 1))
		if len(*mergedPaths) > 0 {
			catalogs = append(catalogs, *mergedPaths)
		}
		if len(catalogs) == 0 {
			return errors.New("a catalog file is required, as an argument or with -f")
		}
		cfg, err := config.Load(*configFile)
		if err != nil {
			return err
		}
		defer limitGarbage()()
		var failed, total int
		for _, catalogPaths := range catalogs {
			path := strings.Join(catalogPaths, ", ")
			parsed, err := readCatalog(cmd.Context(), catalogPaths, file.ParseForTest)
			if err != nil {
				return err
			}
			results, err := runWithProgress("Testing", func() ([]dryrun.TestResult, error) {
				return dryrun.RunTests(parsed, app.NewEnv(cfg, all.Env{Log: io.Discard}))
			})
			if err != nil {
				return err
			}
			if err := out.printResult(fileResults{path, results}, func() { out.printTestResults(path, results) }); err != nil {
				return err
			}
			if len(parsed.AssumedShared) > 0 {
				printNotice("Assumed to be shared: %s. To check that against the server: tidings apply --dry-run", strings.Join(parsed.AssumedShared, ", "))
			}
			for _, result := range results {
				total++
				if !result.Passed {
					failed++
				}
			}
		}
		if failed > 0 {
			return fmt.Errorf("%d of %s failed", failed, formatCount(total, "test"))
		}
		return nil
	}
	return cmd
}

func (o *output) printTestResults(path string, results []dryrun.TestResult) {
	passed := 0
	for _, result := range results {
		if result.Passed {
			passed++
			o.printLinef("ok    %s", result.Name)
		} else {
			o.printLinef("FAIL  %s", result.Name)
			o.printFailure(result.Failure)
		}
	}
	if len(results) == 0 {
		o.printLinef("%s is a valid catalog. It has no tests.", path)
	} else {
		o.printLinef("%s: %d of %d passed.", path, passed, len(results))
	}
}

func (o *output) printFailure(f *dryrun.TestFailure) {
	o.printLinef("      %s: line %d: step %d, at %s: %s", f.File, f.Line, f.Step, f.Clock.Format("Mon 2006-01-02 15:04:05 MST"), f.Problem)
	if len(f.Got) == 0 {
		o.printLinef("      got no record: nothing was due")
	}
	for _, record := range f.Got[:min(len(f.Got), maxOutcomes)] {
		o.printLinef("      got %s%s%s%s%s", record.Status, addPrefix(" by rule ", record.Rule), addPrefix(" on ", record.Channel), addPrefix(" to ", record.To), addPrefix(": ", record.Reason))
		o.printBlock("          ", strings.TrimSpace(record.Title+"\n"+record.Content))
	}
	if more := len(f.Got) - maxOutcomes; more > 0 {
		o.printLinef("      and %d more", more)
	}
}
