package cli

import (
	"strings"
	"testing"
)

// newSession opens no connection.
func TestLocalAdminKeyIsUsedOnlyForLoopbackURLs(t *testing.T) {
	t.Setenv("TIDINGS_DATA_DIR", t.TempDir())
	t.Setenv("TIDINGS_SERVER_ADMIN_KEY", "the-local-admin-key")
	for _, address := range []string{"", "http://localhost:9000", "http://[::1]:9000/"} {
		if s, err := newSession(address, "", ""); err != nil || s.Key != "the-local-admin-key" {
			t.Errorf("%q: got %+v, %v", address, s, err)
		}
	}
	if _, err := newSession("https://tidings.example", "", ""); err == nil || !strings.Contains(err.Error(), "requires a key") {
		t.Errorf("remote host: got %v", err)
	}
}
