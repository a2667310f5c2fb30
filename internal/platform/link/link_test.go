package link

import (
	"bytes"
	"encoding/base64"
	"errors"
	"path"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidings/tidings/internal/platform/secret"
)

var signer = NewSigner("https://example.com/tidings", secret.InstallationKey{1})

func TestTokenCarriesItsFields(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first, second := rapid.String().Draw(t, "first"), rapid.String().Draw(t, "second")
		var actual [3]string
		err := signer.ParseToken(Unsubscribe, path.Base(signer.FormatURL(Unsubscribe, first, second)), &actual[0], &actual[1], &actual[2])
		if expected := [3]string{first, second, ""}; err != nil || actual != expected {
			t.Fatalf("parsed %q, %v; expected %q", actual, err, expected)
		}
	})
}

// Links that were already sent must keep working, so the format cannot change.
func TestURLFormatIsStable(t *testing.T) {
	const expected = "https://example.com/tidings/unsubscribe/IGwHsgzm7G4fOu_bCpbex7pTSC_7kdgoPtylvoaI61sLuKuVTEI"
	if actual := signer.FormatURL(Unsubscribe, "news", "anna@example.com"); actual != expected {
		t.Errorf("URL is %s, expected %s", actual, expected)
	}
}

func TestTokenHidesItsFields(t *testing.T) {
	data, err := base64.RawURLEncoding.DecodeString(path.Base(signer.FormatURL(Unsubscribe, "anna@example.com")))
	if err != nil || bytes.Contains(data, []byte("anna")) {
		t.Errorf("the token decodes to %q, %v", data, err)
	}
}

func TestModifiedTokenIsRejected(t *testing.T) {
	token := path.Base(signer.FormatURL(Unsubscribe, "news", "anna@example.com"))
	expectInvalid := func(signer *Signer, purpose Purpose, token string) {
		t.Helper()
		var field string
		if err := signer.ParseToken(purpose, token, &field); !errors.Is(err, ErrInvalid) || field != "" {
			t.Errorf("token %q gave %q, %v", token, field, err)
		}
	}
	expectInvalid(signer, Acknowledge, token)
	expectInvalid(NewSigner("", secret.InstallationKey{2}), Unsubscribe, token)
	expectInvalid(signer, Unsubscribe, token+"A")
	for i := range len(token) {
		expectInvalid(signer, Unsubscribe, token[:i])
		for _, replacement := range "ABCDwxyz019-_=." {
			if replacement != rune(token[i]) {
				expectInvalid(signer, Unsubscribe, token[:i]+string(replacement)+token[i+1:])
			}
		}
	}
}

func FuzzParseToken(f *testing.F) {
	f.Add(path.Base(signer.FormatURL(Acknowledge, "incident")))
	f.Fuzz(func(t *testing.T, token string) {
		var field string
		if err := signer.ParseToken(Acknowledge, token, &field); err == nil && field != "incident" {
			t.Errorf("token %q gave %q", token, field)
		}
	})
}
