package secret_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/tidings/tidings/internal/platform/secret"
)

func TestCipherRoundTripsAndRejectsTampering(t *testing.T) {
	plaintext := []byte("a robot's token")
	ciphertext := secret.NewCipher("one").Encrypt(plaintext)
	if bytes.Contains(ciphertext, plaintext) || bytes.Equal(ciphertext, secret.NewCipher("one").Encrypt(plaintext)) {
		t.Error("ciphertext contains the plaintext or is deterministic")
	}
	if decrypted, err := secret.NewCipher("one").Decrypt(ciphertext); err != nil || !bytes.Equal(decrypted, plaintext) {
		t.Errorf("decrypted %q, %v", decrypted, err)
	}
	if _, err := secret.NewCipher("two").Decrypt(ciphertext); !errors.Is(err, secret.ErrWrongKey) {
		t.Errorf("under another key: %v", err)
	}
	for i := range ciphertext {
		altered := bytes.Clone(ciphertext)
		altered[i]++
		for _, corrupted := range [][]byte{altered, ciphertext[:i]} {
			if _, err := secret.NewCipher("one").Decrypt(corrupted); err == nil {
				t.Errorf("ciphertext corrupted at byte %d was decrypted", i)
			}
		}
	}
}

func TestEqualMatchesOnlySameNonEmptyKey(t *testing.T) {
	key := secret.Generate("k_")
	if !secret.Equal(key, key) || secret.Equal(secret.Generate("k_"), key) || secret.Equal("", "") {
		t.Error("Equal must be true only for identical non-empty keys")
	}
}
