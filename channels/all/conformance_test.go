package all

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// TestConformance runs the same checks against every channel type.
func TestConformance(t *testing.T) {
	for _, typ := range Types(Env{}) {
		t.Run(typ.Name, func(t *testing.T) {
			t.Parallel()
			checks := maps.Clone(commonChecks)
			if mock.Providers[typ.Name] != nil {
				maps.Copy(checks, httpChecks)
			}
			if typ.RecipientMode == channels.Addressed {
				checks["validates the recipient"] = checkRecipientValidation
			}
			for name, check := range checks {
				t.Run(name, func(t *testing.T) {
					fixture := newFixture(t, typ.Name)
					check(&conformanceTest{t, fixture, Types(fixture.env).Lookup(typ.Name)})
				})
			}
		})
	}
}

var commonChecks = map[string]func(*conformanceTest){
	"field metadata":              checkFieldMetadata,
	"rejects invalid settings":    checkInvalidSettings,
	"displays the text once":      checkTextDisplayedOnce,
	"delivers special characters": checkSpecialCharacters,
	"delivers a native message":   checkNativeMessage,
	"sends concurrently":          checkConcurrentSends,
	"unreachable provider":        checkUnreachableProvider,
}

var httpChecks = map[string]func(*conformanceTest){
	"classifies responses":         checkResponseClassification,
	"uses the connection settings": checkConnectionSettings,
	"honors the deadline":          checkDeadline,
	"redacts echoed secret":        checkSecretRedaction,
}

// conformanceTest is the state of one check of one channel type.
type conformanceTest struct {
	*testing.T
	*fixture
	typ *channels.Type
}

func (t *conformanceTest) openChannel() *channels.Notifier {
	t.Helper()
	return channeltest.Open(t, t.typ, t.config)
}

// newMessage returns a message with text as its body and as a parameter, for providers that only send templates.
func newMessage(text string) *channels.Message {
	m := channeltest.NewMessage(text)
	m.Params = map[string]string{"thing1": text}
	return m
}

func checkFieldMetadata(t *conformanceTest) {
	if t.typ.Label == "" || t.typ.Concurrency < 1 && !t.typ.Ordered {
		t.Errorf("label %q, concurrency %d", t.typ.Label, t.typ.Concurrency)
	}
	for _, f := range t.typ.Fields {
		if f.Help == "" || f.Kind == "" {
			t.Errorf("%s has no help or no kind", f.Name)
		}
		if strings.Contains(fmt.Sprint(t.config[f.Name]), mock.Canary) && !f.Secret {
			t.Errorf("%s holds a credential but is not marked secret", f.Name)
		}
	}
}

func checkInvalidSettings(t *conformanceTest) {
	assertRejected := func(name string, value any) {
		config := maps.Clone(t.config)
		config[name] = value
		_, err := t.typ.Open(config, nil)
		if fieldErr, ok := errors.AsType[*fielderror.Error](err); !ok || fieldErr.Field != "config."+name {
			t.Errorf("%s = %v: got %v, expected a FieldError for that field", name, value, err)
		} else if strings.Contains(err.Error(), mock.Canary) {
			t.Errorf("the error contains a secret: %v", err)
		}
	}
	assertRejected("misspelt", mock.Canary)
	for _, f := range t.typ.Fields {
		assertRejected(f.Name, map[string]any{"nested": []any{mock.Canary}})
		if f.Required && f.Default == "" {
			assertRejected(f.Name, " ")
		}
		if f.Kind == channels.URL {
			assertRejected(f.Name, "ftp://127.0.0.1/"+mock.Canary)
		}
	}
}

