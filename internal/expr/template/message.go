package template

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/platform/text"
)

// Spec is an uncompiled message template.
type Spec struct {
	Content, Title, Link string
	Params               map[string]string
	Format               message.Format // Markdown if empty
	Attachments          []AttachmentSpec
	Locales              map[string]Translation
}

// Message is a compiled message template. It is safe for concurrent use.
type Message struct {
	includes []Include
	library  Library // nil unless set by WithLibrary

	format message.Format
	messageLines
	translations  []translation
	attachments   []attachment
	entryPointErr error
}

// messageLines are the fields of a message template that can be translated.
type messageLines struct {
	content, title, link *Line
	params               []param
}

type param struct {
	name string
	line *Line
}

// messageCompiler compiles the fields of a message template, and keeps the first error.
type messageCompiler struct {
	*Message
	zone *time.Location
	err  error
}

// CompileMessage validates and compiles spec. Its error is a [*fielderror.Error].
func CompileMessage(spec Spec, zone *time.Location) (*Message, error) {
	c := messageCompiler{Message: &Message{format: cmp.Or(spec.Format, message.Markdown)}, zone: zone}
	if !slices.Contains([]message.Format{message.Markdown, message.Plain, message.JSON, message.HTML, message.Native}, c.format) {
		c.recordError("format", fmt.Errorf("%q is not markdown, text, json, html or native", spec.Format))
	}
	if strings.TrimSpace(spec.Content) == "" && len(spec.Params) == 0 {
		c.recordError("content", errors.New("is empty"))
	}
	blank := c.compileField("", "")
	own := Translation{Title: spec.Title, Content: spec.Content, Link: spec.Link, Params: spec.Params}
	c.messageLines = c.compileLines("", own, messageLines{content: blank, title: blank, link: blank})
	for _, name := range slices.Sorted(maps.Keys(spec.Locales)) {
		tag, err := parseTranslationTag(name, c.translations)
		if c.recordError("locales", err); c.err != nil {
			break
		}
		c.translations = append(c.translations, translation{tag, c.compileLines("locales."+name+".", spec.Locales[name], c.messageLines)})
	}
	attachments, err := compileAttachments(spec.Attachments, c.compileField)
	if c.recordError("attachments", err); c.err != nil {
		return nil, c.err
	}
	c.attachments = attachments
	return c.Message, nil
}

func (c *messageCompiler) recordError(field string, err error) {
	c.err = cmp.Or(c.err, fielderror.Wrap(field, err))
}

func (c *messageCompiler) compileField(field, text string) *Line {
	line, err := compileLine(text, c.zone, true)
	if err != nil {
		c.recordError(field, err)
		return nil
	}
	for _, name := range line.includes {
		c.includes = append(c.includes, Include{Field: field, Name: name})
	}
	c.entryPointErr = cmp.Or(c.entryPointErr, fielderror.Wrap(field, line.entryPointErr))
	return line
}

// compileLines returns defaults with the fields that texts sets. prefix begins the field names in errors.
func (c *messageCompiler) compileLines(prefix string, texts Translation, defaults messageLines) messageLines {
	lines := defaults
	if texts.Content != "" {
		lines.content = c.compileField(prefix+"content", texts.Content)
		if c.err == nil && lines.content.main == nil {
			c.recordError(prefix+"content", validateContent(lines.content.source, c.format))
		}
	}
	if texts.Title != "" {
		lines.title = c.compileField(prefix+"title", texts.Title)
	}
	if link := strings.TrimSpace(texts.Link); link != "" {
		lines.link = c.compileField(prefix+"link", link)
		if c.err == nil && lines.link.main == nil && sanitizeLink(link, link) == "" {
			c.recordError(prefix+"link", fmt.Errorf("%q is not a URL such as https://example.com/orders", texts.Link))
		}
	}
	lines.params = slices.DeleteFunc(slices.Clone(defaults.params), func(p param) bool { _, isSet := texts.Params[p.name]; return isSet })
	for _, name := range slices.Sorted(maps.Keys(texts.Params)) {
		lines.params = append(lines.params, param{name, c.compileField(prefix+"params."+name, texts.Params[name])})
	}
	return lines
}

// CheckEntryPoints returns a [*fielderror.Error] for a field that only has several {{define}} blocks, and so cannot render.
func (m *Message) CheckEntryPoints() error { return m.entryPointErr }

// Render returns the message for an event. Its Title is empty unless the template gives one.
func (m *Message) Render(set *fields.Set) (message.Content, error) {
	r := newRenderer(set)
	defer r.release()
	return m.render(r)
}

// FindMissingFields returns the sorted paths that the template references and the event lacks.
func (m *Message) FindMissingFields(set *fields.Set) []string {
	r := newRenderer(set)
	defer r.release()
	r.missing = map[string]bool{}
	_, _ = m.render(r) // report the fields found missing before any error
	return slices.Sorted(maps.Keys(r.missing))
}

func (m *Message) render(r *renderer) (message.Content, error) {
	r.library = m.library
	lines := m.selectLines(r.locale)
	rendered, err := r.renderLine(lines.content, m.format)
	if err == nil {
		err = validateContent(rendered, m.format)
	}
	if err != nil {
		return message.Content{}, fmt.Errorf("content: %w", err)
	}
	content := message.Content{Format: m.format, Text: rendered}
	if len(r.out.spans) > 0 {
		content.Spans = slices.Clone(r.out.spans)
	}

	if rendered, err = r.renderLine(lines.title, message.Plain); err != nil {
		return message.Content{}, fmt.Errorf("title: %w", err)
	}
	content.Title = text.SanitizeLine(rendered)

	if rendered, err = r.renderLine(lines.link, formatURL); err != nil {
		return message.Content{}, fmt.Errorf("link: %w", err)
	}
	content.Link = sanitizeLink(rendered, lines.link.source)

	if len(lines.params) > 0 {
		content.Params = make(map[string]string, len(lines.params))
	}
	for _, param := range lines.params {
		if content.Params[param.name], err = r.renderLine(param.line, message.Plain); err != nil {
			return message.Content{}, fmt.Errorf("params.%s: %w", param.name, err)
		}
	}
	if !content.IsEmpty() {
		if content.Attachments, err = r.renderAttachments(m.attachments); err != nil {
			return message.Content{}, err
		}
	}
	return content, nil
}

// validateContent checks rendered text against the syntax of its format.
func validateContent(text string, format message.Format) error {
	if format != message.JSON && format != message.Native {
		return nil
	}
	if trimmed := strings.TrimSpace(text); format == message.Native && trimmed != "" && trimmed[0] != '{' {
		return errors.New("must be a JSON object, which is the provider's request body")
	}
	return validateJSON(text)
}

// validateJSON accepts blank text, which a template renders to skip the message.
func validateJSON(text string) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	if err := fields.CheckJSON([]byte(text)); err != nil {
		return fmt.Errorf("the result is %w", err)
	}
	return nil
}
