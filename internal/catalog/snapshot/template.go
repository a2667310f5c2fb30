package snapshot

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/preset"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// Template is a compiled template.
type Template struct {
	*catalog.Template
	Message *template.Message
}

func compileTemplate(env Env, def *catalog.Template) (*Template, error) {
	compiled, err := template.CompileMessage(def.Spec(), env.Zone)
	if err != nil {
		return nil, err
	}
	for _, include := range compiled.Includes() {
		if strings.HasPrefix(include.Name, catalog.PresetPrefix) && preset.FindTemplate(include.Name) == nil {
			return nil, fieldErrorf(include.Field, "there is no template named %q", include.Name)
		}
	}
	return &Template{Template: def, Message: compiled}, nil
}

// Template returns the named template, including preset templates, or nil.
// Its includes resolve in s, so a changed layout takes effect without recompiling the templates that include it.
func (s *Snapshot) Template(name string) *Template {
	t := s.findTemplate(name)
	if t == nil || len(t.Message.Includes()) == 0 {
		return t
	}
	return &Template{Template: t.Template, Message: t.Message.WithLibrary(s.findMessage)}
}

func (s *Snapshot) findTemplate(name string) *Template {
	return cmp.Or(s.templates.getByName(name), s.presets[name])
}

func (s *Snapshot) findMessage(name string) *template.Message {
	if t := s.findTemplate(name); t != nil {
		return t.Message
	}
	return nil
}

// compileLine compiles the single-line template of field. It returns nil if text is empty.
func compileLine(field, text string, zone *time.Location) (*template.Line, error) {
	if text == "" {
		return nil, nil
	}
	line, err := template.Compile(text, zone)
	return line, fielderror.Wrap(field, err)
}

// Render renders the template for an event. A message without a title gets its first line, or else the event's name.
func (t *Template) Render(set *fields.Set) (message.Content, error) {
	content, err := t.Message.Render(set)
	if err != nil {
		return message.Content{}, fmt.Errorf("template %q: %w", t.Name, err)
	}
	if content.Title == "" && (content.Format == message.Markdown || content.Format == message.Plain) {
		content.Title, content.TitleFromText = markup.ExtractHeadline(content), true
	}
	content.Title = cmp.Or(content.Title, set.Event().Name)
	return content, nil
}

// RenderTemplate is [Template.Render] for the template with the given name.
func (s *Snapshot) RenderTemplate(name string, set *fields.Set) (message.Content, error) {
	if set.Event().IsHeartbeat() && strings.HasPrefix(name, catalog.PresetPrefix) { // a sender's template reads none of its fields
		name = preset.HeartbeatTemplate.Name
	}
	t := s.Template(name)
	if t == nil {
		return message.Content{}, fmt.Errorf("template %q does not exist", name)
	}
	return t.Render(set)
}
