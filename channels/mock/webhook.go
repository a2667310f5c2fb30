package mock

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
)

// webhookKey is 24 bytes in Base64.
const webhookKey = Canary + "webhookSigningKey012345678"

// Webhook mocks a receiver that accepts JSON at any path and verifies a Standard Webhooks signature if present.
var Webhook = &Provider{
	Config: func(baseURL string) map[string]any {
		return map[string]any{
			"url":     baseURL + "/hooks/" + Canary + "path?token=" + Canary + "%2Fquery",
			"headers": map[string]any{"Authorization": "Bearer " + Canary + "header"},
			"secret":  "whsec_" + webhookKey,
		}
	},
	Handle: func(r *Request) Response {
		switch {
		case r.Header.Get("Webhook-Signature") != "" && !hasValidWebhookSignature(r):
			return Response{Status: http.StatusUnauthorized, Body: "bad signature"}
		case !gjson.Valid(r.Body):
			return Response{Status: http.StatusBadRequest, Body: "not JSON"}
		}
		return Response{Body: "ok", DisplayedText: cmp.Or(r.Get("content").String(), r.Body)}
	},
	Throttled:       Response{Status: http.StatusTooManyRequests, Header: map[string]string{"Retry-After": "3"}},
	Rejected:        Response{Status: http.StatusGone, Body: "this endpoint was removed"},
	SuccessByStatus: true,
}

func hasValidWebhookSignature(r *Request) bool {
	timestamp := r.Header.Get("Webhook-Timestamp")
	seconds, _ := strconv.ParseInt(timestamp, 10, 64) // an invalid timestamp fails the expiry check
	key, _ := base64.StdEncoding.DecodeString(webhookKey)
	signature := computeHMAC(key, r.Header.Get("Webhook-Id")+"."+timestamp+"."+r.Body)
	return r.Time.Sub(time.Unix(seconds, 0)).Abs() < 5*time.Minute &&
		r.Header.Get("Webhook-Signature") == "v1,"+base64.StdEncoding.EncodeToString(signature)
}

func computeHMAC(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}
