package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/admin/api"
)

func newResendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resend [ID...]",
		Short: "Resend log records",
		Long: `Resend log records with the current channel settings, oldest first. Select them by ID or by filter.
Filters select failed and expired records, unless --status is set.`,
		Example: `  tidings resend --channel ops --since 2h --dry-run
  tidings resend --channel ops --since 2h
  tidings resend RECORD_ID --to-channel mail`,
	}
	to := cmd.Flags().String("to-channel", "", "send to the channel of this `name` instead, as new records")
	return logAction{
		verb: "Resend", progressLabel: "Resending", pastTense: "Resent", noun: "record",
		applyOne: func(ctx context.Context, c *api.Client, id string) (any, string, error) {
			return describeRecord(c.Resend(ctx, id, *to))
		},
		applyAll: func(ctx context.Context, c *api.Client, filter api.Filter, dryRun bool) (api.BulkResult, error) {
			return c.ResendAll(ctx, filter, *to, dryRun)
		},
	}.buildCommand(cmd)
}

func newIgnoreCommand() *cobra.Command {
	return logAction{
		verb: "Ignore", progressLabel: "Ignoring", pastTense: "Ignored", noun: "record",
		applyOne: func(ctx context.Context, c *api.Client, id string) (any, string, error) {
			return describeRecord(c.Ignore(ctx, id))
		},
		applyAll: func(ctx context.Context, c *api.Client, filter api.Filter, dryRun bool) (api.BulkResult, error) {
			return c.IgnoreAll(ctx, filter, dryRun)
		},
	}.buildCommand(&cobra.Command{
		Use:   "ignore [ID...]",
		Short: "Cancel pending deliveries and dismiss failed ones",
		Long:  "Mark pending, retrying and failed records as ignored, so that they are not sent. Select them by ID or by filter.",
		Example: `  tidings ignore RECORD_ID
  tidings ignore --channel ops --status pending --until 1h`,
	})
}

func describeRecord(record api.LogRecord, err error) (any, string, error) {
	return record, record.ID + addPrefix(" on ", record.Channel), err
}
