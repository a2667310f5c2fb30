package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/preset"
)

func newPresetsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "presets [NAME]",
		Short: "List the source presets, or print the template of one",
		Long:  "List the source presets. With NAME, print that preset's template as a catalog file to edit and apply.",
		Example: `  tidings presets
  tidings presets alertmanager > my-alerts.yaml`,
		Args: cobra.MaximumNArgs(1),
	}
	var all []api.Preset
	table := [][]string{{"PRESET", "SENDER", "TEMPLATE"}}
	for _, p := range preset.All {
		all = append(all, api.Preset{Name: p.Name, Description: p.Description, Template: p.Template})
		table = append(table, []string{p.Name, p.Description, p.Template.Name})
		cmd.ValidArgs = append(cmd.ValidArgs, p.Name)
	}
	out := newOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return out.printResult(all, func() { out.printTable(table) })
		}
		name := strings.TrimPrefix(args[0], catalog.PresetPrefix)
		found := preset.FindTemplate(catalog.PresetPrefix + name)
		if found == nil {
			return fmt.Errorf("unknown preset %q; expected one of %s", args[0], strings.Join(cmd.ValidArgs, ", "))
		}
		template := *found
		template.Name = "my-" + name
		return out.printCatalog(catalog.Document{catalog.Templates: {&template}})
	}
	return cmd
}
