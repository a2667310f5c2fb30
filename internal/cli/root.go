// Package cli implements the commands of the tidings program.
package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/platform/text"
)

// Main runs the command that os.Args names. releaseVersion is empty outside a release build.
func Main(releaseVersion string) {
	version = releaseVersion
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal terminates the process immediately
	if err := newRootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "tidings:", text.FormatBlock(err.Error(), ""))
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "tidings",
		Short: "A self-hosted notification gateway",
		Long:  "Tidings receives events from webhooks and NATS, and delivers them to chat, mail, push and SMS.",
		Example: `  tidings demo                            try it without any configuration
  tidings serve --catalog catalog.yaml    run the service
  tidings console                         monitor and manage it`,
		Version: currentVersion(),
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			return cmp.Or(rejectRepeatedFlags(cmd), setFlagsFromEnv(cmd))
		},
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	cobra.EnableCommandSorting = false
	addGroup(root, "Run", newServeCommand(), newDemoCommand(), newConsoleCommand(), newStatusCommand())
	addGroup(root, "Messages", newSendCommand(), newLogsCommand(), newEventsCommand(), newResendCommand(), newReplayCommand(), newIgnoreCommand(), newSilenceCommand())
	addGroup(root, "On call", newIncidentsCommand(), newAckCommand(), newResolveCommand(), newOnCallCommand(), newHeartbeatsCommand())
	addGroup(root, "Catalog", newGetCommand(), newApplyCommand(), newDeleteCommand(), newExportCommand(), newTestCommand(), newContactsCommand(), newEraseCommand(), newPresetsCommand())
	addGroup(root, "Access", newKeysCommand(), newAuditCommand())
	addGroup(root, "Operations", newBackupCommand(), newRestoreCommand())
	root.AddCommand(newHealthCommand(), newVersionCommand())
	trackRepeatedFlags(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}
