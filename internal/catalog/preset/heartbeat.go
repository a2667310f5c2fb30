package preset

import (
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
)

// HeartbeatTemplate is the default message for the events of heartbeats.
var HeartbeatTemplate = catalog.Template{
	Name:   catalog.PresetPrefix + "heartbeat",
	Format: message.Markdown,
	Content: `{{if eq .reason "unmonitored"}}**{{.heartbeat}} is no longer monitored**{{else if eq .status "resolved"}}✅ **{{.heartbeat}} is up**{{else}}🔴 **{{.heartbeat}} is down**{{end}}: {{.detail}}
{{- if ne .status "resolved"}}
{{- with .due_at}}
Due: {{date "2006-01-02 15:04:05 MST" .}}{{end}}
{{- with .last_success_at}}
Last success: {{date "2006-01-02 15:04:05 MST" .}}{{end}}
{{- with .output}}

{{.}}{{end}}
{{- end}}`,
}
