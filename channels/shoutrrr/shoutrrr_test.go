package shoutrrr

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/message"
)

// exampleURLs has a URL for each service. Every credential contains mock.Canary, or hexCanary if it must be hexadecimal.
var exampleURLs = map[string]string{
	"bark":          "bark://:CANARYkey@bark.example",
	"discord":       "discord://CANARYtoken@1234567890",
	"generic":       "generic+https://hooks.example/CANARYpath?template=json&@Authorization=Bearer%20CANARYtoken",
	"googlechat":    "googlechat://chat.googleapis.com/v1/spaces/AAA/messages?key=CANARYkey&token=CANARYtoken",
	"gotify":        "gotify://gotify.example/ACANARY89012345",
	"hangouts":      "hangouts://chat.googleapis.com/v1/spaces/AAA/messages?key=CANARYkey&token=CANARYtoken",
	"homeassistant": "homeassistant://CANARYtoken@home.example",
	"ifttt":         "ifttt://CANARYkey/?events=alert",
	"join":          "join://shoutrrr:CANARYkey@join/?devices=phone",
	"lark":          "lark://open.larksuite.com/CANARYtoken?secret=CANARYsecret",
	"matrix":        "matrix://:CANARYtoken@matrix.example/?rooms=!room:matrix.example",
	"mattermost":    "mattermost://chat.example/CANARYtoken/town-square",
	"notifiarr":     "notifiarr://CANARYkey",
	"ntfy":          "ntfy://user:CANARYpassword@ntfy.example/CANARYtopic",
	"opsgenie":      "opsgenie://api.opsgenie.com/CANARYkey",
	"pagerduty":     "pagerduty://events.pagerduty.com/" + hexCanary + "0123456789abcdef01234567",
	"pushbullet":    "pushbullet://CANARY" + strings.Repeat("0", 28) + "/phone",
	"pushover":      "pushover://shoutrrr:CANARYtoken@CANARYuser/",
	"rocketchat":    "rocketchat://chat.example/CANARYid/CANARYtoken",
	"signal":        "signal://user:CANARYpassword@signal.example/+15005550006/+15005550001",
	"signalgrid":    "signalgrid://CANARYkey@CANARYchannel",
	"slack":         "slack://hook:T00000000-B00000000-CANARY789012345678901234@webhook",
	"teams":         "teams://?host=" + url.QueryEscape("https://a.environment.api.powerplatform.com/powerautomate/automations/direct/workflows/1/triggers/manual/paths/invoke?sig=CANARYsig"),
	"telegram":      "telegram://12345:CANARYtoken@telegram?chats=@alerts",
	"twilio":        "twilio://AC" + strings.Repeat("0", 32) + ":CANARYtoken@+15005550006/+15005550001",
	"wecom":         "wecom://CANARY-key",
	"zulip":         "zulip://bot%40chat.example:CANARYkey@chat.example/?stream=ops&topic=alerts",
}

const hexCanary = "cafecafe"

// recordingClient rejects every request, and sends nothing.
type recordingClient struct{ requests []string }

func (c *recordingClient) Do(request *http.Request) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		body, _ = io.ReadAll(request.Body)
	}
	if request.Context().Value(attemptKey{}) != nil {
		c.requests = append(c.requests, fmt.Sprint(request.URL, " ", request.Header, " ", string(body)))
	}
	if strings.Contains(request.URL.Path, "/join/") { // Matrix joins the room first
		return httpclient.Response{Status: http.StatusOK, Body: `{"room_id":"!room:matrix.example"}`}.ToStandard(request), nil
	}
	return httpclient.Response{Status: http.StatusForbidden}.ToStandard(request), nil
}

func TestEveryServiceUsesClientAndHasItsCredentialsRedacted(t *testing.T) {
	for scheme, spec := range serviceSpecs {
		t.Run(scheme, func(t *testing.T) {
			notifier, err := newNotifier(channels.Config{"url": exampleURLs[scheme]})
			if err != nil {
				t.Fatal(err)
			}
			s, recorder := notifier.Sender.(*sender), &recordingClient{}
			s.service.SetHTTPClient(recorder)
			m := channeltest.NewMessage("Diskfull\n" + strings.Repeat("库", 400_000))
			_, err = s.Send(t.Context(), m)
			requests := strings.Join(recorder.requests, "\n")
			if err == nil || !strings.Contains(requests, "Diskfull") || !strings.Contains(requests, "truncated") {
				t.Fatalf("got %v after the requests %.300s", err, requests)
			}
			if output := channels.Redact(err.Error()+requests, notifier.Secrets...); strings.Contains(output, mock.Canary) || strings.Contains(output, hexCanary) {
				t.Errorf("not redacted: %.600s", output)
			}

			const value = "@channel @room <!here> <@a> <users/all> @**all** [a](https://a.example)"
			m = channeltest.NewMessage(value)
			m.Spans = []message.Span{{End: len(value)}}
			if preview := s.renderPreview(m); preview == value && !slices.Contains([]*markup.Dialect{nil, markup.Plain, markup.SMS}, spec.dialect) {
				t.Errorf("event data is not escaped: %s", preview)
			}
		})
	}
}

