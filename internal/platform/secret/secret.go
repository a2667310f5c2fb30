// Package secret generates, compares, hashes and encrypts credentials.
package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"strings"
)

// ErrWrongKey means that a ciphertext was encrypted with another key, or has been modified.
var ErrWrongKey = errors.New("secret_key is not the key that the stored credentials were encrypted with")

// Cipher encrypts and authenticates values with AES-256-GCM. It is safe for concurrent use.
type Cipher struct {
	current  cipher.AEAD
	previous []cipher.AEAD
}

// NewCipher returns a cipher that encrypts with key, and also decrypts with previousKeys. A key may be any string.
func NewCipher(key string, previousKeys ...string) *Cipher {
	c := &Cipher{current: newAEAD(key)}
	for _, previous := range previousKeys {
		c.previous = append(c.previous, newAEAD(previous))
	}
	return c
}

func newAEAD(key string) cipher.AEAD {
	derived := sha256.Sum256([]byte("tidings box 1\x00" + key))
	block, _ := aes.NewCipher(derived[:])          // fails only for a key of another length
	aead, _ := cipher.NewGCMWithRandomNonce(block) // fails only for another cipher
	return aead
}

// HasPreviousKeys reports whether a rotation is configured.
func (c *Cipher) HasPreviousKeys() bool { return len(c.previous) > 0 }

// Encrypt encrypts plaintext with a random nonce, so equal inputs produce different ciphertexts.
func (c *Cipher) Encrypt(plaintext []byte) []byte { return c.current.Seal(nil, nil, plaintext, nil) }

// Decrypt returns the plaintext of ciphertext, or [ErrWrongKey].
func (c *Cipher) Decrypt(ciphertext []byte) ([]byte, error) {
	if plaintext, err := c.current.Open(nil, nil, ciphertext, nil); err == nil {
		return plaintext, nil
	}
	for _, aead := range c.previous {
		if plaintext, err := aead.Open(nil, nil, ciphertext, nil); err == nil {
			return plaintext, nil
		}
	}
	return nil, ErrWrongKey
}

// Reencrypt returns ciphertext under the current key. It returns ciphertext itself if that is empty or under that key already.
func (c *Cipher) Reencrypt(ciphertext []byte) ([]byte, error) {
	if _, err := c.current.Open(nil, nil, ciphertext, nil); err == nil || len(ciphertext) == 0 {
		return ciphertext, nil
	}
	plaintext, err := c.Decrypt(ciphertext)
	if err != nil {
		return nil, err
	}
	return c.Encrypt(plaintext), nil
}

// Generate returns a new key of 128 random bits. prefix identifies the key type to users and secret scanners.
func Generate(prefix string) string { return prefix + strings.ToLower(rand.Text()) }

// HashKey returns the hex SHA-256 digest that is stored instead of apiKey.
func HashKey(apiKey string) string {
	sum := sha256.Sum256([]byte(apiKey))
	return hex.EncodeToString(sum[:])
}

// Equal compares actual with expected in constant time; hashing first also hides the length of expected. An empty
// expected means that no key is set, and matches nothing.
func Equal(actual, expected string) bool {
	a, b := sha256.Sum256([]byte(actual)), sha256.Sum256([]byte(expected))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1 && expected != ""
}
