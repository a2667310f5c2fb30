package secret

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
)

// InstallationKey is a random key that an installation creates once and stores encrypted with its secret key.
// What is derived from it, such as links and hashes, stays valid when the secret key is rotated.
type InstallationKey [32]byte

// NewInstallationKey returns a random key.
func NewInstallationKey() (key InstallationKey) {
	_, _ = rand.Read(key[:]) // never fails
	return key
}

// DecryptInstallationKey returns the key in ciphertext, or [ErrWrongKey].
func DecryptInstallationKey(ciphertext []byte, cipher *Cipher) (key InstallationKey, err error) {
	plaintext, err := cipher.Decrypt(ciphertext)
	if err != nil || len(plaintext) != len(key) {
		return key, ErrWrongKey
	}
	return InstallationKey(plaintext), nil
}

// Derive returns the 32-byte HMAC of data for one purpose. Without data, it is that purpose's subkey.
func (k InstallationKey) Derive(purpose string, data []byte) []byte {
	mac := hmac.New(sha256.New, k[:])
	mac.Write([]byte(purpose + "\x00"))
	mac.Write(data)
	return mac.Sum(nil)
}
