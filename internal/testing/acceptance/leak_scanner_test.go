package acceptance

import (
	"context"
	"database/sql"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/config"
)

// controlMarker is placed in an event's body. Finding it proves that the scanner can read a location.
const controlMarker = "HARMLESS"

// leakScanner looks for the canary as plain text and in Base64, which Basic authentication and SMTP use.
type leakScanner struct {
	t       *testing.T
	needles []string

	mu       sync.Mutex
	readable map[string]bool // locations that contained controlMarker
	reported map[string]bool
}

func newLeakScanner(t *testing.T) *leakScanner {
	s := &leakScanner{t: t, needles: []string{canary}, readable: map[string]bool{}, reported: map[string]bool{}}
	for offset := range 3 {
		// Keep only the Base64 digits that encode nothing but the canary.
		encoded := base64.StdEncoding.EncodeToString(append(make([]byte, offset), canary...))
		s.needles = append(s.needles, encoded[(8*offset+5)/6:8*(offset+len(canary))/6])
	}
	return s
}

func (s *leakScanner) scanText(location, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readable[location] = s.readable[location] || strings.Contains(text, controlMarker)
	for _, needle := range s.needles {
		index := strings.Index(text, needle)
		if index < 0 {
			continue
		}
		if excerpt := text[max(index-120, 0):min(index+40, len(text))]; !s.reported[excerpt] {
			s.reported[excerpt] = true
			s.t.Errorf("a credential is in %s: %q", location, excerpt)
		}
	}
}

// watchFiles scans a data directory repeatedly, because acknowledged messages are soon purged, and once more on stop.
func (s *leakScanner) watchFiles(dir string) (stop func()) {
	files := os.DirFS(dir)
	scan := func() {
		_ = fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, _ error) error {
			data, _ := fs.ReadFile(files, path) // fails for directories and deleted files
			if strings.HasPrefix(path, "nats/") {
				s.scanText("JetStream", string(data))
			} else {
				s.scanText("SQL", string(data))
			}
			return nil
		})
	}
	ctx, cancel := context.WithCancel(s.t.Context())
	var watching sync.WaitGroup
	s.t.Cleanup(watching.Wait)
	watching.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(400 * time.Millisecond) {
			scan()
		}
	})
	return func() {
		cancel()
		watching.Wait()
		scan()
	}
}

func (s *leakScanner) scanMySQL(db config.Database) {
	conn, err := sql.Open("mysql", fmt.Sprintf("%s:%s@tcp(%s:%d)/%s", db.User, db.Password, db.Host, db.Port, db.Database))
	requireNoError(s.t, err)
	defer conn.Close()
	queryColumn := func(query string) (values []string) {
		rows, err := conn.Query(query)
		requireNoError(s.t, err)
		defer rows.Close()
		for rows.Next() {
			var value sql.NullString
			requireNoError(s.t, rows.Scan(&value))
			values = append(values, value.String)
		}
		requireNoError(s.t, rows.Err())
		return values
	}
	for _, query := range queryColumn("SELECT CONCAT('SELECT `', column_name, '` FROM `', table_name, '`') FROM information_schema.columns WHERE table_schema = DATABASE()") {
		s.scanText("SQL", strings.Join(queryColumn(query), "\n"))
	}
}

func (s *leakScanner) assertReadable(locations ...string) {
	for _, location := range locations {
		if !s.readable[location] {
			s.t.Errorf("the scanner could not read %s: the control marker is missing", location)
		}
	}
}
