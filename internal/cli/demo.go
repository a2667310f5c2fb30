package cli

import (
	"fmt"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/cli/demo"
	"github.com/tidings/tidings/tui"
)

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Try the console on a temporary server with sample traffic",
		Long: `Start a temporary server with sample rules, mock providers and traffic, and open the console on it.
It listens on free loopback ports, makes no external connections, and removes its data on exit.`,
		Example: `  tidings demo
  tidings demo --no-console    to try the other commands, or the API, against it`,
		Args: cobra.NoArgs,
	}
	noConsole := cmd.Flags().Bool("no-console", false, "print the server's address and key, and run until interrupted")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !*noConsole && !isInteractive() {
			return fmt.Errorf("%w: to run the demo without it, use --no-console", errNoTerminal)
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP) // also remove the data when the terminal closes
		defer stop()
		instance, err := runWithProgress("Starting the demo", func() (*demo.Demo, error) { return demo.Start(ctx, currentVersion()) })
		if err != nil {
			return err
		}
		defer instance.Stop()
		if !*noConsole {
			return tui.Run(ctx, instance.Client)
		}
		printNotice("The demo runs until you press Ctrl-C. To connect from another shell:")
		fmt.Printf("export TIDINGS_URL=%s TIDINGS_KEY=%s\n", instance.Client.URL, instance.Client.Key)
		<-ctx.Done()
		return nil
	}
	return cmd
}
