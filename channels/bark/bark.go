// Package bark sends push notifications to iPhones through a Bark server.
package bark

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/httpclient"
	"github.com/tidings/tidings/channels/markup"
)

const publicHost = "api.day.app"

// Type is the bark channel.
var Type = &channels.Type{
	Name:  "bark",
	Label: "Bark",
	Fields: channels.AddConnectionFields([]channels.Field{
		{Name: "url", Kind: channels.URL, Secret: true, Help: "The device URL that the app shows; or set server and device_key", Example: "https://" + publicHost + "/YourDeviceKey"},
		{Name: "server", Kind: channels.URL, Help: "The Bark server; default: https://" + publicHost},
		{Name: "device_key", Kind: channels.String, Secret: true, Help: "The device's key, used if the rule has none"},
		{Name: "group", Kind: channels.String, Help: "The notification group on the device"},
		{Name: "sound", Kind: channels.String, Help: "The name of a sound", Example: "alarm"},
		{Name: "level", Kind: channels.String, Options: []string{"active", "timeSensitive", "passive", "critical"}, Help: "The iOS interruption level, which can override Focus and mute"},
	}),
	Concurrency:   16,
	RecipientMode: channels.Addressed,
	Address:       validateDeviceKey,
	New:           newNotifier,
}

var validateDeviceKey = channels.NewPatternValidator(`[\w-]{1,128}`, "a device key")

// Size limits of the JSON-encoded APNs payload. APNs accepts 4,096 bytes, including the fields that Bark adds.
const (
	maxPayloadBytes = 3700
	maxLinkBytes    = 1500
	maxOptionBytes  = 128
)

// permanentAPNsError matches the APNs errors that a retry cannot fix. Bark reports all APNs errors as HTTP 500.
var permanentAPNsError = regexp.MustCompile(`BadDeviceToken|Unregistered`)

// textMembers are the members of a request that can hold the text of a notification.
var textMembers = []string{"body", "markdown", "ciphertext"}

type request struct {
	DeviceKey string `json:"device_key"`
	ID        string `json:"id"` // a request with the same ID replaces the notification
	Title     string `json:"title,omitempty"`
	Body      string `json:"body"`
	URL       string `json:"url,omitempty"`
	Group     string `json:"group,omitempty"`
	Sound     string `json:"sound,omitempty"`
	Level     string `json:"level,omitempty"`
}

type sender struct {
	deviceEndpoint, pushEndpoint *httpclient.Endpoint // for the configured device key, and for keys from rules
	options                      request
}

func newNotifier(config channels.Config) (*channels.Notifier, error) {
	s := &sender{options: request{DeviceKey: config.String("device_key"), Group: config.String("group"), Sound: config.String("sound"), Level: config.String("level")}}
	for _, name := range []string{"group", "sound"} {
		if markup.GoJSONBytes.Len(config.String(name)) > maxOptionBytes {
			return nil, channels.FieldErrorf(name, "is longer than %d bytes", maxOptionBytes)
		}
	}
	if err := s.resolveEndpoints(config); err != nil {
		return nil, err
	}
	notifier := &channels.Notifier{Sender: s, Preview: s.renderPreview, Credential: s.options.DeviceKey, Secrets: []string{s.options.DeviceKey}}
	if s.options.DeviceKey != "" {
		notifier.Recipients = []string{""}
	}
	return notifier, nil
}

