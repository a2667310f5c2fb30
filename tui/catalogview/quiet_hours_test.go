package catalogview

import (
	"encoding/json/v2"
	"testing"
)

func TestQuietHoursSurviveTheForm(t *testing.T) {
	for _, text := range []string{"21:00-08:00", "21:00-08:00 on sat, sun", `00:00-06:00 on mon in {{.zone | default "UTC"}}`} {
		parsed, err := parseQuietHours(text)
		if err != nil {
			t.Fatal(err)
		}
		var decoded any
		encoded, _ := json.Marshal(parsed)
		if err := json.Unmarshal(encoded, &decoded); err != nil || formatQuietHours(decoded) != text {
			t.Errorf("%s became %s, and then %q (%v)", text, encoded, formatQuietHours(decoded), err)
		}
	}
	if _, err := parseQuietHours("at night"); err == nil {
		t.Error("expected an error for text without times")
	}
}
