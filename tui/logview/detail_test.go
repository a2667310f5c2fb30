package logview

import (
	"strings"
	"testing"
)

func TestFormatPayloadIndentsUnescapesAndTruncates(t *testing.T) {
	for payload, expected := range map[string]string{
		`["\u9f99\u4E95 \ud83c\udf75","\\u9f99","\u001b\u0022"]`: "[\n  \"龙井 🍵\",\n  " + `"\\u9f99",` + "\n  " + `"\u001b\u0022"` + "\n]",
		`not JSON \u9f99`:                      `not JSON \u9f99`,
		strings.Repeat("x", maxPayloadShown+2): strings.Repeat("x", maxPayloadShown) + "\n… and 2 more bytes",
	} {
		if actual := formatPayload(payload); actual != expected {
			t.Errorf("%.60s is shown as %.60q", payload, actual)
		}
	}
}
