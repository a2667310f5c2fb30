package template

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

func TestRunawayTemplateGetsLowerLimitAndStillRendersOrdinaryEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		line, err := Compile("{{range .l}}{{range $.l}}{{range $.l}}{{end}}{{end}}{{end}}done", time.UTC)
		if err != nil {
			t.Fatal(err)
		}
		expectRendering := func(length int, expected string) {
			t.Helper()
			body := []byte(`{"l":[1` + strings.Repeat(",1", length-1) + `]}`)
			text, err := line.Render(fields.NewSet(&message.Event{Payload: body, FieldsAt: message.Span{End: len(body)}}))
			if err != nil {
				text = err.Error()
			}
			if !strings.Contains(text, expected) {
				t.Fatalf("a list of %d elements gives %q, expected %q", length, text, expected)
			}
		}
		const fullLimitError, reducedLimitError = "more than 5000000 steps;", "the limit while the template keeps exceeding 5000000 steps"

		expectRendering(50, "done")
		for range runawayBurst {
			expectRendering(300, fullLimitError)
		}
		expectRendering(300, reducedLimitError)
		expectRendering(100, reducedLimitError)
		expectRendering(3, "done")
		expectRendering(55, "done") // above the reduced limit, but like an event that has rendered

		time.Sleep(runawayInterval)
		expectRendering(100, "done")
		expectRendering(300, fullLimitError)
	})
}
