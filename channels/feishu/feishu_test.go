package feishu

import (
	"testing"
	"time"
)

func TestSignatureVectors(t *testing.T) {
	for secret, expected := range map[string]string{
		"example-secret": "Gs3YRutIJpVN2FvEXKXHU6bEj2pVdSriQ0niig9EbUk=",
		"SECexample":     "giaCP81WKcKmxS0uSLlrqVVwRIDJGES6GpFgEr4g4C4=",
	} {
		if timestamp, sign := computeSignature(secret, time.Unix(1700000000, 0)); timestamp != "1700000000" || sign != expected {
			t.Errorf("%s: got %s at %s, expected %s", secret, sign, timestamp, expected)
		}
	}
}
