// Package mock provides mock provider servers on loopback that enforce each provider's documented rules. The demo runs
// them too, so this package must not import testing or a test harness.
//
//	server := mock.Start(mock.Bark)
//	defer server.Close()
//	notifier, err := bark.Type.Open(server.Config(), nil)
//
// The conformance suite in package all runs every channel type against its mock server.
package mock

import (
	"net/http"
	"net/url"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/internal/platform/units"
)

// Canary is a substring of every credential that a mock server accepts, so that tests can search for leaks.
const Canary = "CANARY"

// Providers holds the HTTP mock providers by channel type name.
var Providers = map[string]*Provider{
	"dingtalk":     DingTalk,
	"wecom":        WeCom,
	"feishu":       Feishu,
	"slack":        Slack,
	"telegram":     Telegram,
	"discord":      Discord,
	"webhook":      Webhook,
	"bark":         Bark,
	"ntfy":         Ntfy,
	"shoutrrr":     Shoutrrr,
	"wechat":       WeChat,
	"aliyun_sms":   AliyunSMS,
	"twilio":       Twilio,
	"aliyun_voice": AliyunVoice,
	"twilio_voice": TwilioVoice,
	"dingtalk_app": DingTalkApp,
	"wecom_app":    WeComApp,
	"feishu_app":   FeishuApp,
}

// Provider defines the behavior of a mock HTTP server.
type Provider struct {
	// Config returns valid channel settings for the mock server at baseURL.
	Config func(baseURL string) map[string]any
	// Handle validates a request and returns the provider's response.
	Handle func(*Request) Response
	// Rate is enforced over a sliding window; excess requests get the Throttled response.
	Rate units.Rate
	// HasTokenBucket makes Rate a token bucket instead.
	HasTokenBucket bool
	// Throttled and Rejected are the provider's responses for a rate limit and for a permanent error.
	Throttled, Rejected Response
	// SuccessByStatus means that any 2xx status is a success, regardless of the body.
	SuccessByStatus bool
}

// Request is a request that a mock server received.
type Request struct {
	Time   time.Time
	Method string
	Host   string
	Target string // the path and query, byte for byte
	URL    *url.URL
	Header http.Header
	Body   string
}

// Get returns the value at a dotted path of the JSON body.
func (r *Request) Get(path string) gjson.Result { return gjson.Get(r.Body, path) }

// IsJSON reports whether the request is a POST with a JSON content type and a valid JSON body.
func (r *Request) IsJSON() bool {
	return r.Method == http.MethodPost && r.Header.Get("Content-Type") == "application/json" && gjson.Valid(r.Body)
}

// Response defines how a mock server responds to a request.
type Response struct {
	Status int // 200 if zero
	Header map[string]string
	Body   string

	// DisplayedText is the text that the recipient sees. If it is not empty, the request counts as delivered.
	DisplayedText string
	// To is the recipient, for providers that address individual recipients.
	To string

	Hang  bool // send no response until the client disconnects
	Reset bool // close the connection without a response
}

// Exchange is a request and its response.
type Exchange struct {
	*Request
	Response Response
}
