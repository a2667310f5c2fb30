package cli

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/config"
)

// newHealthCommand serves as the container health check, because the image has no shell or curl.
func newHealthCommand() *cobra.Command {
	var configFile string
	cmd := &cobra.Command{
		Use: "health", Short: "Check that the server on this machine is ready", Args: cobra.NoArgs,
		Example: "  tidings health\n  tidings health --config /etc/tidings.yaml",
	}
	cmd.Flags().StringVar(&configFile, "config", "", "the server's settings, a YAML `file` [$TIDINGS_CONFIG]")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := config.Load(configFile)
		if err != nil {
			return err
		}
		url, _, _ := cfg.ResolveLocalServer() // only reading the key can fail, and /readyz needs no key
		// Certificates rarely cover the loopback address, and the request contains no secret.
		client := http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
		response, err := client.Get(url + "/readyz")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			reason, _ := io.ReadAll(io.LimitReader(response.Body, 512))
			return fmt.Errorf("%s is not ready: %d %#q", url, response.StatusCode, reason)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "ready")
		return err
	}
	return cmd
}
