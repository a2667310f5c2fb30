package webhook

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/expr/template"
)

var (
	originPattern = regexp.MustCompile(`^[^/?#]*(?://[^/?#]*)?`)
	actionPattern = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
)

// splitURL returns the scheme and authority of a url setting, and the rest, which may be a template.
func splitURL(raw string) (origin, target string) {
	origin = originPattern.FindString(raw)
	return origin, raw[len(origin):]
}

func isTemplate(raw string) bool { return strings.Contains(raw, "{{") }

func validateURL(raw string) error {
	origin, _ := splitURL(raw)
	if isTemplate(origin) {
		return errors.New("must have a literal scheme, host and port: a template may stand only after the / or ? that follows them")
	}
	if isTemplate(raw) {
		raw = origin
	}
	_, err := channels.ParseURL(raw)
	return err
}

// listTemplateSecrets returns the parts of a url template's literal text that may be credentials.
func listTemplateSecrets(raw string) []string {
	origin, target := splitURL(raw)
	path, query, _ := strings.Cut(actionPattern.ReplaceAllString(target, "\x00"), "?")
	// Each action becomes a separator, so that the text on either side of it is redacted separately.
	return channels.ListURLSecrets(origin + strings.ReplaceAll(path, "\x00", "/") + "?" + strings.ReplaceAll(query, "\x00", "&"))
}

func compileTarget(raw string) (*template.Line, error) {
	_, target := splitURL(raw)
	line, err := template.Compile(target, nil)
	if err != nil { // err may quote the template
		return nil, channels.FieldErrorf("url", "is not a valid template: %s", channels.Redact(err.Error(), listTemplateSecrets(raw)...))
	}
	return line, nil
}

// renderTarget returns the path and query for m.
func renderTarget(line *template.Line, m *channels.Message) (string, error) {
	rendered := fields.NewObject([]fields.Member{{Key: "title", Value: m.Title}, {Key: "content", Value: m.Text}, {Key: "link", Value: m.Link}})
	scope := fields.Scope{Zone: m.Zone, Variables: []fields.Member{{Key: "Rendered", Value: rendered}}}
	target, err := line.RenderRequestTarget(fields.NewSet(m.Event).WithScope(scope))
	if err != nil {
		return "", channels.Permanentf("config.url: %w", err)
	}
	// Servers resolve dot segments even if they are percent-encoded, which would let a value select another resource.
	path, _, _ := strings.Cut(target, "?")
	segments := strings.Split(strings.NewReplacer("%2F", "/", "%5C", "/").Replace(path), "/")
	if slices.Contains(segments, "..") || slices.Contains(segments, ".") {
		return "", channels.Permanentf(`config.url: the rendered path has the segment "." or "..", which is not allowed`)
	}
	return target, nil
}