func TestGenericBodyIncludesTitle(t *testing.T) {
	server := mock.Start(&mock.Provider{Handle: func(*mock.Request) mock.Response { return mock.Response{} }})
	defer server.Close()
	channeltest.Send(t, channeltest.Open(t, Type, map[string]any{"url": "generic+" + server.URL + "/path"}), channeltest.NewMessage("Diskfull\non db2"))
	if got := server.Exchanges()[0].Body; got != "Diskfull\non db2" {
		t.Errorf("got %q", got)
	}
}

func TestInvalidURLIsRejectedWithoutQuotingIt(t *testing.T) {
	for raw, expected := range map[string]string{
		"CANARYtoken":                                         "must be a Shoutrrr URL",
		"gotify://host:CANARY/x":                              "must be a Shoutrrr URL",
		"https://hooks.example/CANARYtoken":                   "type webhook",
		"smtp://user:CANARYpassword@mail.example":             "type email",
		"mqtt://user:CANARYpassword@broker.example/a":         `"mqtt" is not supported`,
		"ntfy://ntfy.example/CANARYtopic?SkipTLSVerify=Yes":   "tls_fingerprint",
		"ntfy://ntfy.example/CANARYtopic?priority=CANARYhigh": "not valid for the service ntfy",
		"ntfy://ntfy.example/topic?CANARYtoken":               "not valid for the service ntfy",
		"ntfy+https://ntfy.example/CANARYtopic":               "suffix",
		"ntfy://169.254.169.254/CANARYtopic":                  "link-local",
		"discord://CANARYtoken@1234567890?json=yes":           "parse event data",
		"generic://hooks.example/CANARYpath?template=other":   "not valid for the service generic",
		"slack://hook:CANARYshort@webhook":                    "not valid for the service slack",
	} {
		_, err := Type.Open(map[string]any{"url": raw}, nil)
		if text := fmt.Sprint(err); !strings.HasPrefix(text, "config.url: ") || !strings.Contains(text, expected) || strings.Contains(text, mock.Canary) {
			t.Errorf("%s: got %v", raw, err)
		}
	}
}

func FuzzParseServiceURL(f *testing.F) {
	for _, raw := range exampleURLs {
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		if _, err := Type.Open(map[string]any{"url": raw}, nil); err != nil && !strings.HasPrefix(err.Error(), "config.url: ") {
			t.Errorf("%q: got %v", raw, err)
		}
	})
}

func TestMatrixSessionTokenIsRedacted(t *testing.T) {
	server := mock.Start(&mock.Provider{Handle: func(r *mock.Request) mock.Response {
		if strings.HasSuffix(r.URL.Path, "/login") {
			return mock.Response{Body: `{"flows":[{"type":"m.login.password"}],"access_token":"CANARYsession"}`}
		}
		return mock.Response{Status: http.StatusForbidden, Body: r.Header.Get("Authorization")}
	}})
	defer server.Close()
	raw := strings.Replace(server.URL, "http://", "matrix://bot:password@", 1) + "/?disabletls=yes&rooms=!a:matrix.example"
	failure := channeltest.SendExpectingFailure(t, channeltest.Open(t, Type, map[string]any{"url": raw}), channeltest.NewMessage("hello"))
	if failure.Class != channels.Permanent || !strings.HasSuffix(failure.Error(), "Bearer "+channels.Mask) {
		t.Errorf("got %v", failure)
	}
}

func TestRealNtfyServer(t *testing.T) {
	address, emptyConfig := channeltest.FreeAddress(t), filepath.Join(t.TempDir(), "server.yml")
	if err := os.WriteFile(emptyConfig, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	channeltest.RunProgram(t, []string{address}, "ntfy", "serve", "--config", emptyConfig, "--listen-http", address)
	m := channeltest.NewMessage("磁盘将满\n**91%** on db_2")
	m.Link = "https://grafana.example/d/1"
	channeltest.Send(t, channeltest.Open(t, Type, map[string]any{"url": "ntfy://" + address + "/ops?scheme=http&priority=high"}), m)

	topic, err := new(httpclient.Transport).NewEndpoint("http://" + address + "/ops/json?poll=1")
	if err != nil {
		t.Fatal(err)
	}
	response, err := topic.Do(t.Context(), httpclient.Request{Method: http.MethodGet})
	if got := gjson.Get(response.Body, "[title,message,priority]").Raw; err != nil || got != `["磁盘将满","91% on db_2\n`+m.Link+`",4]` {
		t.Errorf("got %s, %v", got, err)
	}
}
