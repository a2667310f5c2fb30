package catalog

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/tidings/tidings/internal/platform/secret"
)

// Record is the stored form of an object in SQL and in KV, with its credentials encrypted.
type Record struct {
	Kind Kind
	ID   int64
	Name string
	Doc  []byte
}

// documentVersion is the format version of Record.Doc.
const documentVersion = 1

// storedDocument is the JSON structure of Record.Doc.
type storedDocument struct {
	Version              int    `json:"version"`
	Object               Object `json:"object"`
	KeyHash              string `json:"key_hash,omitempty"`
	EncryptedCredentials []byte `json:"sealed,omitempty"` // a source's secret, or a channel's whole config, as JSON
	// LegacyName is present for every source, except in a document written before events had a source ID.
	LegacyName *string `json:"legacy_name,omitempty"`
}

// Encrypt returns the stored form of obj. For a source it contains KeyHash, never the API key.
func Encrypt(obj Object, cipher *secret.Cipher) (Record, error) {
	stored := storedDocument{Version: documentVersion, Object: obj}
	var credentials any
	switch obj := obj.(type) {
	case *Source:
		stripped := *obj
		stripped.APIKey, stripped.Secret = "", ""
		stored.Object, stored.KeyHash, credentials = &stripped, obj.KeyHash, obj.Secret
		stored.LegacyName = &obj.LegacyName
	case *Channel:
		stripped := *obj
		stripped.Config = nil
		stored.Object, credentials = &stripped, obj.Config
	case *APIKey:
		stripped := *obj
		stripped.Key = ""
		stored.Object, stored.KeyHash = &stripped, obj.KeyHash
	}
	if credentials != nil {
		plaintext, err := json.Marshal(credentials)
		if err != nil {
			return Record{}, err
		}
		stored.EncryptedCredentials = cipher.Encrypt(plaintext)
	}
	data, err := json.Marshal(stored)
	return Record{Kind: obj.Kind(), ID: obj.Head().ID, Name: obj.Head().Name, Doc: data}, err
}

// Decrypt returns the object in a Record.Doc. It returns [secret.ErrWrongKey] if the document was encrypted with another key.
func Decrypt(kind Kind, data []byte, cipher *secret.Cipher) (Object, error) {
	obj := New(kind)
	stored := storedDocument{Object: obj}
	if err := Unmarshal(data, &stored); err != nil {
		return nil, fmt.Errorf("read a stored %s: %w", kind.Singular(), err)
	}
	if obj == nil || stored.Version != documentVersion {
		return nil, fmt.Errorf("a stored %s has format version %d, which requires a newer release of Tidings", kind.Singular(), stored.Version)
	}
	var credentials any
	switch obj := obj.(type) {
	case *Source:
		obj.KeyHash, credentials = stored.KeyHash, &obj.Secret
		obj.LegacyName = *cmp.Or(stored.LegacyName, &obj.Name)
	case *Channel:
		credentials = &obj.Config
	case *APIKey:
		obj.KeyHash = stored.KeyHash
		return obj, nil
	default:
		return obj, nil
	}
	plaintext, err := cipher.Decrypt(stored.EncryptedCredentials)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Describe(obj), err)
	}
	return obj, Unmarshal(plaintext, credentials)
}

// Reencrypt returns a Record.Doc with its credentials under the cipher's current key, and otherwise byte for byte the same.
func Reencrypt(doc []byte, cipher *secret.Cipher) ([]byte, error) {
	var stored struct {
		EncryptedCredentials []byte `json:"sealed"`
	}
	if len(doc) == 0 {
		return doc, nil
	}
	if err := json.Unmarshal(doc, &stored); err != nil {
		return nil, err
	}
	reencrypted, err := cipher.Reencrypt(stored.EncryptedCredentials)
	encode := func(ciphertext []byte) []byte { return base64.StdEncoding.AppendEncode(nil, ciphertext) }
	return bytes.ReplaceAll(doc, encode(stored.EncryptedCredentials), encode(reencrypted)), err
}

// Unmarshal is [json.Unmarshal], except that numbers in interface values are decoded exactly, as json.Number.
func Unmarshal(data []byte, v any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(v)
}
