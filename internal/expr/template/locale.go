package template

import (
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/goodsign/monday"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"golang.org/x/text/number"
)

// locale is how a recipient reads numbers and dates. A nil *locale has the notation of JSON and ISO 8601.
type locale struct {
	lineage []language.Tag // the tag, followed by its less specific forms
	dates   monday.Locale  // empty if there are no month names for the language

	groupSeparator, decimalSeparator string
	upperGroupSize                   int    // digits in every group but the last: 2 in India, otherwise 3
	percentPrefix, percentSuffix     string // one of them has the percent sign
}

// localesByName caches findLocale. Its keys are the validated locales of contacts, of which there are few.
var localesByName sync.Map

// findLocale returns the locale with a BCP 47 name, or nil if name is empty or invalid.
func findLocale(name string) *locale {
	if name == "" {
		return nil
	}
	if cached, found := localesByName.Load(name); found {
		return cached.(*locale)
	}
	tag, err := language.Parse(name)
	if err != nil || tag.IsRoot() {
		return nil
	}
	l := &locale{dates: matchDateLocale(tag)}
	for parent := tag; !parent.IsRoot(); parent = parent.Parent() {
		l.lineage = append(l.lineage, parent)
	}
	base, _ := tag.Base()
	l.lineage = append(l.lineage, language.Make(base.String())) // zh is not a parent of zh-TW
	l.readNumberSymbols(tag)
	localesByName.Store(name, l)
	return l
}

var getDateMatcher = sync.OnceValue(func() language.Matcher {
	return language.NewMatcher(mapSlice(monday.ListLocales(), func(l monday.Locale) language.Tag { return language.Make(string(l)) }))
})

func matchDateLocale(tag language.Tag) monday.Locale {
	_, index, _ := getDateMatcher().Match(tag)
	if match := monday.ListLocales()[index]; isSameWrittenLanguage(language.Make(string(match)), tag) {
		return match
	}
	return ""
}

var numberSample = regexp.MustCompile(`(\D+)(\d{2,3})\D+789(\D+)5`)

// readNumberSymbols takes the symbols from samples, because package number only formats floats, which lose digits.
func (l *locale) readNumberSymbols(tag language.Tag) {
	tag, _ = tag.SetTypeForKey("nu", "latn") // a valid key and type
	printer := message.NewPrinter(tag)
	l.groupSeparator, l.upperGroupSize, l.decimalSeparator = ",", 3, "."
	if sample := numberSample.FindStringSubmatch(printer.Sprint(number.Decimal(3456789.5))); sample != nil {
		l.groupSeparator, l.upperGroupSize, l.decimalSeparator = sample[1], len(sample[2]), sample[3]
	}
	l.percentPrefix, l.percentSuffix, _ = strings.Cut(printer.Sprint(number.Percent(0.07)), "7")
}

// formatDecimal replaces the decimal point of a number in JSON notation.
func (l *locale) formatDecimal(digits string) string {
	if l == nil {
		return digits
	}
	return strings.Replace(digits, ".", l.decimalSeparator, 1)
}

// formatGrouped is formatDecimal with thousands separators.
func (l *locale) formatGrouped(digits string) string {
	separator, groupSize := ",", 3
	if l != nil {
		separator, groupSize = l.groupSeparator, l.upperGroupSize
	}
	integer, _, _ := strings.Cut(digits, ".")
	text := l.formatDecimal(digits)
	for index := len(integer) - 3; index > 0 && text[index-1] != '-'; index -= groupSize {
		text = text[:index] + separator + text[index:]
	}
	return text
}

func (l *locale) formatPercent(digits string) string {
	if l == nil {
		return digits + "%"
	}
	return l.percentPrefix + l.formatDecimal(digits) + l.percentSuffix
}

// namedLayouts are the layouts that differ by locale, with their neutral forms.
var namedLayouts = map[string]struct {
	neutral  string
	byLocale map[monday.Locale]string
}{
	"short":  {time.DateOnly, monday.ShortFormatsByLocale},
	"medium": {time.DateOnly, monday.MediumFormatsByLocale},
	"long":   {"2 January 2006", monday.LongFormatsByLocale},
	"full":   {"Monday, 2 January 2006", monday.FullFormatsByLocale},
	"time":   {"15:04", monday.TimeFormatsByLocale},
}

// formatTime formats t with one of namedLayouts or a Go layout, and translates the names of months and weekdays.
func (l *locale) formatTime(t time.Time, layout string) string {
	var dates monday.Locale
	if l != nil {
		dates = l.dates
	}
	if named, isNamed := namedLayouts[layout]; isNamed {
		if layout = named.byLocale[dates]; layout == "" {
			layout = named.neutral
		}
	}
	return monday.Format(t, layout, dates)
}

// formatDateTime is the default format of a time.
func (l *locale) formatDateTime(t time.Time) string {
	if l == nil || l.dates == "" {
		return t.Format(time.DateTime)
	}
	return l.formatTime(t, "medium") + " " + l.formatTime(t, "time")
}
