package mock

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/platform/units"
)

const (
	barkKey   = Canary + "deviceKey"
	ntfyToken = "tk_" + Canary + "ntfy"
)

// Bark mocks a Bark server. It accepts every device key except those that start with "gone".
var Bark = &Provider{
	Config:    func(baseURL string) map[string]any { return map[string]any{"url": baseURL + "/" + barkKey + "/"} },
	Handle:    handleBark,
	Throttled: Response{Status: http.StatusTooManyRequests},
	Rejected:  newBarkError(http.StatusInternalServerError, "push failed: Unregistered"),
}

func handleBark(r *Request) Response {
	key := path.Base(r.URL.Path)
	if key == "push" {
		key = r.Get("device_key").String()
	}
	switch {
	case !r.IsJSON():
		return newBarkError(http.StatusBadRequest, "request bind failed")
	case key == "" || strings.HasPrefix(key, "gone"):
		return newBarkError(http.StatusBadRequest, "failed to get ["+key+"] device token from database")
	case len(r.Get("id").String()) > 64:
		return newBarkError(http.StatusInternalServerError, "push failed: BadCollapseId")
	}
	// The server copies every option into the APNs payload, and the group twice.
	const overhead, limit = 110, 4096
	options := r.Get("@this").Value().(map[string]any)
	delete(options, "device_key")
	options["thread-id"] = options["group"]
	if payload, _ := json.Marshal(options); overhead+len(payload) > limit {
		return newBarkError(http.StatusInternalServerError, "push failed: PayloadTooLarge")
	}
	return Response{Body: `{"code":200,"message":"success"}`, DisplayedText: formatNotification(r, "body"), To: key}
}

func newBarkError(status int, message string) Response {
	return Response{Status: status, Body: fmt.Sprintf(`{"code":%d,"message":%q}`, status, message)}
}

var ntfyTopic = regexp.MustCompile(`^[-_A-Za-z0-9]{1,64}$`)

// Ntfy mocks an ntfy server that requires a token and has attachments disabled.
var Ntfy = &Provider{
	Config: func(baseURL string) map[string]any {
		return map[string]any{"server": baseURL, "topic": "alerts", "token": ntfyToken}
	},
	Handle: func(r *Request) Response {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+ntfyToken:
			return newNtfyError(40101, "unauthorized")
		case len(r.Body) > 8192:
			return newNtfyError(41303, "JSON body too large")
		case r.URL.Path != "/" || !r.IsJSON():
			return newNtfyError(40024, "request body must be valid JSON")
		case !ntfyTopic.MatchString(r.Get("topic").String()):
			return newNtfyError(40009, "topic invalid")
		case r.Get("priority").Int() > 5:
			return newNtfyError(40007, "invalid priority parameter")
		case len(r.Get("message").String()) >= 4096:
			return newNtfyError(40014, "attachments not allowed")
		}
		return Response{Body: `{"id":"hwQ2YpKdmg","event":"message"}`, DisplayedText: formatNotification(r, "message"), To: r.Get("topic").String()}
	},
	Rate:           units.Rate{Count: 60, Per: 5 * time.Minute},
	HasTokenBucket: true,
	Throttled:      newNtfyError(42901, "limit reached: too many requests"),
	Rejected:       newNtfyError(40301, "forbidden"),
}

func newNtfyError(code int, text string) Response {
	return Response{Status: code / 100, Body: fmt.Sprintf(`{"code":%d,"http":%d,"error":%q}`, code, code/100, text)}
}

// formatNotification joins the title and the body field of a push request.
func formatNotification(r *Request, bodyField string) string {
	return strings.TrimSpace(r.Get("title").String() + "\n" + r.Get(bodyField).String())
}

// Shoutrrr mocks an ntfy server as the Shoutrrr library uses it: with the topic in the path, and the title in a header.
var Shoutrrr = &Provider{
	Config: func(baseURL string) map[string]any {
		scheme, authority, _ := strings.Cut(baseURL, "://")
		return map[string]any{"url": "ntfy://" + authority + "/" + Canary + "topic?scheme=" + scheme + "&token=" + ntfyToken}
	},
	Handle: func(r *Request) Response {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+ntfyToken:
			return newNtfyError(40101, "unauthorized")
		case r.Method != http.MethodPost || !ntfyTopic.MatchString(r.URL.Path[1:]):
			return newNtfyError(40009, "topic invalid")
		case len(r.Body) >= 4096:
			return newNtfyError(40014, "attachments not allowed")
		}
		return Response{Body: `{"id":"hwQ2YpKdmg","event":"message"}`, DisplayedText: strings.TrimSpace(r.Header.Get("Title") + "\n" + r.Body)}
	},
	Throttled:       Ntfy.Throttled,
	Rejected:        Ntfy.Rejected,
	SuccessByStatus: true,
}
