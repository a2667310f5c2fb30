package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/admin/api"
)

func newEraseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "erase {--contact NAME | --address ADDRESS | --ref REF}",
		Short: "Remove a person's contact, records and events",
		Long: `Delete a contact, its records and the events that only they referred to, and cancel its waiting deliveries.
Its mail address and phone number are overwritten in all other records. Its opt-outs stay in effect, as hashes.
An address also erases the contacts that have it. An erasure cannot be undone.`,
		Example: `  tidings erase --contact merchant-42 --dry-run
  tidings erase --address anna@example.com
  tidings erase --ref order-1001 --yes`,
		Args: cobra.NoArgs,
	}
	var request api.ErasureRequest
	cmd.Flags().StringVar(&request.Contact, "contact", "", "the `name` of a contact")
	cmd.Flags().StringVar(&request.Address, "address", "", "a recipient's `address`, such as a mail address or a phone number")
	cmd.Flags().StringVar(&request.Ref, "ref", "", "the business `id` of records")
	cmd.MarkFlagsOneRequired("contact", "address", "ref")
	cmd.MarkFlagsMutuallyExclusive("contact", "address", "ref")
	dryRun := cmd.Flags().Bool("dry-run", false, "only count what would be erased")
	yes := cmd.Flags().BoolP("yes", "y", false, "skip the confirmation prompt")
	return newClientCommand(cmd, func(ctx context.Context, s *session, _ []string) error {
		if !*dryRun && !*yes && isTerminal(os.Stdin) {
			planned, err := runWithProgress("Counting", func() (api.Erasure, error) { return s.Erase(ctx, request, true) })
			if err == nil {
				err = promptConfirmation(ctx, "Erase "+formatErasure(planned)+"?")
			}
			if err != nil {
				return err
			}
		}
		result, err := runWithProgress("Erasing", func() (api.Erasure, error) { return s.Erase(ctx, request, *dryRun) })
		if err != nil {
			return err
		}
		verb := "Erased"
		if result.DryRun {
			verb = "Would erase"
		}
		return s.out.printResult(result, func() { s.out.printLinef("%s %s.", verb, formatErasure(result)) })
	})
}

func formatErasure(result api.Erasure) string {
	text := formatCount(len(result.Contacts), "contact")
	if len(result.Contacts) > 0 {
		text += " (" + strings.Join(result.Contacts, ", ") + ")"
	}
	text += " and " + formatCount(result.Records, "record")
	if result.Cancelled > 0 {
		text += fmt.Sprintf(" (%d not yet sent)", result.Cancelled)
	}
	if result.Redacted > 0 {
		text += ", and the addresses in " + formatCount(result.Redacted, "other record")
	}
	return text
}
