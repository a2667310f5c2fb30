package template

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"text/template/parse"
	"time"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// In addition to the values of package fields, templates use tagged strings that control escaping. Helpers receive and
// return untagged strings, so a tag never propagates to event data.
type (
	constant string // a string literal in the template
	verbatim string // passed through raw: never escaped
	jsonText string // valid JSON: not quoted again where JSON expects a value
	urlText  string // percent-encoded: not encoded again in a URL

	markdownText string        // passed through markdown: html leaves it alone, because printing escapes it
	localNumber  fields.Number // printed with the locale's decimal separator, except in JSON and URLs
)

// unwrapValue removes the tag from a string, and converts a field set to its data.
func unwrapValue(value any) any {
	switch value := value.(type) {
	case constant:
		return string(value)
	case verbatim:
		return string(value)
	case jsonText:
		return string(value)
	case urlText:
		return string(value)
	case markdownText:
		return string(value)
	case localNumber:
		return fields.Number(value)
	case *fields.Set:
		return value.Data()
	default:
		return value
	}
}

// renderer is the state of one rendering.
type renderer struct {
	set          *fields.Set
	zone         *time.Location // in which times are printed
	sourceZone   *time.Location // of an event's times that have no UTC offset
	locale       *locale
	out          output
	vars         []any // the variable stack of all active template calls
	frame        int   // the index in vars of the current call's first variable
	depth        int
	steps        int
	stepLimit    int
	checkedSteps int             // chargeSteps calls checkSteps beyond this
	guard        *runawayGuard   // of the first line
	position     parse.Pos       // of the current action, for errors
	helper       string          // the name of the current helper, for errors
	missing      map[string]bool // nil except in FindMissingFields
	printsOffset bool            // times are formatted as RFC 3339, so that RenderTime can parse them without loss
	keyUsage

	library   Library
	scope     *includeScope // position is an offset in its source
	rootScope includeScope
}

var rendererPool = sync.Pool{New: func() any { return new(renderer) }}

func newRenderer(set *fields.Set) *renderer {
	r := rendererPool.Get().(*renderer)
	r.set, r.stepLimit = set, set.Event().ShareLimit(maxSteps, maxSplitSteps)
	r.checkedSteps = r.stepLimit / reducedLimitDivisor
	r.locale = findLocale(set.Scope().Locale)
	return r
}

func (r *renderer) release() {
	clear(r.vars[:cap(r.vars)])
	*r = renderer{vars: r.vars[:0], out: r.out}
	rendererPool.Put(r)
}

// abortError is the panic value that aborts compilation or rendering. It is always recovered in this package.
type abortError string

func abortf(format string, args ...any) { panic(abortError(fmt.Sprintf(format, args...))) }

// convertPanic converts a recovered abortError to an error with a line number. It re-panics on any other value.
func convertPanic(recovered any, source string, position parse.Pos, helper string) error {
	reason, ok := recovered.(abortError)
	if !ok {
		panic(recovered)
	}
	if helper != "" {
		helper += ": "
	}
	return fmt.Errorf("line %d: %s%s", strings.Count(source[:position], "\n")+1, helper, reason)
}

func (r *renderer) renderLine(line *Line, format message.Format) (text string, err error) {
	r.out.reset(format)
	r.sourceZone, r.zone = line.zone, cmp.Or(r.set.Scope().Zone, line.zone)
	if line.main == nil {
		return line.source, nil
	}
	r.guard = cmp.Or(r.guard, &line.guard)
	r.rootScope = includeScope{line: line}
	r.scope = &r.rootScope
	defer func() {
		if recovered := recover(); recovered != nil {
			err = convertPanic(recovered, r.scope.line.source, r.position, r.helper)
			if r.scope.name != "" {
				err = fmt.Errorf("included template %q: %w", r.scope.name, err)
			}
		}
	}()
	r.position = 0
	r.callTemplate(line.main, r.set)
	if r.steps > r.stepLimit/reducedLimitDivisor {
		r.guard.recordSuccess(r.steps)
	}
	return string(r.out.text), nil
}

func (r *renderer) callTemplate(compiledTemplate *compiledTemplate, dot any) {
	if r.depth++; r.depth > maxCallDepth {
		abortf("template calls are nested more than %d deep", maxCallDepth)
	}
	r.chargeSteps(compiledTemplate.variables)
	caller := r.frame
	r.frame = len(r.vars)
	r.vars = append(r.vars, make([]any, compiledTemplate.variables)...)
	r.vars[r.frame] = dot // $
	compiledTemplate.body(r, dot)
	r.vars, r.frame = r.vars[:r.frame], caller
	r.depth--
}

// Costs in steps. An action, a loop iteration and a visited element cost one step each.
const (
	bytesPerStep = 16
	callSteps    = 8
)

// chargeSteps enforces a step limit instead of a timeout, so that the outcome does not depend on the machine's speed.
func (r *renderer) chargeSteps(steps int) {
	if r.steps += steps; r.steps > r.checkedSteps {
		r.checkSteps()
	}
}

// checkSteps aborts the rendering, or raises checkedSteps to the limit that applies.
func (r *renderer) checkSteps() {
	if r.checkedSteps < r.stepLimit {
		r.checkedSteps = r.guard.selectLimit(r.stepLimit, len(r.set.Event().Payload), time.Now())
	}
	switch {
	case r.steps <= r.checkedSteps:
	case r.checkedSteps < r.stepLimit:
		abortf("rendering takes more than %d steps, which is the limit while the template keeps exceeding %d steps; reduce the number of loop iterations",
			r.checkedSteps, r.stepLimit)
	default:
		r.guard.recordFailure(time.Now())
		abortf("rendering takes more than %d steps; reduce the number of loop iterations", r.stepLimit)
	}
}

// checkSize aborts if size exceeds both maxOutputBytes and the payload size. A value as large as the payload is allowed
// because the template may still truncate it.
func (r *renderer) checkSize(size int) {
	if size > maxOutputBytes && size > len(r.set.Event().Payload) {
		abortf("a value would be larger than %d MiB", maxOutputBytes>>20)
	}
}

// toText formats value for output.
func (r *renderer) toText(value any) string {
	value = unwrapValue(value)
	if t, ok := value.(time.Time); ok && !r.printsOffset {
		return r.locale.formatDateTime(t)
	}
	r.chargeSteps(fields.EstimateSize(value) / bytesPerStep)
	return fields.ToText(value)
}

// isTruthy reports whether value satisfies an if action: it is not missing, false, zero or empty.
func (r *renderer) isTruthy(value any) bool {
	switch value := unwrapValue(value).(type) {
	case bool:
		return value
	case fields.Number:
		r.chargeSteps(len(value) / bytesPerStep)
		number, ok := fields.ToDecimal(value)
		return !ok || number != fields.Decimal{}
	default:
		return !isBlank(value)
	}
}

// isBlank reports whether value is missing or empty. Zero and false are not blank.
func isBlank(value any) bool {
	switch value := unwrapValue(value).(type) {
	case nil:
		return true
	case string:
		return value == ""
	case *fields.List:
		return len(value.Items()) == 0
	case *fields.Object:
		return len(value.Members()) == 0
	default:
		return false
	}
}
