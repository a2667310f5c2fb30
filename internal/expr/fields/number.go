package fields

import (
	"cmp"
	"strconv"
	"strings"
)

// Number is a JSON number in its original text form.
type Number string

// NumberFromInt returns n as a Number.
func NumberFromInt(n int64) Number { return Number(strconv.FormatInt(n, 10)) }

// Decimal is an exact number normalized to 0.digits × 10^point, so equal numbers compare equal with ==. Zeros are never
// expanded: 1e999999999 uses no more memory than 1.
type Decimal struct {
	sign   int
	digits string // without leading or trailing zeros
	point  int64
}

// ToDecimal converts a Number or a numeric string.
func ToDecimal(value any) (Decimal, bool) {
	switch value := value.(type) {
	case Number:
		return parseDecimal(string(value))
	case string:
		return parseDecimal(value)
	default:
		return Decimal{}, false
	}
}

func parseDecimal(text string) (Decimal, bool) {
	d := Decimal{sign: 1}
	if rest, negative := strings.CutPrefix(text, "-"); negative {
		d.sign, text = -1, rest
	} else {
		text = strings.TrimPrefix(text, "+")
	}
	integer, text := cutDigits(text)
	var fraction string
	if rest, found := strings.CutPrefix(text, "."); found {
		fraction, text = cutDigits(rest)
	}
	if integer == "" && fraction == "" {
		return Decimal{}, false
	}
	if text != "" {
		if text[0] != 'e' && text[0] != 'E' {
			return Decimal{}, false
		}
		exponent, err := strconv.ParseInt(text[1:], 10, 62) // 62 bits, so that adding the digit count cannot overflow
		if err != nil {
			return Decimal{}, false
		}
		d.point = exponent
	}
	digits := strings.TrimLeft(integer+fraction, "0")
	if digits == "" {
		return Decimal{}, true
	}
	d.point += int64(len(digits) - len(fraction))
	d.digits = strings.TrimRight(digits, "0")
	return d, true
}

func cutDigits(text string) (digits, rest string) {
	end := 0
	for end < len(text) && '0' <= text[end] && text[end] <= '9' {
		end++
	}
	return text[:end], text[end:]
}

// Compare returns -1, 0 or 1 as d is less than, equal to or greater than other.
func (d Decimal) Compare(other Decimal) int {
	if d.sign != other.sign {
		return cmp.Compare(d.sign, other.sign)
	}
	return d.sign * cmp.Or(cmp.Compare(d.point, other.point), strings.Compare(d.digits, other.digits))
}

// Width returns how many digits d has when written without an exponent.
func (d Decimal) Width() int64 { return max(int64(len(d.digits)), d.point) + max(-d.point, 0) }

// String returns the normalized form, which parses to the same number.
func (d Decimal) String() string {
	if d.sign == 0 {
		return "0"
	}
	sign := ""
	if d.sign < 0 {
		sign = "-"
	}
	return sign + d.digits + "e" + strconv.FormatInt(d.point-int64(len(d.digits)), 10)
}
