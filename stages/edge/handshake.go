package edge

import (
	"bytes"
	"strconv"

	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/platform/httpserver"
)

// maxHandshakeBytes spares larger bodies, which are events, the search for a challenge.
const maxHandshakeBytes = 2048

// serveHandshake responds to a request with which a sender verifies the URL, and reports whether this was one.
func serveHandshake(ctx *fasthttp.RequestCtx, body []byte) bool {
	if len(body) == 0 {
		for _, name := range []string{"validationToken", "hub.challenge"} { // Microsoft Graph; Meta and WebSub
			if challenge := ctx.QueryArgs().Peek(name); len(challenge) > 0 {
				ctx.Response.Header.Set(fasthttp.HeaderXContentTypeOptions, "nosniff")
				ctx.Success("text/plain; charset=utf-8", challenge)
				return true
			}
		}
	}
	if len(body) > maxHandshakeBytes || !bytes.Contains(body, []byte("url_verification")) && !bytes.Contains(body, []byte("validationCode")) {
		return false
	}
	switch root := gjson.ParseBytes(body); {
	case root.Get("type").Str == "url_verification" && root.Get("challenge").Str != "": // Slack and Feishu
		httpserver.WriteJSON(ctx, fasthttp.StatusOK, map[string]string{"challenge": root.Get("challenge").Str})
	case root.Get("0.eventType").Str == "Microsoft.EventGrid.SubscriptionValidationEvent":
		httpserver.WriteJSON(ctx, fasthttp.StatusOK, map[string]string{"validationResponse": root.Get("0.data.validationCode").Str})
	default:
		return false
	}
	return true
}

// serveOptions performs the CloudEvents handshake. It needs no API key: some senders omit it, and the response grants no access.
func serveOptions(ctx *fasthttp.RequestCtx, source *snapshot.Source) {
	if origin := ctx.Request.Header.Peek("WebHook-Request-Origin"); len(origin) > 0 {
		perMinute := "*"
		if isActive(source) && source.RequestsPerSecond > 0 {
			perMinute = strconv.Itoa(60 * source.RequestsPerSecond)
		}
		ctx.Response.Header.SetBytesV("WebHook-Allowed-Origin", origin)
		ctx.Response.Header.Set("WebHook-Allowed-Rate", perMinute)
	}
}
