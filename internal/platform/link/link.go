// Package link creates and verifies the links that recipients open without an API key.
//
// A link is BASE_URL/PURPOSE/TOKEN. The token is a signature followed by the encrypted fields, so it reveals only their
// length. It uses the SIV construction: the HMAC of the purpose and the fields is also the AES-CTR counter, so equal fields give equal links.
package link

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"regexp"
	"strings"

	"github.com/tidings/tidings/internal/platform/secret"
)

// Purpose says what a link does. It is the link's path segment, and a token is valid for its own purpose only.
type Purpose string

// The purposes of a link.
const (
	Unsubscribe Purpose = "unsubscribe"
	Acknowledge Purpose = "ack"
)

const signatureBytes = aes.BlockSize

// ErrInvalid means that a token was modified or truncated, or belongs to another purpose or installation.
var ErrInvalid = errors.New("the link is not valid")

var tokenPattern = regexp.MustCompile(`(/(?:` + string(Unsubscribe) + `|` + string(Acknowledge) + `)/)[\w-]{22,}`)

// RemoveTokens returns text without the tokens of its links, so that searching it cannot reveal one.
func RemoveTokens(text string) string {
	if !strings.Contains(text, "/"+string(Unsubscribe)+"/") && !strings.Contains(text, "/"+string(Acknowledge)+"/") {
		return text
	}
	return tokenPattern.ReplaceAllString(text, "$1")
}

// Signer is immutable, and safe for concurrent use.
type Signer struct {
	baseURL string
	key     secret.InstallationKey
	block   cipher.Block
}

// NewSigner returns a signer of links under baseURL, which has no trailing slash and may be empty.
func NewSigner(baseURL string, key secret.InstallationKey) *Signer {
	block, _ := aes.NewCipher(key.Derive("link encryption", nil)) // fails only for a key of another length
	return &Signer{baseURL: baseURL, key: key, block: block}
}

// FormatURL returns the link that carries fields, or "" if there is no base URL.
func (s *Signer) FormatURL(purpose Purpose, fields ...string) string {
	if s.baseURL == "" {
		return ""
	}
	var payload []byte
	for _, field := range fields {
		payload = append(binary.AppendUvarint(payload, uint64(len(field))), field...)
	}
	signature := s.sign(purpose, payload)
	cipher.NewCTR(s.block, signature).XORKeyStream(payload, payload)
	return s.baseURL + "/" + string(purpose) + "/" + base64.RawURLEncoding.EncodeToString(append(signature, payload...))
}

// ParseToken verifies the last path segment of a link and stores its fields, in order. It returns [ErrInvalid] on failure.
// Fields that a later release added are skipped, and those that the token lacks are left unchanged.
func (s *Signer) ParseToken(purpose Purpose, token string, fields ...*string) error {
	data, err := base64.RawURLEncoding.Strict().DecodeString(token)
	if err != nil || len(data) < signatureBytes {
		return ErrInvalid
	}
	signature, payload := data[:signatureBytes], data[signatureBytes:]
	cipher.NewCTR(s.block, signature).XORKeyStream(payload, payload)
	if !hmac.Equal(signature, s.sign(purpose, payload)) {
		return ErrInvalid
	}
	for i := 0; i < len(fields) && len(payload) > 0; i++ {
		length, prefixBytes := binary.Uvarint(payload) // well-formed, because it is signed
		payload = payload[prefixBytes:]
		*fields[i], payload = string(payload[:length]), payload[length:]
	}
	return nil
}

func (s *Signer) sign(purpose Purpose, payload []byte) []byte {
	return s.key.Derive("link signature "+string(purpose), payload)[:signatureBytes]
}
