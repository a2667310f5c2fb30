package channels

import (
	"cmp"
	"net/url"
	"strings"
	"testing"
)

func FuzzRequestTarget(f *testing.F) {
	for _, seed := range []string{"https://u:p@h:1//a/%2f?b=c d#e", "HTTP://[::1]?库", "http://h#/a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		written, err := ParseURL(raw)
		if err != nil {
			return
		}
		target := RequestTarget(raw)
		sent, err := url.ParseRequestURI(target)
		if err != nil || sent.Path != cmp.Or(written.Path, "/") || strings.ContainsAny(target, " \r\n#") {
			t.Errorf("%q is sent as %q: %v", raw, target, err)
		}
	})
}
