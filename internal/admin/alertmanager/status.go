package alertmanager

import (
	"runtime"
	"time"
)

// placeholderConfig is valid, because clients parse it.
const placeholderConfig = `# This server is Tidings, which routes by the rules of its catalog. Run "tidings export" to see them.
route:
  receiver: tidings
receivers:
  - name: tidings
`

// NewStatus returns the status of a server with that version, which has run since startedAt.
func NewStatus(version string, startedAt time.Time) map[string]any {
	return map[string]any{
		"cluster": map[string]any{"status": "disabled", "peers": []any{}},
		"config":  map[string]string{"original": placeholderConfig},
		"uptime":  startedAt.UTC().Truncate(time.Millisecond),
		"versionInfo": map[string]string{
			"version": version, "revision": "", "branch": "tidings", "buildUser": "", "buildDate": "", "goVersion": runtime.Version(),
		},
	}
}
