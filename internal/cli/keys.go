package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
)

func newKeysCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keys",
		Short: "Create, list and revoke API keys",
		Long:  "Manage the named keys of the admin API. This requires the role admin.",
		Example: `  tidings keys create anna --role responder --team db
  tidings keys list
  tidings keys revoke anna`,
		Args: cobra.NoArgs, // rejects an unknown subcommand
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newCreateKeyCommand(), newListKeysCommand(), newRevokeKeyCommand())
	return cmd
}

func newCreateKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a key, and print it once",
		Long: `Create a key, and print it once. NAME identifies its user in the audit log.

Each role includes those above it:
  viewer     reads, and makes previews and dry runs
  responder  acknowledges, silences, resends and ignores
  editor     edits the catalog
  admin      manages keys

With --team, the key sees and changes only the objects that have this team, and their records.`,
		Example: `  tidings keys create anna --role responder --team db
  tidings keys create ci --role editor --expires 90d`,
		Args: requireOneArgument("the name of the new key"),
	}
	role := cmd.Flags().String("role", string(access.Viewer), "the key's `role`: viewer, responder, editor or admin")
	team := cmd.Flags().String("team", "", "restrict the key to the team of this `name`")
	expires := cmd.Flags().String("expires", "", "expire at this `time` in RFC 3339, or after this long, such as 90d")
	return newClientCommand(cmd, func(ctx context.Context, s *session, args []string) error {
		expiresAt, err := parseRelativeTime("expires", *expires, time.Now().Add)
		if err != nil {
			return err
		}
		key, err := s.CreateAPIKey(ctx, &catalog.APIKey{Name: args[0], Team: *team, Role: access.Role(*role), ExpiresAt: expiresAt})
		if err != nil {
			return err
		}
		return s.out.printResult(key, func() {
			s.out.printLinef("%s", key.Key)
			printNotice("Created key %s with the role %s. It is shown only now: use it as TIDINGS_KEY.", key.Name, key.Role)
			if key.Team != "" {
				printNotice("It sees only the objects that have \"team: %s\", and their records.", key.Team)
				warnIfTeamHasNoRules(ctx, api.NewClient(s.URL, key.Key), key.Team)
			}
		})
	})
}

// warnIfTeamHasNoRules reveals a misspelled team, which is no error because a team needs no definition. client has a key of that team.
func warnIfTeamHasNoRules(ctx context.Context, client *api.Client, team string) {
	rules, err := client.List(ctx, catalog.Rules, "", 1, 1)
	if err == nil && rules.Total == 0 {
		printNotice("No rule has \"team: %s\" yet, so the key sees no alerts.", team)
	}
}

func newListKeysCommand() *cobra.Command {
	return newClientCommand(&cobra.Command{
		Use:     "list",
		Short:   "List the named keys, without their values",
		Example: "  tidings keys list",
		Args:    cobra.NoArgs,
	}, func(ctx context.Context, s *session, _ []string) error {
		keys, err := s.All(ctx, catalog.APIKeys)
		if err != nil {
			return err
		}
		return s.out.printResult(append([]catalog.Object{}, keys...), func() {
			if len(keys) == 0 {
				printNotice("No named keys. To create one: tidings keys create NAME --role ROLE")
				return
			}
			table := [][]string{{"NAME", "ROLE", "TEAM", "CREATED", "EXPIRES"}}
			for _, obj := range keys {
				key := obj.(*catalog.APIKey)
				table = append(table, []string{key.Name, string(key.Role), cmp.Or(key.Team, "(all)"), formatTime(key.CreatedAt), formatExpiry(key)})
			}
			s.out.printTable(table)
		})
	})
}

func formatExpiry(key *catalog.APIKey) string {
	switch {
	case key.ExpiresAt.IsZero():
		return "never"
	case key.IsExpired(time.Now()):
		return "expired"
	}
	return formatTime(key.ExpiresAt)
}

func newRevokeKeyCommand() *cobra.Command {
	return newClientCommand(&cobra.Command{
		Use:     "revoke NAME",
		Short:   "Revoke a key, and end its open streams",
		Example: "  tidings keys revoke anna",
		Args:    requireOneArgument("the name of the key"),
	}, func(ctx context.Context, s *session, args []string) error {
		found, err := s.List(ctx, catalog.APIKeys, args[0], 0, 0)
		if err != nil {
			return err
		}
		// An empty name lists every key.
		if len(found.Data) == 0 || found.Data[0].Head().Name != args[0] {
			return fmt.Errorf("there is no key named %q; tidings keys list shows them", args[0])
		}
		key := found.Data[0]
		if err := s.Delete(ctx, catalog.APIKeys, key.Head().ID); err != nil {
			return err
		}
		return s.out.printResult(key, func() { s.out.printLinef("Revoked key %s.", args[0]) })
	})
}
