// Package template renders events with templates in text/template syntax.
//
// The standard library parses templates and this package executes them. The standard executor cannot parse
// fields lazily, keep numbers exact, distinguish event data from template text, or limit execution steps.
package template

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// Limits on a template and on one rendering.
const (
	maxSourceBytes = 256 << 10
	maxOutputBytes = 1 << 20
	maxCallDepth   = 100       // of {{template}} calls
	maxNesting     = 500       // of blocks; each else if is one more
	maxSteps       = 5_000_000 // see renderer.chargeSteps

	maxSplitSteps = 20 * maxSteps // shared by all events split from one body
)

// Line is a compiled template that renders plain text, such as a key or a list of recipients.
// It is safe for concurrent use.
type Line struct {
	source string
	zone   *time.Location
	main   *compiledTemplate // nil if source has no actions

	definitions map[string]*compiledTemplate // main and the {{define}} blocks, by name
	includes    []string                     // the names of the message templates that it calls
	// entryPointErr is set if source only has several {{define}} blocks. Such a template may have been stored, so it compiles.
	entryPointErr error

	guard runawayGuard
}

// Compile parses and validates a template. zone, or time.Local if it is nil, is the zone of times without a UTC offset,
// and the zone in which times are printed unless the field set's scope has one.
func Compile(text string, zone *time.Location) (*Line, error) {
	return compileLine(text, zone, false)
}

func compileLine(text string, zone *time.Location, allowsIncludes bool) (*Line, error) {
	if len(text) > maxSourceBytes {
		return nil, fmt.Errorf("template exceeds the size limit of %d KiB", maxSourceBytes>>10)
	}
	line := &Line{source: strings.TrimPrefix(text, "\uFEFF"), zone: cmp.Or(zone, time.Local)}
	if !strings.Contains(text, "{{") {
		return line, nil
	}
	if err := line.compile(allowsIncludes); err != nil {
		return nil, err
	}
	return line, nil
}

// Render returns the text for an event.
func (l *Line) Render(set *fields.Set) (string, error) {
	if l.main == nil {
		return l.source, nil
	}
	r := newRenderer(set)
	defer r.release()
	return r.renderLine(l, message.Plain)
}

// Source returns the text that l was compiled from, or "" if l is nil.
func (l *Line) Source() string {
	if l == nil {
		return ""
	}
	return l.source
}
