package channels

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

type senderFunc func() (string, error)

func (f senderFunc) Send(context.Context, *Message) (string, error) { return f() }

func sendSanitized(t *testing.T, send senderFunc) (string, *Failure) {
	t.Helper()
	typ := &Type{
		Fields: []Field{
			{Name: "hook", Kind: URL, Secret: true},
			{Name: "server", Kind: URL},
			{Name: "token", Kind: String, Secret: true},
			{Name: "headers", Kind: Map, Secret: true},
		},
		New: func(Config) (*Notifier, error) { return &Notifier{Sender: send, Secrets: []string{"derived"}}, nil },
	}
	notifier, err := typ.Open(map[string]any{
		"hook":    "https://chat.example/webhook/T0123ABC/send?access_token=a%2Fb+c%3D123&wait=true",
		"server":  "https://me:p%40ssword@push.example/public",
		"token":   `12:AA"x/y<z`,
		"headers": map[string]any{"Authorization": "Bearer tk_123456", "X-Version": "1"},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := notifier.Send(t.Context(), &Message{})
	failure, _ := errors.AsType[*Failure](err)
	return response, failure
}

func TestSecretsAreRedacted(t *testing.T) {
	for text, expected := range map[string]string{
		"Post https://chat.example/webhook/T0123ABC/send?access_token=a%2Fb+c%3D123&wait=true: EOF": "Post ***: EOF",
		"no webhook T0123ABC at chat.example":                                                       "no webhook *** at chat.example",
		"token a/b+c=123, or a%2Fb+c%3D123, or a%2Fb%2Bc%3D123":                                     "token ***, or ***, or ***",
		"me:p@ssword Basic bWU6cEBzc3dvcmQ= push.example/public":                                    "me:*** Basic *** push.example/public",
		`{"token":"12:AA\"x\/y<z"} AA&#34;x/y&lt;z`:                                                 `{"token":"***"} ***`,
		`tk_123456 derived {"version":1,"ok":true}`:                                                 `*** *** {"version":1,"ok":true}`,
	} {
		response, failure := sendSanitized(t, func() (string, error) { return text, errors.New(text) })
		if response != expected || failure.Error() != expected {
			t.Errorf("got %q and %q, expected %q", response, failure, expected)
		}
	}
}

func TestTruncationLeavesNoPartialSecret(t *testing.T) {
	for padding := maxResponseBytes - 15; padding < maxResponseBytes; padding++ {
		body := strings.Repeat("-", padding) + "tk_123456\xff" + strings.Repeat("警", 1400)
		response, failure := sendSanitized(t, func() (string, error) { return body, ResponseError("HTTP 400 Bad Request: " + body) })
		for _, text := range []string{response, failure.Error()} {
			if len(text) > maxResponseBytes || !utf8.ValidString(text) || strings.Contains(text, "tk") {
				t.Fatalf("%d bytes, ending %q", len(text), text[len(text)-20:])
			}
		}
	}
}

func TestFailuresKeepTheirClassAndCause(t *testing.T) {
	stack := strings.Repeat("x", 64<<10)
	_, failure := sendSanitized(t, func() (string, error) {
		return "", fmt.Errorf("outer: %w", Throttledf(time.Minute, "%w %s", io.EOF, stack))
	})
	if failure.Class != Throttled || failure.Wait != time.Minute || !errors.Is(failure, io.EOF) || failure.Error() != "outer: EOF "+stack {
		t.Errorf("got class %d, wait %v, %.40q", failure.Class, failure.Wait, failure)
	}
}

func TestSenderPanicIsPermanentFailure(t *testing.T) {
	_, failure := sendSanitized(t, func() (string, error) { panic("with tk_123456") })
	if failure.Class != Permanent || failure.Error() != "the sender panicked: with ***" {
		t.Errorf("got class %d, %q", failure.Class, failure)
	}
}

func FuzzAppendString(f *testing.F) {
	f.Add("plain <&> \"\\ \n\r\t\x00\x1f 库 \uFFFD \xff\xe5\xba")
	f.Fuzz(func(t *testing.T, text string) {
		var got string
		encoded := appendString(nil, text)
		if err := json.Unmarshal(encoded, &got); err != nil || !utf8.Valid(encoded) || got != strings.ToValidUTF8(text, "\uFFFD") {
			t.Errorf("%q became %q: %v", text, encoded, err)
		}
	})
}

func TestEncodeJSONDoesNotEscapeHTML(t *testing.T) {
	if got := string(EncodeJSON([]string{"<&>"})); got != `["<&>"]` {
		t.Errorf("got %s", got)
	}
}