// resolveEndpoints sets the endpoints and the device key from either url, or server and device_key.
func (s *sender) resolveEndpoints(config channels.Config) (err error) {
	server, devicePath := config.String("server"), "/push"
	switch hasServerOrKey := server != "" || s.options.DeviceKey != ""; {
	case config.String("url") == "" && !hasServerOrKey:
		return channels.FieldErrorf("url", "is required unless server or device_key is set")
	case config.String("url") != "" && hasServerOrKey:
		return channels.FieldErrorf("url", "cannot be combined with server or device_key")
	case !hasServerOrKey:
		if server, s.options.DeviceKey = splitDeviceURL(config.String("url")); server == "" {
			return channels.FieldErrorf("url", "must end with the device key, as in https://%s/YourDeviceKey", publicHost)
		}
		devicePath = "/" + s.options.DeviceKey
	case s.options.DeviceKey != "":
		if _, err := validateDeviceKey(s.options.DeviceKey); err != nil {
			return channels.FieldErrorf("device_key", "must contain only the key; set url to use a full device URL")
		}
	}
	serverConfig := maps.Clone(config)
	serverConfig["server"] = cmp.Or(server, "https://"+publicHost)
	if s.deviceEndpoint, err = httpclient.NewEndpointFromConfig(serverConfig, "server", devicePath); err == nil {
		s.pushEndpoint, err = httpclient.NewEndpointFromConfig(serverConfig, "server", "/push")
	}
	return err
}

// splitDeviceURL returns the server URL and the device key, or empty strings if deviceURL has no key.
func splitDeviceURL(deviceURL string) (server, key string) {
	u, err := url.Parse(deviceURL)
	if err != nil {
		return "", ""
	}
	segments := strings.Trim(u.Path, "/")
	if u.Hostname() == publicHost { // no path prefix; the app's example URLs append a message after the key
		segments, _, _ = strings.Cut(segments, "/")
	}
	u.Path, key = path.Split("/" + segments)
	if _, err := validateDeviceKey(key); err != nil || key == "push" {
		return "", ""
	}
	u.Fragment = ""
	return u.String(), key
}

func (s *sender) buildRequest(m *channels.Message) (request, channels.Notification) {
	const unit = markup.GoJSONBytes
	r := s.options
	if unit.Len(m.Link) <= maxLinkBytes {
		r.URL = m.Link
	}
	r.ID = m.ID
	remainingBytes := maxPayloadBytes - unit.Len(r.ID+r.URL+r.Group+r.Group+r.Sound+r.Level)
	notification := m.RenderNotification(markup.Limit{Max: remainingBytes, Unit: unit})
	r.Title, r.Body = notification.Title, notification.Body
	return r, notification
}

func (s *sender) renderPreview(m *channels.Message) string {
	if m.HasNativeMember(textMembers...) {
		return string(m.DecodeNative(selectEscaper).Encode())
	}
	_, notification := s.buildRequest(m)
	return notification.String()
}

func (s *sender) Send(ctx context.Context, m *channels.Message) (string, error) {
	r, notification := s.buildRequest(m)
	endpoint := s.deviceEndpoint
	if m.To[0] != "" {
		endpoint, r.DeviceKey = s.pushEndpoint, m.To[0]
	}
	body := channels.EncodeJSON(r)
	if m.HasNativeMember(textMembers...) {
		native := m.DecodeNative(selectEscaper)
		native.Delete("device_keys")
		native.Set("device_key", r.DeviceKey)
		native.SetDefault("id", r.ID)
		body, notification.Truncated = native.Encode(), false
	}
	response, err := endpoint.Do(ctx, httpclient.Request{Body: body})
	switch {
	case err != nil:
		return "", err
	case response.IsRouteMissing("code"):
		return response.Body, response.NewFailure(channels.Temporary, 0)
	case !response.OK() && strings.Contains(response.Body, "PayloadTooLarge"):
		return response.Body, response.NewRejection(channels.NativeBody)
	case !response.OK() && permanentAPNsError.MatchString(response.Body):
		return response.Body, response.NewFailure(channels.Permanent, 0)
	}
	return channels.AddTruncationNote(response.Body, notification.Truncated), response.Classify("code", "200", nil)
}

func selectEscaper(s channels.NativeString) channels.Escaper {
	if s.Name == "markdown" {
		return markup.CommonMarkdown.EscapeValues
	}
	return nil
}
