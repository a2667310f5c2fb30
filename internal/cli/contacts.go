package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/contact"
)

// progressLogInterval is the time between progress lines if standard error is not a terminal.
const progressLogInterval = 2 * time.Second

func newContactsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "contacts", Short: "Import and list contacts", Args: cobra.NoArgs,
		Example: "  tidings contacts import merchants.csv\n  tidings contacts list",
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(newImportContactsCommand(), newListContactsCommand())
	return cmd
}

func newImportContactsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Create or update contacts from a CSV or NDJSON file",
		Long: `Create or update the contacts in FILE, or in standard input for -. If any row is invalid, nothing is changed.
A CSV file has a header row, and changes only the fields that it has a column for. An NDJSON line replaces its contact.

  name,display_name,email,phone,timezone,locale,tags,attributes.tier
  merchant-42,Anna Müller,anna@example.com,+4915100000042,Europe/Berlin,de,merchants;eu,gold`,
		Example: `  tidings contacts import merchants.csv --dry-run
  tidings contacts import merchants.csv --charset gbk`,
		Args: cobra.ExactArgs(1),
	}
	var options api.ImportOptions
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "only validate the file, and count what would change")
	cmd.Flags().StringVar(&options.Charset, "charset", "", "the file's `charset`, such as gbk or windows-1252 (default: UTF-8, or by its byte order mark)")
	return newClientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		data, err := readInput(ctx, args[0])
		if err != nil {
			return err
		}
		result, err := importWithProgress(ctx, s, data, options)
		if apiErr, ok := errors.AsType[*api.Error](err); ok && apiErr.Line > 0 {
			return fmt.Errorf("%s is invalid; nothing was changed\n%w", args[0], err)
		}
		if err != nil {
			return err
		}
		return s.out.printResult(result, func() { s.out.printContactImport(result) })
	})
}

func importWithProgress(ctx context.Context, s *session, data []byte, options api.ImportOptions) (api.ContactImport, error) {
	isInteractive, lastLogged := isTerminal(os.Stderr), time.Now()
	if isInteractive {
		defer fmt.Fprint(os.Stderr, "\r"+ansi.EraseLineRight)
	}
	options.OnProgress = func(counts api.ContactImport) {
		line := "Processed " + formatCount(counts.Created+counts.Updated+counts.Unchanged, "contact") + "…"
		if isInteractive {
			fmt.Fprint(os.Stderr, "\r"+line)
		} else if time.Since(lastLogged) >= progressLogInterval {
			lastLogged = time.Now()
			printNotice("%s", line)
		}
	}
	return s.ImportContacts(ctx, data, options)
}

func (o *output) printContactImport(result api.ContactImport) {
	summary := fmt.Sprintf("%s created, %s updated, %s unchanged",
		humanize.Comma(int64(result.Created)), humanize.Comma(int64(result.Updated)), humanize.Comma(int64(result.Unchanged)))
	o.printSummary(summary, result.DryRun)
}

func newListContactsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [TEXT]",
		Short: "List contacts, or those with TEXT in a name or an address",
		Example: `  tidings contacts list anna@example.com
  tidings contacts list --tag merchants --json > merchants.ndjson    a file that import reads`,
		Args: cobra.MaximumNArgs(1),
	}
	var filter contact.Filter
	cmd.Flags().StringVar(&filter.Tag, "tag", "", "only the members of this `tag`")
	return newClientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		filter.Text = strings.Join(args, "")
		rows := [][]string{{"NAME", "DISPLAY NAME", "ADDRESSES", "TIMEZONE", "LOCALE", "TAGS"}}
		for number, hasMore := 1, true; hasMore; number++ {
			page, err := s.ListContacts(ctx, filter, number, api.MaxPageSize)
			if err != nil {
				return err
			}
			hasMore = len(page.Data) == api.MaxPageSize
			for _, c := range page.Data {
				if err := s.out.printResult(c.Clone(), func() { rows = append(rows, formatContactRow(c)) }); err != nil {
					return err
				}
			}
		}
		if !s.out.json {
			s.out.printTable(rows)
		}
		return s.out.err
	})
}

func formatContactRow(c *contact.Contact) []string {
	row := []string{c.Name, c.DisplayName, strings.Join(c.ListAddresses(), ", "), c.Timezone, c.Locale, strings.Join(c.Tags, ", ")}
	for i, cell := range row {
		row[i] = dashIfEmpty(cell)
	}
	return row
}
