package text

import "testing"

func TestSanitizeAndTruncate(t *testing.T) {
	for _, c := range []struct{ got, expected string }{
		{Sanitize("a\r\nb\rc\u2028d\te"), "a\nb\nc\nd\te"},
		{Sanitize("\x1b[1;31mFAIL\x1b[0m\x00\u009b\x1b[down"), "FAIL[down"},
		{Sanitize("bill\u202efdp.exe\u2066"), "billfdp.exe"},
		{Sanitize("שלום\u200f 👩\u200d🚒 库存"), "שלום\u200f 👩\u200d🚒 库存"},
		{SanitizeLine(" a\r\n\tb\u202e 库\u3000存\n"), "a b 库\u3000存"},
		{TruncateRunes("库存不足", 4), "库存不足"},
		{TruncateRunes("库存不足", 3), "库存…"},
		{TruncateRunes("", -1), ""},
		{TruncateBytes("库存不足", 12), "库存不足"},
		{TruncateBytes("库存不足", 11), "库存…"},
		{TakeBytes("库存不足", 7), "库存"},
		{TakeBytes("库存", 7), "库存"},
	} {
		if c.got != c.expected {
			t.Errorf("got %q, expected %q", c.got, c.expected)
		}
	}
}

func TestFormatBlockReplacesControlCharacters(t *testing.T) {
	for text, expected := range map[string]string{
		"磁盘 91% 🧯":             "磁盘 91% 🧯",
		"\x1b[31mred\x1b[0m":   "red",
		"\x1b[2Jgone":          "\uFFFD[2Jgone",
		"\x1b]52;c;aGk=\a":     "\uFFFD]52;c;aGk=\uFFFD",
		"a\u009b2J\u202eb\xff": "a\uFFFD2J\uFFFDb\uFFFD",
		"one\r\ntwo\rthree\n":  "one\n  two three",
	} {
		if got := FormatBlock(text, "  "); got != expected {
			t.Errorf("FormatBlock(%q) = %q, expected %q", text, got, expected)
		}
	}
}
