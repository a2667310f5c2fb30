package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/catalog"
)

func newAuditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit [ID]",
		Short: "Show who changed what, and revert a change",
		Long:  "Show the latest entries of the audit log, the newest last. With an entry ID, show that entry with its old and new values.",
		Example: `  tidings audit --kind rule --name disk-full
  tidings audit --actor anna --since 24h --diff
  tidings audit 42
  tidings audit revert 42`,
		Args: cobra.MaximumNArgs(1),
	}
	cmd.AddCommand(newRevertCommand())
	var filter audit.Filter
	flags := cmd.Flags()
	flags.StringVar(&filter.Actor, "actor", "", "only the entries of the key with this `name`")
	flags.StringVar(&filter.Action, "action", "", "only this `action`, such as update or resend")
	flags.StringVar(&filter.Kind, "kind", "", "only this `kind` of object, such as rule")
	flags.StringVar(&filter.Name, "name", "", "only the object of this `name`")
	flags.StringVar(&filter.Team, "team", "", "only the entries of the team with this `name`")
	since := flags.String("since", "", "from this `time` in RFC 3339, or this long ago, such as 2h")
	until := flags.String("until", "", "up to this `time`, in the same format as --since")
	limit := flags.UintP("limit", "n", api.DefaultPageSize, fmt.Sprintf("how many `entries` to show, at most %d", api.MaxPageSize))
	showsDiff := flags.Bool("diff", false, "show the old and new values of each entry")
	return newClientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		if len(args) == 1 {
			entry, err := s.fetchAuditEntry(ctx, args[0])
			if err != nil {
				return err
			}
			return s.out.printResult(entry, func() { s.out.printAuditEntry(entry) })
		}
		beforeNow := func(ago time.Duration) time.Time { return time.Now().Add(-ago) }
		var sinceErr, untilErr error
		filter.Since, sinceErr = parseRelativeTime("since", *since, beforeNow)
		filter.Until, untilErr = parseRelativeTime("until", *until, beforeNow)
		if err := cmp.Or(sinceErr, untilErr); err != nil {
			return err
		}
		filter.Kind = normalizeAuditKind(filter.Kind)
		page, err := s.ListAuditEntries(ctx, filter, 1, int(*limit))
		if err != nil {
			return err
		}
		return s.out.printResult(page, func() { s.out.printAuditEntries(page, *showsDiff) })
	})
}

func newRevertCommand() *cobra.Command {
	return newClientCommand(&cobra.Command{
		Use:   "revert ID",
		Short: "Restore an object to its state before an audit entry",
		Long: `Restore an object to its state before an audit entry, credentials included, and print what that changed.
Later changes of the object are undone too. Reverting a creation deletes the object. A revert can itself be reverted.`,
		Example: "  tidings audit revert 42",
		Args:    requireOneArgument("the ID of an audit entry"),
	}, func(ctx context.Context, s *session, args []string) error {
		entry, err := s.fetchAuditEntry(ctx, args[0])
		if err != nil {
			return err
		}
		earlier, err := s.ListAuditEntries(ctx, audit.Filter{Kind: entry.Kind}, 1, 1)
		if err != nil {
			return err
		}
		restored, err := s.Revert(ctx, entry)
		if err != nil {
			return err
		}
		name, _ := restored["name"].(string)
		latest, err := s.ListAuditEntries(ctx, audit.Filter{Kind: entry.Kind, Name: cmp.Or(name, entry.Name)}, 1, 1)
		if err != nil {
			return fmt.Errorf("entry %d was reverted, but the audit log cannot be read: %w", entry.ID, err)
		}
		return s.out.printResult(restored, func() {
			isNew := len(latest.Data) > 0 && len(earlier.Data) > 0 && latest.Data[0].ID > earlier.Data[0].ID
			if !isNew || latest.Data[0].RevertOf != entry.ID {
				s.out.printLinef("The %s has its state from before entry %d.", formatAuditObject(entry), entry.ID)
				return
			}
			s.out.printAuditEntry(latest.Data[0])
		})
	})
}

func (s *session) fetchAuditEntry(ctx context.Context, idText string) (*audit.Entry, error) {
	id, err := strconv.ParseInt(idText, 10, 64)
	if err != nil {
		return nil, fmt.Errorf("%q is not the ID of an audit entry; to search by name: tidings audit --name %q", idText, idText)
	}
	return s.GetAuditEntry(ctx, id)
}

// normalizeAuditKind converts a singular or hyphenated kind to its spelling in the API.
func normalizeAuditKind(kind string) string {
	kind = strings.ReplaceAll(strings.ToLower(kind), "-", "_")
	if stem, found := strings.CutSuffix(kind, "policy"); found {
		return stem + "policies"
	}
	if kind == "" || strings.HasSuffix(kind, "s") {
		return kind
	}
	return kind + "s"
}

func (o *output) printAuditEntries(page api.Page[*audit.Entry], showsDiff bool) {
	if page.Total == 0 {
		printNotice("No entries.")
		return
	}
	table := [][]string{{"ID", "TIME", "ACTOR", "ACTION", "OBJECT", "CHANGES"}}
	for _, entry := range slices.Backward(page.Data) {
		if showsDiff {
			o.printAuditEntry(entry)
			continue
		}
		summary := truncateCell(summarizeAuditEntry(entry), 40)
		table = append(table, []string{strconv.FormatInt(entry.ID, 10), formatTime(entry.CreatedAt), entry.Actor, string(entry.Action), formatAuditObject(entry), summary})
	}
	if !showsDiff {
		o.printTable(table)
	}
	if page.Total > len(page.Data) {
		printNotice("These are the latest %d of %d entries; -n shows more.", len(page.Data), page.Total)
	}
}

func formatAuditObject(entry *audit.Entry) string {
	noun := catalog.Kind(entry.Kind).Singular()
	if noun == entry.Kind { // not a kind of the catalog
		noun = strings.ReplaceAll(strings.TrimSuffix(noun, "s"), "_", " ")
	}
	return noun + addPrefix(" ", entry.Name)
}

// summarizeAuditEntry lists the fields that a change set, or gives the size of a bulk action.
func summarizeAuditEntry(entry *audit.Entry) string {
	if count := entry.Details["count"]; count != nil {
		return "count " + formatValue(count)
	}
	var fields []string
	for _, change := range entry.Changes {
		fields = append(fields, change.Field)
	}
	return strings.Join(fields, ", ")
}

func (o *output) printAuditEntry(entry *audit.Entry) {
	action := string(entry.Action)
	if entry.RevertOf != 0 {
		action += fmt.Sprintf(" of entry %d", entry.RevertOf)
	}
	o.printLinef("Entry %d, %s, by %s: %s, %s", entry.ID, formatTime(entry.CreatedAt), entry.Actor, action, formatAuditObject(entry))
	printFields := func(prefix string, fields map[string]any) {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			o.printBlock(prefix+name+": ", formatValue(fields[name]))
		}
	}
	switch {
	case entry.Before == nil:
		printFields("  + ", entry.After)
	case entry.After == nil:
		printFields("  - ", entry.Before)
	}
	for _, change := range entry.Changes {
		o.printFieldChanges(change.Narrow())
	}
	printFields("    ", entry.Details)
}
