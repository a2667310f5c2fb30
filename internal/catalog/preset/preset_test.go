package preset_test

import (
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/catalog/preset"
	"github.com/tidings/tidings/internal/message"
)

// Test vectors: the senders' signatures of body at Unix time 1700000000.
const (
	body           = `{"type":"ping"}`
	secret         = "example-secret"
	hexSum         = "7fe93c7c13f5f283ef3347300c8e0e9210e21b2fb81c83bc711421f2867669d4"
	timestampedSum = "a369cd23cbae4880166f51871fc4825a0a93d15b45a56439e906f914134cd78f"
	whsec          = "whsec_ZXhhbXBsZS1rZXktb2YtMjQtYnl0ZXMh"
)

var (
	signedAt = time.Unix(1700000000, 0)
	standard = headers{
		"webhook-id": "msg_0001", "webhook-timestamp": "1700000000",
		"webhook-signature": "v1,b2xk v1,JiqIGN3R88ZNTjaSS4iHxqsQzEeVTfIAoZlSt+FU39c=",
	}
)

type headers map[string]string

func (h headers) get(name string) string { return h[name] }

func mustFindPreset(t *testing.T, name string) *preset.Preset {
	t.Helper()
	p, ok := preset.FindByName(name)
	if !ok {
		t.Fatal("no preset", name)
	}
	return p
}

func TestVerifyAcceptsOnlyValidSignatures(t *testing.T) {
	for _, c := range []struct {
		sender, secret, body string
		headers              headers
		expires              bool
	}{
		{"github", secret, body, headers{"x-hub-signature-256": "sha256=" + hexSum}, false},
		{"gitea", secret, body, headers{"x-gitea-signature": hexSum}, false},
		{"gitea", secret, "payload=" + url.QueryEscape(body), headers{"x-gitea-signature": hexSum}, false},
		{"sentry", secret, body, headers{"sentry-hook-signature": strings.ToUpper(hexSum)}, false},
		{"grafana", secret, body, headers{"x-grafana-alerting-signature": hexSum}, false},
		{"grafana", secret, body, headers{"x-grafana-alerting-signature": timestampedSum, "x-grafana-alerting-timestamp": "1700000000"}, true},
		{"gitlab", whsec, body, standard, true},
		{"standard-webhooks", whsec, body, standard, true},
	} {
		p := mustFindPreset(t, c.sender)
		if err := p.Verify(c.secret, c.headers.get, []byte(c.body), signedAt.Add(5*time.Minute)); err != nil {
			t.Errorf("%s: %v", c.sender, err)
		}
		for scenario, err := range map[string]error{
			"another secret": p.Verify("whsec_Q0FOQVJZ", c.headers.get, []byte(c.body), signedAt),
			"another body":   p.Verify(c.secret, c.headers.get, []byte(c.body+"&a=1"), signedAt),
			"no signature":   p.Verify(c.secret, headers{}.get, []byte(c.body), signedAt),
		} {
			if err == nil || strings.Contains(err.Error(), "Q0FOQVJZ") || strings.Contains(err.Error(), c.secret) {
				t.Errorf("%s with %s: %v", c.sender, scenario, err)
			}
		}
		for _, skew := range []time.Duration{-301 * time.Second, 301 * time.Second} {
			if err := p.Verify(c.secret, c.headers.get, []byte(c.body), signedAt.Add(skew)); (err != nil) != c.expires {
				t.Errorf("%s after %v: %v", c.sender, skew, err)
			}
		}
	}
}

func TestVerifyComparesGitLabToken(t *testing.T) {
	for token, valid := range map[string]bool{secret: true, secret + "x": false, "": false} {
		if err := mustFindPreset(t, "gitlab").Verify(secret, headers{"x-gitlab-token": token}.get, nil, signedAt); (err == nil) != valid {
			t.Errorf("token %q: %v", token, err)
		}
	}
}

func TestConfiguredSecretIsEnforcedOrRejected(t *testing.T) {
	for _, p := range preset.All {
		if err := p.Verify("", headers{}.get, nil, signedAt); err != nil {
			t.Errorf("%s without a secret: %v", p.Name, err)
		}
		if p.Verify(whsec, headers{}.get, nil, signedAt) == nil {
			t.Errorf("%s accepted an unsigned request", p.Name)
		}
	}
	for _, name := range []string{"alertmanager", "uptime-kuma", "tradingview", "cloudevents", "standard-webhooks"} {
		if mustFindPreset(t, name).CheckSecret("not base64!") == nil {
			t.Errorf("%s accepted an unusable secret", name)
		}
	}
}

func TestDeliveryIDReadsSenderHeaders(t *testing.T) {
	sent := headers{"x-github-delivery": "hub", "x-gitea-delivery": "tea", "request-id": "req", "webhook-id": "msg", "ce-id": "1", "ce-source": "/a"}
	expected := map[string]string{
		"github": "hub", "gitea": "tea", "sentry": message.Hash("", "{}"), "gitlab": "msg", "standard-webhooks": "msg", "cloudevents": preset.CloudEventID("/a", "1"),
	}
	for _, p := range preset.All {
		if got := p.DeliveryID(sent.get, []byte("{}")); got != expected[p.Name] {
			t.Errorf("%s: %q, expected %q", p.Name, got, expected[p.Name])
		}
	}
}

func TestEveryPresetIsDocumented(t *testing.T) {
	documentation, err := os.ReadFile("../../../docs/senders.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range preset.All {
		if !strings.Contains(string(documentation), "preset: "+p.Name) || !strings.Contains(string(documentation), p.Template.Name) {
			t.Errorf("%s has no example", p.Name)
		}
	}
}
