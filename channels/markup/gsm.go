package markup

import (
	"slices"
	"strings"
)

// gsmNonASCII holds the characters of the GSM-7 alphabet and its extension table that are outside ASCII.
const gsmNonASCII = "£¥èéùìòÇØøÅåΔΦΓΛΩΠΨΣΘΞÆæßÉ¤¡ÄÖÑÜ§¿äöñüà€"

// asciiTypography replaces the characters outside GSM-7 that truncation, digests and HTML lists add to a message.
var asciiTypography = strings.NewReplacer("…", "...", "•", "-")

// replaceTypography applies asciiTypography to runs, if that makes all their text GSM-7.
func replaceTypography(runs []run) {
	needsUCS2 := func(c rune) bool { return c == '`' || c > '~' && !strings.ContainsRune(gsmNonASCII+"…•", c) }
	if slices.ContainsFunc(runs, func(r run) bool { return strings.ContainsFunc(r.text, needsUCS2) }) {
		return
	}
	for i := range runs {
		runs[i].text = asciiTypography.Replace(runs[i].text)
	}
}
