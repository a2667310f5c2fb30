package cli

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog/file"
	"github.com/tidings/tidings/internal/platform/yamlfile"
)

func newExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print the server's catalog as a file",
		Long: `Print the server's catalog as YAML. Credentials are masked, and applying a mask keeps the stored credential.
To apply the file to another server, replace the masks with ${VARIABLES}.`,
		Example: "  tidings export > catalog.yaml",
		Args:    cobra.NoArgs,
	}
	withContacts := cmd.Flags().Bool("contacts", false, "include the contacts")
	return newClientCommand(cmd, func(ctx context.Context, s *session, _ []string) error {
		defer limitGarbage()()
		export := s.Export
		if *withContacts {
			export = s.ExportWithContacts
		}
		exported, err := runWithProgress("Exporting", func() (api.Catalog, error) { return export(ctx) })
		if err != nil {
			return err
		}
		return s.out.printCatalog(exported)
	})
}

// printCatalog prints document as a catalog file. The file format escapes control characters itself.
func (o *output) printCatalog(document any) error {
	data, err := compactJSON(document)
	if err != nil {
		return err
	}
	// The JSON output is a valid catalog file too, so literal ${...} text must be escaped.
	return o.printResult(json.RawMessage(yamlfile.Escape(string(data))), func() { o.write(file.Format(data)) })
}
