package edge

import (
	"bytes"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/platform/authfailure"
)

func TestUnknownSenderIsLoggedAtBoundedRate(t *testing.T) {
	var output bytes.Buffer
	e := &Edge{opts: Options{AuthFailures: authfailure.NewRecorder(slog.New(slog.NewTextHandler(&output, nil)))}}
	r := request{snap: snapshot.New(snapshot.Env{}), time: time.Now(), remote: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 4000}}
	for range 25 {
		e.ingest(&r, 0)
		r.time = r.time.Add(time.Second)
	}
	const first, later = "kind=source_key count=1 remote_address=127.0.0.1:4000", "kind=source_key count=10 remote_address=127.0.0.1:4000"
	if lines := regexp.MustCompile(`kind=.*`).FindAllString(output.String(), -1); !slices.Equal(lines, []string{first, later, later}) {
		t.Errorf("logged %q", lines)
	}
}
