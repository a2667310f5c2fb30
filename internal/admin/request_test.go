package admin_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/testing/apptest"
)

func TestLargeBodyIsRejectedBeforeItIsRead(t *testing.T) {
	t.Parallel()
	f := startFixture(t)
	for _, c := range []struct {
		key, path string
		status    int
	}{
		{"wrong", "/catalog/apply", 401}, {apptest.ViewerKey, "/catalog/apply", 403},
		{apptest.ViewerKey, "/preview", 413}, {"wrong", "/nowhere", 404},
	} {
		conn := must(net.Dial("tcp", strings.TrimPrefix(f.URL, "http://")))(t)
		fmt.Fprintf(conn, "POST /api/v1%s HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%16384s", c.path, c.key, 60<<20, "")
		response := must(http.ReadResponse(bufio.NewReader(conn), nil))(t) //nolint:bodyclose // with the connection
		if conn.Close(); response.StatusCode != c.status {
			t.Errorf("%+v: status %d", c, response.StatusCode)
		}
	}
}

func TestWhoamiReportsSystemZoneAsOffset(t *testing.T) {
	t.Parallel()
	f := startFixture(t, func(cfg *config.Config) { cfg.Zone = time.FixedZone("Local", 8*3600) })
	f.expectJSON(f.call(200, "GET /whoami", ""), "timezone", `"UTC+08:00"`)
}
