package template

import (
	"github.com/shopspring/decimal"

	"github.com/tidings/tidings/internal/expr/fields"
)

const (
	maxDigits      = 400 // every float64 fits
	quotientPlaces = 16
)

var numberHelpers = map[string]any{
	"add": (*renderer).sumNumbers, "addf": (*renderer).sumNumbers,
	"sub": decimal.Decimal.Sub, "subf": decimal.Decimal.Sub,
	"mul": multiplyNumbers, "mulf": multiplyNumbers,
	"div": divideNumbers, "divf": divideNumbers,
	"mod":   func(a, b decimal.Decimal) decimal.Decimal { return a.Mod(requireNonZero(b)) },
	"add1":  func(r *renderer, n any) any { return r.sumNumbers(n, "1") },
	"max":   decimal.Max,
	"min":   decimal.Min,
	"abs":   decimal.Decimal.Abs,
	"floor": decimal.Decimal.Floor,
	"ceil":  decimal.Decimal.Ceil,

	"int":     truncateFraction,
	"int64":   truncateFraction,
	"float64": func(n decimal.Decimal) decimal.Decimal { return n },

	"round":  (*renderer).roundNumber,
	"number": (*renderer).groupThousands,
	"fixed": func(r *renderer, places int, value any) any {
		return r.formatNumber(value, func(n decimal.Decimal) any { return localNumber(n.StringFixed(checkDecimalPlaces(places))) })
	},
	"percent": func(r *renderer, ratio any) any {
		return r.formatNumber(ratio, func(n decimal.Decimal) any { return r.locale.formatPercent(n.Shift(2).Round(2).String()) })
	},
	"bytes": func(r *renderer, size any) any { return r.formatNumber(size, r.formatByteSize) },
}

// parseNumber converts value to a decimal of at most maxDigits digits.
func (r *renderer) parseNumber(value any) (decimal.Decimal, bool) {
	value = unwrapValue(value)
	r.chargeSteps(callSteps + fields.EstimateSize(value)/bytesPerStep)
	exact, ok := fields.ToDecimal(value)
	if !ok || exact.Width() > maxDigits {
		return decimal.Decimal{}, false
	}
	r.chargeSteps(int(exact.Width()) / 4)
	return decimal.RequireFromString(exact.String()), true
}

func (r *renderer) requireNumber(value any) decimal.Decimal {
	n, ok := r.parseNumber(value)
	if !ok {
		abortf("%s is not a number of at most %d digits", r.quoteValue(value), maxDigits)
	}
	return n
}

// formatNumber returns a non-numeric value unchanged, so that NaN or n/a does not fail the rendering.
func (r *renderer) formatNumber(value any, format func(decimal.Decimal) any) any {
	if n, ok := r.parseNumber(value); ok {
		return format(n)
	}
	return value
}

// sumNumbers adds terms, and the elements of list terms, skipping blank values.
func (r *renderer) sumNumbers(terms ...any) any {
	var total decimal.Decimal
	for _, term := range terms {
		for _, item := range r.toItems(term) {
			if !isBlank(item) {
				total = total.Add(r.requireNumber(item))
			}
		}
	}
	return total
}

func multiplyNumbers(product decimal.Decimal, factors ...decimal.Decimal) decimal.Decimal {
	for _, factor := range factors {
		if product = product.Mul(factor); product.NumDigits() > maxDigits || max(product.Exponent(), -product.Exponent()) > maxDigits {
			abortf("the product has more than %d digits", maxDigits)
		}
	}
	return product
}

func divideNumbers(a, b decimal.Decimal) decimal.Decimal {
	return a.DivRound(requireNonZero(b), quotientPlaces)
}

func requireNonZero(divisor decimal.Decimal) decimal.Decimal {
	if divisor.IsZero() {
		abortf("division by zero")
	}
	return divisor
}

func truncateFraction(n decimal.Decimal) decimal.Decimal { return n.Truncate(0) }

func checkDecimalPlaces(places int) int32 {
	if places < -maxDigits || places > maxDigits {
		abortf("%d decimal places exceed the limit of %d", places, maxDigits)
	}
	return int32(places)
}

func (r *renderer) roundNumber(value any, places ...int) any {
	places = append(places, 0)
	return r.formatNumber(value, func(n decimal.Decimal) any { return localNumber(n.Round(checkDecimalPlaces(places[0])).String()) })
}

// groupThousands formats value with the locale's thousands separators.
func (r *renderer) groupThousands(value any, places ...int) any {
	return r.formatNumber(value, func(n decimal.Decimal) any {
		text := n.String()
		if len(places) > 0 {
			text = n.StringFixed(checkDecimalPlaces(places[0]))
		}
		return r.locale.formatGrouped(text)
	})
}

func (r *renderer) formatByteSize(size decimal.Decimal) any {
	units, step := []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB"}, decimal.NewFromInt(1024)
	for len(units) > 1 && size.Abs().Round(1).GreaterThanOrEqual(step) {
		size, units = divideNumbers(size, step), units[1:]
	}
	return r.locale.formatDecimal(size.Round(1).String()) + " " + units[0]
}
