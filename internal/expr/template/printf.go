package template

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"github.com/tidings/tidings/internal/expr/fields"
)

// unsupportedVerb matches %T, %p and %w, which fmt handles without calling operand.Format.
var unsupportedVerb = regexp.MustCompile(`%[^a-zA-Z%]*[Tpw]`)

// singleNumberFormat matches a format that consists of one numeric verb.
var singleNumberFormat = regexp.MustCompile(`^%\.?\d*[df]$`)

func (r *renderer) sprintf(format string, values ...any) any {
	if strings.ContainsAny(format, "Tpw") && unsupportedVerb.MatchString(strings.ReplaceAll(format, "%%", "")) {
		abortf("the verbs %%T, %%p and %%w are not supported")
	}
	size := len(format)
	operands := mapSlice(values, func(value any) any { return operand{r, value, &size} })
	text := fmt.Sprintf(format, operands...)
	r.chargeSteps(0) // fmt recovers panics in Format, so check the limits again
	r.checkSize(size)
	switch {
	case format == "%q" && len(values) == 1:
		return r.toJSON(r.toText(values[0]))
	case singleNumberFormat.MatchString(format) && fields.CheckJSON([]byte(text)) == nil:
		if number, ok := fields.Parse(text).(fields.Number); ok {
			return number
		}
	}
	return text
}

// operand adapts any template value to any printf verb.
type operand struct {
	renderer *renderer
	value    any
	size     *int // total bytes written by this printf call
}

// Format implements fmt.Formatter.
func (o operand) Format(state fmt.State, verb rune) {
	o.renderer.checkSize(*o.size)
	format, value := o.resolveVerb(state, verb)
	printed, _ := fmt.Fprintf(state, format, value)
	*o.size += printed
	o.renderer.chargeSteps(printed / bytesPerStep)
}

func (o operand) resolveVerb(state fmt.State, verb rune) (string, any) {
	format := fmt.FormatString(state, verb)
	if strings.ContainsRune("svq", verb) {
		return format, o.renderer.toText(o.value)
	}
	n, isNumber := o.renderer.parseNumber(o.value)
	places, hasPlaces := state.Precision()
	switch {
	case !isNumber || places > maxDigits:
	case strings.ContainsRune("dboxX", verb):
		return format, n.BigInt()
	case strings.ContainsRune("fFeEgG", verb):
		if hasPlaces && (verb == 'f' || verb == 'F') {
			n = n.Round(int32(places)) // decimal rounding: 2.675 becomes 2.68, whereas float64 gives 2.67
		}
		return format, new(big.Float).SetPrec(uint(64 + 4*(len(n.String())+places))).SetRat(n.Rat())
	}
	width, _ := state.Width()
	if state.Flag('-') {
		width = -width
	}
	return "%s", fmt.Sprintf("%*s", width, o.renderer.toText(o.value))
}