func checkTextDisplayedOnce(t *conformanceTest) {
	m := newMessage("Diskfull\n\non db2")
	notifier := t.openChannel()
	if notifier.Preview != nil && strings.Count(notifier.Preview(m), "Diskfull") != 1 {
		t.Errorf("the preview is %q", notifier.Preview(m))
	}
	channeltest.Send(t, notifier, m)
	displayed := t.displayedTexts()
	readsOnlyTitle := t.typ.Name == "twilio_voice"
	if len(displayed) != 1 || strings.Count(displayed[0], "Diskfull") != 1 || strings.Contains(displayed[0], "on db2") == readsOnlyTitle {
		t.Errorf("the displayed text is %q", displayed)
	}
}

func checkSpecialCharacters(t *conformanceTest) {
	for _, text := range []string{
		"磁盘将满",
		"a \"quote\" \\ \x00 \x1b[2J <b> & *_[`\r\n.\r\nend",
		strings.Repeat("库", 30_000),
		strings.Repeat("<", 30_000),
		"heading\n" + strings.Repeat("🧯\"\n", 10_000),
	} {
		fixture := newFixture(t.T, t.typ.Name) // one mock server per text, to stay within its rate limit
		notifier := channeltest.Open(t, Types(fixture.env).Lookup(t.typ.Name), fixture.config)
		for _, format := range []message.Format{message.Markdown, message.Plain} {
			m := newMessage(text)
			m.Format, m.Spans = format, []message.Span{{End: len(text)}}
			if _, err := notifier.Send(t.Context(), m); err != nil && getFailureClass(err) != channels.Throttled {
				t.Errorf("%.20q as %s: %v", text, format, err)
			}
		}
		displayed := fixture.displayedTexts()
		if len(displayed) == 0 || slices.ContainsFunc(displayed, func(s string) bool { return strings.ContainsRune(s, utf8.RuneError) }) {
			t.Errorf("%.20q was not delivered, or was truncated inside a character", text)
		}
	}
}

// checkNativeMessage sends a body that is meant for another provider, as a fallback does.
func checkNativeMessage(t *conformanceTest) {
	m := newMessage("Diskfull")
	m.Format, m.Text, m.TitleFromText = message.Native, `{"cards":[{"text":"Diskfull"}]}`, false
	channeltest.Send(t, t.openChannel(), m)
	if displayed := t.displayedTexts(); len(displayed) != 1 || !strings.Contains(displayed[0], "Diskfull") {
		t.Errorf("the displayed text is %q", displayed)
	}
}

func checkConcurrentSends(t *conformanceTest) {
	notifier := t.openChannel()
	var sending sync.WaitGroup
	failures := make([]error, 4)
	for i := range failures {
		sending.Go(func() { _, failures[i] = notifier.Send(t.Context(), newMessage(fmt.Sprint("number", i))) })
	}
	sending.Wait()
	for i, err := range failures {
		if err != nil && getFailureClass(err) == channels.Throttled {
			continue
		}
		isOtherMessage := func(displayed string) bool { return !strings.Contains(displayed, fmt.Sprint("number", i)) }
		if err != nil || len(slices.DeleteFunc(t.displayedTexts(), isOtherMessage)) != 1 {
			t.Errorf("message %d: error %v, and the displayed text is %q", i, err, t.displayedTexts())
		}
	}
}

func checkUnreachableProvider(t *conformanceTest) {
	if t.stop == nil {
		t.Skip("the type has no remote destination")
	}
	notifier := t.openChannel()
	t.stop()
	_, err := notifier.Send(t.Context(), newMessage("hello"))
	if err == nil || getFailureClass(err) == channels.Permanent || strings.Contains(err.Error(), mock.Canary) {
		t.Errorf("got %v, expected a retryable failure without secrets", err)
	}
}

