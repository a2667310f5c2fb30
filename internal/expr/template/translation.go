package template

import (
	"fmt"
	"slices"

	"golang.org/x/text/language"
)

const maxTranslations = 100

// Translation is a message template's text in one locale. An empty field defaults to the template's own.
type Translation struct {
	Title   string            `json:"title,omitempty"`
	Content string            `json:"content,omitempty"`
	Link    string            `json:"link,omitempty"`
	Params  map[string]string `json:"params,omitempty"`
}

// translation is a compiled Translation, with its defaults filled in.
type translation struct {
	tag language.Tag
	messageLines
}

// parseTranslationTag parses a key of Spec.Locales, and rejects one that repeats an earlier locale in another spelling.
func parseTranslationTag(name string, earlier []translation) (language.Tag, error) {
	tag, err := language.Parse(name)
	switch {
	case err != nil || tag.IsRoot():
		return tag, fmt.Errorf("%.40q is not a locale such as de, de-AT or zh-CN", name)
	case slices.ContainsFunc(earlier, func(t translation) bool { return t.tag == tag }):
		return tag, fmt.Errorf("the locale %s is listed twice", tag)
	case len(earlier) == maxTranslations:
		return tag, fmt.Errorf("a template has at most %d locales", maxTranslations)
	}
	return tag, nil
}

// selectLines returns the translation for a locale such as de-AT: that of de-AT, else of de, else of another
// region with the same language and script, such as de-DE. Without any, it returns the template's own text.
func (m *Message) selectLines(l *locale) *messageLines {
	if l == nil || len(m.translations) == 0 {
		return &m.messageLines
	}
	for _, tag := range l.lineage {
		if i := slices.IndexFunc(m.translations, func(t translation) bool { return t.tag == tag }); i >= 0 {
			return &m.translations[i].messageLines
		}
	}
	if i := slices.IndexFunc(m.translations, func(t translation) bool { return isSameWrittenLanguage(t.tag, l.lineage[0]) }); i >= 0 {
		return &m.translations[i].messageLines
	}
	return &m.messageLines
}

func isSameWrittenLanguage(a, b language.Tag) bool {
	baseA, _ := a.Base()
	baseB, _ := b.Base()
	scriptA, _ := a.Script()
	scriptB, _ := b.Script()
	return baseA == baseB && scriptA == scriptB
}
