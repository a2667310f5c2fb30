package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/platform/yamlfile"
)

// Load returns the defaults, overridden by the file at path (if not empty) and then by the environment.
// It writes no files. An error names the line or the environment variable, never the value.
func Load(path string) (*Config, error) {
	c := Default()
	l := loader{Config: c, path: path, setters: c.newSetters(), origins: map[string]string{}}
	if path != "" {
		root, err := yamlfile.Read(path)
		if err != nil {
			return nil, err
		}
		if err := l.readSection("", root); err != nil {
			return nil, root.AddHint(err)
		}
	}
	if err := l.readEnvironment(); err != nil {
		return nil, err
	}
	if key, err := c.validate(); err != nil {
		return nil, l.wrapError(key, err)
	}
	return c, nil
}

type loader struct {
	*Config
	path    string
	setters map[string]setter
	origins map[string]string // the file location or environment variable that last set each key
}

func (l *loader) wrapError(key string, err error) error {
	if origin, ok := l.origins[key]; ok {
		return fmt.Errorf("%s: %s %w", origin, key, err)
	}
	return fmt.Errorf("%s %w", key, err)
}

func (l *loader) formatLocation(line int) string { return fmt.Sprintf("%s: line %d", l.path, line) }

// listChildKeys returns the names that may follow prefix, which is empty or ends in a dot.
func (l *loader) listChildKeys(prefix string) (names []string) {
	for key := range l.setters {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			name, _, _ := strings.Cut(rest, ".")
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (l *loader) readSection(prefix string, section *yamlfile.Node) error {
	known := l.listChildKeys(prefix)
	if section.Kind != yamlfile.Map && section.Kind != yamlfile.Null {
		return fmt.Errorf("%s: expected keys here, such as %q", l.formatLocation(section.Line), known[0]+": …")
	}
	for _, field := range section.Fields {
		key := prefix + field.Key
		l.origins[key] = l.formatLocation(field.Line)
		switch {
		case key == "redis":
			l.Warnings = append(l.Warnings, l.origins[key]+": redis is ignored: Tidings uses NATS instead")
		case !slices.Contains(known, field.Key):
			return fmt.Errorf("%s: unknown key %q; the keys here are %s", l.origins[key], key, strings.Join(known, ", "))
		case l.setters[key] == nil:
			if err := l.readSection(key+".", field.Value); err != nil {
				return err
			}
		default:
			if err := l.readValue(key, field.Value); err != nil {
				return l.wrapError(key, err)
			}
		}
	}
	return nil
}

func (l *loader) readValue(key string, value *yamlfile.Node) error {
	switch {
	case value.Kind == yamlfile.Null:
		return nil
	case value.Kind == yamlfile.Scalar:
		return l.setters[key](value.Text)
	case value.Kind == yamlfile.List && listTerminators[key] != "":
		var items []string
		for _, item := range value.Items {
			if item.Kind != yamlfile.Scalar {
				return errors.New("must be a list of single values")
			}
			items = append(items, item.Text+listTerminators[key])
		}
		return l.setters[key](strings.TrimSuffix(strings.Join(items, ""), ","))
	}
	return errors.New("must be a single value; if it begins with [ or {, put it in quotes")
}

// envVarName returns the environment variable of a key.
func envVarName(key string) string {
	return "TIDINGS_" + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
}

func (l *loader) readEnvironment() error {
	knownVariables := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(l.setters)) {
		knownVariables[envVarName(key)] = true
		// Compose files and systemd units pass unset variables as empty strings.
		switch value := os.Getenv(envVarName(key)); {
		case strings.HasSuffix(key, "port") && strings.HasPrefix(value, "tcp://"):
			l.Warnings = append(l.Warnings, envVarName(key)+" is ignored: it is the address that Kubernetes or Docker sets for a service of that name")
		case value != "":
			l.origins[key] = envVarName(key)
			if err := l.setters[key](value); err != nil {
				return l.wrapError(key, err)
			}
		}
	}
	// Other programs may use the TIDINGS_ prefix, so warn only about unknown variables in a known section.
	sections := l.listChildKeys("")
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if !knownVariables[name] && slices.ContainsFunc(sections, func(s string) bool { return strings.HasPrefix(name, envVarName(s)+"_") }) {
			l.Warnings = append(l.Warnings, name+" is ignored: there is no such setting")
		}
	}
	return nil
}
