package message

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
)

// DetectCharset returns the name of a payload's charset, or "" for UTF-8. A byte order mark overrides the declared charset.
func DetectCharset(payload []byte, declared string) (string, error) {
	switch {
	case bytes.HasPrefix(payload, []byte("\xFF\xFE")):
		return "utf-16le", nil
	case bytes.HasPrefix(payload, []byte("\xFE\xFF")):
		return "utf-16be", nil
	case declared == "" || bytes.HasPrefix(payload, []byte("\uFEFF")):
		return "", nil
	}
	encoding, err := htmlindex.Get(declared)
	if err != nil {
		return "", fmt.Errorf("the charset %.40q is unknown", declared)
	}
	name, err := htmlindex.Name(encoding)
	if name == "utf-8" {
		name = ""
	}
	return name, err
}

// CheckDecoded returns an error if text was decoded from bytes that are invalid in charset.
func CheckDecoded(text []byte, charset string) error {
	switch {
	case charset == "" && !utf8.Valid(text):
		return errors.New("the body is not UTF-8; name its charset in the Content-Type, as in text/plain; charset=gbk")
	case charset != "" && bytes.ContainsRune(text, utf8.RuneError):
		return fmt.Errorf("the body is not valid %s", charset)
	default:
		return nil
	}
}