func checkRecipientValidation(t *conformanceTest) {
	notifier, m := t.openChannel(), newMessage("hello")
	if len(notifier.Recipients) != 1 || strings.Contains(notifier.Recipients[0], mock.Canary) {
		t.Errorf("default recipients are %q", notifier.Recipients)
	}
	for _, bad := range []string{"../admin?x=1", "a@example.com\r\nBcc: b@example.com", "1380000 0000;139"} {
		m.To = []string{bad}
		if _, err := notifier.Send(t.Context(), m); err == nil || getFailureClass(err) != channels.Permanent || len(t.displayedTexts()) > 0 {
			t.Errorf("to %q: got %v, expected a permanent failure and nothing sent", bad, err)
		}
	}
	m.To = []string{validRecipients[t.typ.Name]}
	channeltest.Send(t, notifier, m)
	if t.server != nil && t.server.Delivered()[0].Response.To != m.To[0] {
		t.Errorf("delivered to %q, expected %q", t.server.Delivered()[0].Response.To, m.To[0])
	}
}

func checkResponseClassification(t *conformanceTest) {
	type testCase struct {
		response mock.Response
		class    channels.Class
	}
	provider := mock.Providers[t.typ.Name]
	notFoundClass := channels.Permanent
	if slices.Contains([]string{"webhook", "ntfy", "bark", "shoutrrr"}, t.typ.Name) { // these may be behind a reverse proxy
		notFoundClass = channels.Temporary
	}
	testCases := []testCase{
		{provider.Throttled, channels.Throttled},
		{provider.Rejected, channels.Permanent},
		{mock.Response{Status: http.StatusTooManyRequests, Header: map[string]string{"Retry-After": "7"}}, channels.Throttled},
		{mock.Response{Status: http.StatusBadGateway, Body: "<h1>Bad Gateway</h1>"}, channels.Temporary},
		{mock.Response{Status: http.StatusNotFound}, notFoundClass},
		{mock.Response{Status: http.StatusGone}, channels.Permanent},
		{mock.Response{Status: http.StatusTemporaryRedirect, Header: map[string]string{"Location": t.server.URL}}, channels.Permanent},
	}
	if !provider.SuccessByStatus {
		testCases = append(testCases,
			testCase{mock.Response{Body: "<html>Sign in to the proxy</html>"}, channels.Temporary},
			testCase{mock.Response{Body: "{}"}, channels.Temporary})
	}
	notifier := t.openChannel()
	for _, expected := range testCases {
		t.server.QueueResponses(expected.response)
		_, err := notifier.Send(t.Context(), newMessage("hello"))
		failure, ok := errors.AsType[*channels.Failure](err)
		if !ok || failure.Class != expected.class || (failure.Wait > 0) != (expected.class == channels.Throttled) {
			t.Errorf("%+v: got %#v (%v), expected class %d", expected.response, err, err, expected.class)
		} else if !strings.Contains(err.Error(), expected.response.Body) {
			t.Errorf("%q does not contain the response body %q", err, expected.response.Body)
		}
	}
}

func checkDeadline(t *conformanceTest) {
	t.server.QueueResponses(mock.Response{Hang: true})
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := t.openChannel().Send(ctx, newMessage("hello")); !errors.Is(err, context.DeadlineExceeded) || getFailureClass(err) != channels.Temporary {
		t.Errorf("got %v, expected a temporary failure at the deadline", err)
	}
}

func checkSecretRedaction(t *conformanceTest) {
	notifier := t.openChannel()
	channeltest.Send(t, notifier, newMessage("hello"))
	request := t.server.Delivered()[0]
	echo := fmt.Sprint(request.Target, " ", request.URL.Query(), request.Header, request.Body, t.config, "\xff", strings.Repeat("长", 9000))
	for _, status := range []int{http.StatusOK, http.StatusBadRequest} {
		t.server.QueueResponses(mock.Response{Status: status, Body: echo})
		response, err := notifier.Send(t.Context(), newMessage("hello"))
		if output := fmt.Sprint(response, err); strings.Contains(output, mock.Canary) || !utf8.ValidString(output) || len(output) > 5000 {
			t.Errorf("status %d: not redacted, valid and bounded: %.900s", status, output)
		}
	}
}

func getFailureClass(err error) channels.Class {
	failure, _ := errors.AsType[*channels.Failure](err)
	return failure.Class
}
