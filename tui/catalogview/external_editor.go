package catalogview

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/tui/screen"
)

// openExternalEditor edits the field with the given key in $VISUAL or $EDITOR.
func openExternalEditor(e *screen.Editor, key string) tea.Cmd {
	text := e.Text(key)
	return screen.RunAsync(func() (string, error) { return writeTempFile(text) }, func(path string, err error) tea.Cmd {
		if err != nil {
			e.ShowError(err.Error())
			return nil
		}
		command := strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("VISUAL")), strings.TrimSpace(os.Getenv("EDITOR")), "vi"))
		return tea.ExecProcess(exec.Command(command[0], append(command[1:], path)...), func(runErr error) tea.Msg {
			edited, err := os.ReadFile(path)
			_ = os.Remove(path) // best effort: the file is in the temporary directory
			return screen.CallbackMsg(func() tea.Cmd {
				if err := cmp.Or(runErr, err); err != nil {
					e.ShowError(fmt.Sprintf("The field is unchanged because $EDITOR (%s) failed: %v", command[0], err))
					return nil
				}
				// Remove the byte order mark, carriage returns and trailing newline that editors add.
				clean := strings.ReplaceAll(strings.TrimPrefix(string(edited), "\uFEFF"), "\r\n", "\n")
				return e.Set(key, strings.TrimSuffix(clean, "\n"))
			})
		})
	})
}

func writeTempFile(text string) (path string, err error) {
	file, err := os.CreateTemp("", "tidings-*.tmpl")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(text + "\n")
	return file.Name(), errors.Join(err, file.Close())
}
