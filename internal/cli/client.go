package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/config"
)

// session holds the API client and the output of a client command.
type session struct {
	*api.Client
	out *output
	// keyFile is the path of the local admin key file. It is empty if --key was given.
	keyFile string
	// localConfig has the settings of the server, if that is the local one.
	localConfig *config.Config
}

// newClientCommand adds --url, --key, --config and --json to cmd, and makes it call run with a session.
func newClientCommand(cmd *cobra.Command, run func(ctx context.Context, s *session, args []string) error) *cobra.Command {
	var address, key, configFile string
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&address, "url", "", "the server's `address` (default: the local one) [$TIDINGS_URL]")
	cmd.Flags().StringVar(&key, "key", "", "the `key` (default: the local server's admin key) [$TIDINGS_KEY]")
	cmd.Flags().StringVar(&configFile, "config", "", "the local server's settings `file`, to find its address and key [$TIDINGS_CONFIG]")
	out := newOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := rejectEmptyFlags(cmd); err != nil {
			return err
		}
		s, err := newSession(address, key, configFile)
		if err != nil {
			return err
		}
		s.out = out
		return s.addErrorHint(run(cmd.Context(), s, args))
	}
	return cmd
}

func newSession(address, key, configFile string) (*session, error) {
	parsedURL, err := url.Parse(address)
	if address != "" && (err != nil || parsedURL.Scheme != "http" && parsedURL.Scheme != "https" || parsedURL.Host == "" || parsedURL.User != nil || parsedURL.RawQuery != "") {
		return nil, errors.New("--url must be a base URL without credentials or query, such as http://127.0.0.1:8080")
	}
	if address != "" && key != "" {
		return &session{Client: api.NewClient(address, key)}, nil
	}
	cfg, err := config.Load(configFile)
	if err != nil {
		return nil, err
	}
	localAddress, localKey, err := cfg.ResolveLocalServer()
	s := &session{Client: api.NewClient(cmp.Or(address, localAddress), key)}
	if s.URL == localAddress {
		s.localConfig = cfg
	}
	if key != "" {
		return s, nil
	}
	// Never send the local admin key to a remote host.
	if host := parsedURL.Hostname(); address != "" && s.URL != localAddress && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("%s requires a key: set --key or TIDINGS_KEY", s.URL)
	}
	s.Key, s.keyFile = localKey, cfg.AdminKeyFile()
	return s, err
}

// addErrorHint adds the remedy to connection and authentication errors.
func (s *session) addErrorHint(err error) error {
	const keyHint = "set --key or TIDINGS_KEY, run this in the server's working directory, or pass its settings file with --config"
	networkErr, _ := errors.AsType[*net.OpError](err)
	switch unauthorized := api.StatusOf(err) == http.StatusUnauthorized; {
	case networkErr != nil && networkErr.Op == "dial":
		return fmt.Errorf("cannot connect to %s (%w): start a server with \"tidings serve\", or set --url", s.URL, networkErr.Err)
	case unauthorized && s.Key == "":
		return fmt.Errorf("there is no key in %s: %s", s.keyFile, keyHint)
	case unauthorized && s.keyFile != "":
		return fmt.Errorf("%s rejected the local admin key: %s", s.URL, keyHint)
	case unauthorized:
		return fmt.Errorf("%s rejected the key: %w", s.URL, err)
	}
	return err
}
