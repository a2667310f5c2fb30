package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/tui"
)

var errNoTerminal = errors.New("the console needs a terminal")

func isInteractive() bool { return isTerminal(os.Stdin) && isTerminal(os.Stdout) }

func newConsoleCommand() *cobra.Command {
	cmd := newClientCommand(&cobra.Command{
		Use:   "console",
		Short: "Monitor and manage a server in the terminal",
		Example: `  tidings console
  TIDINGS_KEY=$VIEWER_KEY tidings console --url https://tidings.example`,
		Args: cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		if !isInteractive() {
			return fmt.Errorf(`%w: in a script, use "tidings logs"`, errNoTerminal)
		}
		return tui.Run(ctx, s.Client)
	})
	_ = cmd.Flags().MarkHidden("json") // the flag exists
	return cmd
}
