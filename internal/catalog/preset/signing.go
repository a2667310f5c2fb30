package preset

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/platform/secret"
	"github.com/tidings/tidings/internal/platform/signature"
)

// maxSkew is the maximum difference between a signed timestamp and the local clock.
const maxSkew = 5 * time.Minute

var errMismatch = errors.New("the signature does not match the source's secret")

type request struct {
	secret string
	header func(string) string
	body   []byte
	now    time.Time
}

// verifyHexSignature checks that header is scheme followed by the hex HMAC of prefix and the body.
func (r request) verifyHexSignature(header, scheme, prefix string) error {
	sent := r.header(header)
	if sent == "" {
		return fmt.Errorf("the request has no %s header", header)
	}
	digits, hasScheme := strings.CutPrefix(sent, scheme)
	sum, err := hex.DecodeString(digits)
	if !hasScheme || err != nil || !hmac.Equal(sum, signature.Key(r.secret).ComputeHMAC(prefix, r.body)) {
		return errMismatch
	}
	return nil
}

func (r request) verifyTimestamp(timestamp string) error {
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil || r.now.Sub(time.Unix(seconds, 0)).Abs() > maxSkew {
		return errors.New("the signed timestamp is not within 5 minutes of now")
	}
	return nil
}

func newHexVerifier(header, scheme string) func(request) error {
	return func(r request) error { return r.verifyHexSignature(header, scheme, "") }
}

// verifyGrafana accepts two names for the timestamp header, which is configurable in Grafana.
func verifyGrafana(r request) error {
	const header = "x-grafana-alerting-signature"
	timestamp := cmp.Or(r.header("x-grafana-alerting-timestamp"), r.header(header+"-timestamp"))
	if timestamp == "" {
		return r.verifyHexSignature(header, "", "")
	}
	return cmp.Or(r.verifyHexSignature(header, "", timestamp+":"), r.verifyTimestamp(timestamp))
}

// verifyGitea also accepts a form whose signature covers only the payload field. The form must have no other fields,
// because they would be unsigned.
func verifyGitea(r request) error {
	const header = "x-gitea-signature"
	if escaped, isForm := bytes.CutPrefix(r.body, []byte("payload=")); isForm && !bytes.Contains(escaped, []byte("&")) {
		payload, err := url.QueryUnescape(string(escaped))
		inner := request{r.secret, r.header, []byte(payload), r.now}
		if err == nil && inner.verifyHexSignature(header, "", "") == nil {
			return nil
		}
	}
	return r.verifyHexSignature(header, "", "")
}

// verifyGitLab accepts the secret as a signing token, or as a secret token sent verbatim in x-gitlab-token.
func verifyGitLab(r request) error {
	if r.header("webhook-signature") != "" && verifyStandard(r) == nil {
		return nil
	}
	if !secret.Equal(r.header("x-gitlab-token"), r.secret) {
		return errors.New("neither x-gitlab-token nor webhook-signature matches the source's secret")
	}
	return nil
}

func checkStandardSecret(encoded string) error {
	_, err := signature.ParseSecret(encoded)
	return err
}

// verifyStandard accepts any matching signature: the header has several during key rotation.
func verifyStandard(r request) error {
	key, err := signature.ParseSecret(r.secret)
	if err != nil {
		return err
	}
	id, timestamp, signatures := r.header("webhook-id"), r.header("webhook-timestamp"), r.header("webhook-signature")
	if id == "" || timestamp == "" || signatures == "" {
		return errors.New("the request lacks webhook-id, webhook-timestamp or webhook-signature")
	}
	expected := []byte(key.Sign(id, timestamp, r.body))
	for candidate := range strings.FieldsSeq(signatures) {
		if hmac.Equal([]byte(candidate), expected) {
			return r.verifyTimestamp(timestamp)
		}
	}
	return errMismatch
}
