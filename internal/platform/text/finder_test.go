package text

import (
	"slices"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
)

func TestListOtherCasesInvertsFoldCase(t *testing.T) {
	for r := range unicode.MaxRune + 1 {
		if folded := foldCase(r); folded != r && !slices.Contains(listOtherCases(folded), r) {
			t.Errorf("%U folds to %U, whose other cases are %U", r, folded, listOtherCases(folded))
		}
	}
}

func TestFinderEqualsFoldingBothTexts(t *testing.T) {
	fragment := rapid.SampledFrom([]string{
		"a", "A", "z", "Z", "@", "[", "`", "{", "ABCDEFGH", "@AZ[`az{", "k", "\u212A", "i", "İ", "ı", "σ", "ς", "Σ", "ö", "Ö", "Ⱥ", "ⱥ", "库", "\xe5\xba", "\x93", "\uFFFD",
	})
	rapid.Check(t, func(t *rapid.T) {
		substring := strings.Join(rapid.SliceOfN(fragment, 0, 3).Draw(t, "substring"), "")
		finder := NewFinder(substring)
		for range 20 {
			padding := strings.Repeat("-", max(rapid.IntRange(-30, 30).Draw(t, "bytes before the window's end"), 0))
			text := strings.Join(rapid.SliceOfN(fragment, 0, 20).Draw(t, "text"), "")
			if padding != "" {
				text = strings.Repeat("-", windowBytes-len(padding)) + text
			}
			expected := strings.Contains(strings.Map(foldCase, text), strings.Map(foldCase, substring))
			if finder.MatchString(text) != expected {
				t.Fatalf("%q contains %q: got %t", strings.TrimLeft(text, "-"), substring, !expected)
			}
		}
	})
}

func TestFinderRejectsTextWithoutAllocating(t *testing.T) {
	finder, text := NewFinder("needle"), strings.Repeat("Größe 库存 ", 1000)
	if count := testing.AllocsPerRun(10, func() { finder.MatchString(text) }); count > 0 {
		t.Errorf("a search allocates %v times", count)
	}
}
