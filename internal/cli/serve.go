package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/bus/embedded"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/app"
	"github.com/tidings/tidings/internal/catalog/file"
	"github.com/tidings/tidings/internal/catalog/service"
	"github.com/tidings/tidings/internal/config"
)

// server holds the flags and state of the serve command.
type server struct {
	configFile              string
	catalogFiles, roleLists []string

	cfg          *config.Config
	roles        app.Roles
	keyGenerated bool
	applied      api.Diff
}

func newServeCommand() *cobra.Command {
	var s server
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the service",
		Long: `Run the service. With no settings it embeds a NATS server, keeps its data in ./data and listens on 127.0.0.1:8080.
Every setting has an environment variable too: server.port is TIDINGS_SERVER_PORT.`,
		Example: `  tidings serve --catalog docs/examples/hello.yaml
  tidings serve --config tidings.yaml --roles edge,parse,match,render`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd.Context()) },
	}
	cmd.Flags().StringVar(&s.configFile, "config", "", "the settings, a YAML `file` [$TIDINGS_CONFIG]")
	cmd.Flags().StringArrayVar(&s.catalogFiles, "catalog", nil, "a catalog `file` or directory to apply before events are accepted; may be repeated [$TIDINGS_CATALOG]")
	cmd.Flags().StringArrayVar(&s.roleLists, "roles", nil, "a `list` from edge,parse,match,render,send,record,admin; send:email limits send to one channel type (default: all) [$TIDINGS_ROLES]")
	return cmd
}

func (s *server) run(ctx context.Context) (err error) {
	if s.roles, err = app.ParseRoles(strings.Join(s.roleLists, ",")); err != nil {
		return err
	}
	if s.cfg, err = config.Load(s.configFile); err != nil {
		return err
	}
	for _, notice := range s.cfg.Warnings {
		printNotice("Notice: %s", notice)
	}
	s.keyGenerated = s.cfg.Server.AdminKey == ""
	options := app.Options{Roles: s.roles, Log: slog.New(slog.NewTextHandler(os.Stderr, nil)), Output: os.Stdout, Version: currentVersion()}
	s.catalogFiles = slices.DeleteFunc(s.catalogFiles, func(path string) bool { return path == "" }) // --catalog= overrides the environment
	if len(s.catalogFiles) > 0 {
		parsed, err := readCatalog(ctx, s.catalogFiles, file.Parse)
		if err != nil {
			return err
		}
		options.Prepare = func(ctx context.Context, catalogService *service.Catalog) (err error) {
			s.applied, err = catalogService.Apply(ctx, parsed.Document, api.ApplyOptions{})
			return parsed.LocateError(err)
		}
	}
	tuneRuntime(ctx)
	instance, err := app.Start(ctx, s.cfg, options)
	if err != nil {
		return err
	}
	defer instance.Stop()
	s.printBanner(instance)
	select {
	case <-ctx.Done():
		printNotice("Shutting down: waiting for in-flight work.")
		return nil
	case err := <-instance.Failed():
		instance.Stop()
		if errors.Is(err, embedded.ErrShutdownTimeout) && ctx.Err() == nil {
			printNotice("Restarting: %v.", err)
			return errors.Join(err, restartProcess())
		}
		return err
	}
}

// restartProcess replaces the process with a new run of the same command. It returns only if that fails, as it does on Windows.
func restartProcess() error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	return syscall.Exec(program, os.Args, os.Environ())
}

// printBanner prints addresses and storage locations. It prints no credentials, because server output ends up in logs.
func (s *server) printBanner(instance *app.Service) {
	cfg, out := s.cfg, new(output)
	var rows [][]string
	addRow := func(label, value string) { rows = append(rows, []string{"  " + label, value}) }
	if ip := net.ParseIP(cfg.Server.Host); ip.IsUnspecified() {
		addRow("Network", "all interfaces")
	}
	if len(s.roles) > 0 {
		addRow("Roles", strings.Join(s.roles, ", "))
	}
	if s.roles.Has(app.Edge) {
		addRow("Events", "POST "+instance.URL+api.Prefix+"/notify")
	}
	if instance.NATSURL != "" {
		addRow("NATS", instance.NATSURL+" (embedded)")
	} else {
		addRow("NATS", "external server (nats.url)")
	}
	switch db := cfg.Database; {
	case !s.roles.Has(app.Record) && !s.roles.Has(app.Admin):
	case db.Host == "":
		addRow("Store", "SQLite in "+cfg.DataDir)
	default:
		addRow("Store", fmt.Sprintf("MySQL, database %s at %s", db.Database, net.JoinHostPort(db.Host, strconv.Itoa(db.Port))))
	}
	switch {
	case !s.roles.Has(app.Admin):
	case s.keyGenerated:
		addRow("Admin key", "in "+cfg.AdminKeyFile())
	default:
		addRow("Admin key", "as set in server.admin_key")
	}
	if len(s.catalogFiles) > 0 {
		addRow("Catalog", strings.Join(s.catalogFiles, ", ")+": "+summarizeDiff(s.applied))
	}
	out.printLinef("Tidings is listening on %s", instance.URL)
	out.printTable(rows)
	for _, change := range s.applied.Changes {
		if change.APIKey != "" {
			out.printLinef("Source %q has no api_key in the file, so one was generated and is not printed. Set one there, or rotate it in the console.", change.Name)
		}
	}
	if s.roles.Has(app.Admin) {
		s.printNextSteps(out)
	}
}

func (s *server) printNextSteps(out *output) {
	var configFlag string
	if s.configFile != "" {
		configFlag = " --config " + s.configFile
	}
	next := [][]string{{"  tidings console" + configFlag, "configure and monitor sources, channels and rules"}}
	if len(s.catalogFiles) > 0 {
		next = append(next, []string{"  tidings send" + configFlag + " text=Hello", "post an event"})
	} else {
		next = append(next, []string{"  tidings apply" + configFlag + " -f FILE", "or configure them from a catalog file"})
	}
	out.write("\nNext, in another terminal in this directory:\n")
	out.printTable(append(next, []string{"  tidings logs" + configFlag, "show the status of each event"}))
	out.write("\n")
}
