package embedded

import (
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync/atomic"
)

// logger forwards the server's warnings and errors, and keeps its fatal error. It also detects
// write errors, because the server responds to none, and its health check omits those of a purge or a sync.
type logger struct {
	log           *slog.Logger
	fatal         atomic.Pointer[string]
	hasWriteError atomic.Bool
}

func (l *logger) Fatalf(format string, v ...any) { l.fatal.Store(new(fmt.Sprintf(format, v...))) }
func (l *logger) Warnf(format string, v ...any)  { l.log.Warn(formatRedacted(format, v)) }
func (*logger) Noticef(string, ...any)           {}
func (*logger) Debugf(string, ...any)            {}
func (*logger) Tracef(string, ...any)            {}

func (l *logger) Errorf(format string, v ...any) {
	if strings.Contains(strings.ToLower(format), "critical write error") {
		l.hasWriteError.Store(true)
	}
	l.log.Error(formatRedacted(format, v))
}

// clientInput matches where the server quotes a client: the user name of a failed authentication, or bytes that are
// not its protocol. Either holds a key if the client swapped name and password, or used the wrong port.
var clientInput = regexp.MustCompile(`(?s)(authentication error|parser ERROR).*`)

func formatRedacted(format string, v []any) string {
	return "NATS: " + clientInput.ReplaceAllString(fmt.Sprintf(format, v...), "$1")
}
