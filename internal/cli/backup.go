package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/backup"
	"github.com/tidings/tidings/internal/config"
)

func newBackupCommand() *cobra.Command {
	return newClientCommand(&cobra.Command{
		Use:   "backup FILE",
		Short: "Back up the running server",
		Long: `Write a consistent copy of the running server's data to FILE. This requires the role admin,
and a server with the embedded NATS server and SQLite.

In the server's working directory, or with --config, the generated key files are included. The API never returns them.`,
		Example: "  tidings backup tidings.tar.gz",
		Args:    requireOneArgument("the file to write"),
	}, func(ctx context.Context, s *session, args []string) error {
		keyFiles, err := readGeneratedKeys(s.localConfig)
		if err != nil {
			return err
		}
		archive, err := s.OpenBackup(ctx)
		if err != nil {
			return err
		}
		defer archive.Close()
		hasSecretKey, err := backup.Save(args[0], archive, keyFiles)
		if err != nil {
			return err
		}
		return s.out.printResult(map[string]any{"file": args[0], "has_secret_key": hasSecretKey}, func() {
			s.out.printLinef("Saved the backup to %s.", args[0])
			switch {
			case hasSecretKey:
				printNotice("It includes the secret key, so protect it as you protect the server.")
			case keyFiles[config.SecretKeyFileName] != nil:
				printNotice("It does not include the secret key, because the server does not use the one in secret.key: keep a copy of secret_key.")
			default:
				printNotice("It does not include the secret key, without which it cannot be used: keep a copy of secret_key or secret.key.")
			}
		})
	})
}

// readGeneratedKeys returns the key files that the server with the settings cfg uses, by name. cfg is nil for a remote server.
func readGeneratedKeys(cfg *config.Config) (map[string][]byte, error) {
	files := map[string][]byte{}
	if cfg == nil {
		return files, nil
	}
	for name, setting := range map[string]string{config.SecretKeyFileName: cfg.SecretKey, filepath.Base(cfg.AdminKeyFile()): cfg.Server.AdminKey} {
		switch content, err := os.ReadFile(filepath.Join(cfg.DataDir, name)); {
		case setting != "" || errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		default:
			files[name] = content
		}
	}
	return files, nil
}

func newRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Restore a backup into a new data directory",
		Long: `Verify the backup in FILE, and extract it into a data directory that is absent or empty.
Never run the original and the copy at the same time, because both would send the waiting messages.`,
		Example: "  tidings restore tidings.tar.gz\n  tidings restore tidings.tar.gz --data-dir /var/lib/tidings",
		Args:    requireOneArgument("the backup file"),
	}
	configFile := cmd.Flags().String("config", "", "the server's settings, a YAML `file` [$TIDINGS_CONFIG]")
	dataDir := cmd.Flags().String("data-dir", "", "the `directory` to create (default: the setting data_dir)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := config.Load(*configFile)
		if err := cmp.Or(rejectEmptyFlags(cmd), err); err != nil {
			return err
		}
		archive, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer archive.Close()
		target := cmp.Or(*dataDir, cfg.DataDir)
		if err := backup.Restore(archive, target); err != nil {
			return fmt.Errorf("%w; nothing was changed", err)
		}
		if _, err := os.Stat(filepath.Join(target, config.SecretKeyFileName)); err != nil && cfg.SecretKey == "" {
			printNotice("The backup has no secret key: set secret_key, or copy secret.key into the directory, before you start.")
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Restored into %s. To start: TIDINGS_DATA_DIR=%[1]s tidings serve\n", target)
		return err
	}
	return cmd
}
