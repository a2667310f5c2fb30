// Package signature computes HMAC-SHA256 and Standard Webhooks signatures, for sending and for verifying.
package signature

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"
)

// Prefix is the optional prefix of a Standard Webhooks secret.
const Prefix = "whsec_"

// Key is a decoded secret.
type Key []byte

// ParseSecret returns the key in a secret. Its error does not quote the secret.
func ParseSecret(secret string) (Key, error) {
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(secret, Prefix), "="))
	if err != nil || len(key) == 0 {
		return nil, errors.New("a Standard Webhooks secret is whsec_ followed by Base64")
	}
	return key, nil
}

// Sign returns the webhook-signature of a request with that webhook-id and webhook-timestamp.
func (k Key) Sign(id, timestamp string, body []byte) string {
	return "v1," + base64.StdEncoding.EncodeToString(k.ComputeHMAC(id+"."+timestamp+".", body))
}

// ComputeHMAC returns the HMAC-SHA256 of prefix followed by body.
func (k Key) ComputeHMAC(prefix string, body []byte) []byte {
	mac := hmac.New(sha256.New, k)
	mac.Write([]byte(prefix))
	mac.Write(body)
	return mac.Sum(nil)
}
