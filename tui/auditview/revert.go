package auditview

import (
	"context"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/report"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
)

func (t *tab) newRevertAction(entry *audit.Entry) keys.Action {
	return keys.Bind("u", "revert", keys.NeedsEditor, func() tea.Cmd {
		return t.RunWithProgress("Comparing", func(ctx context.Context) (screen.Version, error) { return t.fetchCurrentVersion(ctx, entry) },
			func(current screen.Version) tea.Cmd {
				t.confirmRevert(entry, current)
				return nil
			})
	}).If(entry.IsRevertible)
}

// fetchCurrentVersion returns the object that reverting entry replaces, or the zero Version if there is none.
func (t *tab) fetchCurrentVersion(ctx context.Context, entry *audit.Entry) (screen.Version, error) {
	kind := catalog.Kind(entry.Kind)
	version, err := t.FetchVersion(ctx, kind, entry.ObjectID)
	if !api.IsNotFound(err) {
		return version, err
	}
	if entry.Before == nil || entry.After == nil {
		return screen.Version{}, nil
	}
	return t.FindVersion(ctx, kind, entry.Name) // it may have been deleted, and restored with a new ID
}

// confirmRevert shows the difference from the current object, because a revert also undoes later changes.
func (t *tab) confirmRevert(entry *audit.Entry, current screen.Version) {
	if entry.Before == nil && current.Fields == nil {
		t.ShowError("Nothing to revert: the " + formatObject(entry) + " has been deleted.")
		return
	}
	object := formatObject(entry)
	title, summary, flags := "Revert the "+object+" to before "+format.DateTime(entry.CreatedAt)+"?", "Reverted the "+object+".", keys.Flag(0)
	if entry.Before == nil {
		title, summary, flags = "Delete the "+object+"?", "Deleted the "+object+".", keys.Destructive
	}
	t.Confirm(screen.Confirmation{
		Title: title, Flags: flags,
		WriteDetails: func(out *style.Builder) {
			switch {
			case entry.Before == nil:
				out.AddText(style.Plain, "This entry created it, so reverting the entry deletes it.")
			case current.Fields == nil:
				out.AddText(style.Plain, "This creates it again.")
			default:
				if report.ListChanges(entry.After, current.Fields) != nil {
					out.AddText(style.Warning, "This also undoes later changes.")
				}
				format.WriteChanges(out, report.ListChanges(current.Fields, entry.Before))
			}
		},
		OnConfirm: func() tea.Cmd {
			return t.RunWithProgress("Reverting", func(ctx context.Context) (map[string]any, error) {
				return t.Client.IfMatch(current.ETag).Revert(ctx, entry)
			}, func(map[string]any) tea.Cmd {
				t.Send(screen.SelectTabMsg{Tab: t})
				t.ShowSuccess(summary)
				return t.showPage(1)
			})
		},
	})
}
