package markup

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/internal/message"
)

// visibleMembers are the members of the providers' request bodies that hold text or a link for the reader.
var visibleMembers = []string{
	"title", "subtitle", "pretext", "text", "content", "description", "message", "body", "markdown", "name", "value", "keyname", "desc",
	"singleTitle", "url", "href", "title_link", "singleURL", "actionURL", "messageUrl", "default_url", "click",
}

// extractNativeText returns the visible strings of a provider's request body, one per line, or the body if it has none.
func extractNativeText(body string) string {
	var lines []string
	var visit func(name string, value gjson.Result)
	visit = func(name string, value gjson.Result) {
		switch {
		case value.IsObject() || value.IsArray():
			value.ForEach(func(key, member gjson.Result) bool {
				visit(key.Str, member)
				return true
			})
		case (name == "content" || name == "msgParam") && strings.HasPrefix(value.Str, "{") && gjson.Valid(value.Str):
			visit("", gjson.Parse(value.Str)) // Feishu and DingTalk applications nest a document in a string
		case value.Str != "" && slices.Contains(visibleMembers, name):
			lines = append(lines, value.Str)
		}
	}
	visit("", gjson.Parse(body))
	return cmp.Or(strings.Join(slices.Compact(lines), "\n"), body)
}

// ConvertToPlain returns c with its text in the format "text".
func ConvertToPlain(c message.Content) message.Content {
	c.Text, _ = Plain.Render(ScopeText, Limit{}, c)
	c.Format, c.Spans = message.Plain, nil
	return c
}
