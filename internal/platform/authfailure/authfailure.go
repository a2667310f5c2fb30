// Package authfailure counts failed authentications and logs them at a bounded rate. It is never given a credential.
package authfailure

import (
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Kind is what failed to authenticate. Its values are metric labels.
type Kind string

// The kinds of failure.
const (
	SourceKey Kind = "source_key" // an event without the key of an enabled source
	Signature Kind = "signature"  // an event with a missing or invalid signature
	AdminKey  Kind = "admin_key"  // an admin API request without a valid key
	NATSLogin Kind = "nats_login" // a connection to the embedded NATS server
)

// logInterval is the minimum time between two log lines of one kind.
const logInterval = 10 * time.Second

// Recorder is a [prometheus.Collector], and is safe for concurrent use. A nil Recorder records nothing.
type Recorder struct {
	*prometheus.CounterVec
	log *slog.Logger

	mu     sync.Mutex
	states map[Kind]*logState
}

type logState struct {
	loggedAt      time.Time
	unloggedCount int
}

// NewRecorder returns a Recorder that writes to log.
func NewRecorder(log *slog.Logger) *Recorder {
	r := &Recorder{log: log, states: map[Kind]*logState{}}
	r.CounterVec = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "tidings_auth_failures_total", Help: "Requests and connections that this process rejected as unauthenticated.",
	}, []string{"kind"})
	for _, kind := range []Kind{SourceKey, Signature, AdminKey, NATSLogin} {
		r.states[kind] = new(logState)
		r.WithLabelValues(string(kind)) // without a zero sample, rate() misses the first failure
	}
	return r
}

// Record counts one failure at now, and logs it unless its kind was logged recently.
// remote is nil if the client's address is unknown. attrs are further attributes of the log line.
func (r *Recorder) Record(kind Kind, now time.Time, remote net.Addr, attrs ...any) {
	if r == nil {
		return
	}
	r.WithLabelValues(string(kind)).Inc()
	count := r.takeUnloggedCount(kind, now)
	if count == 0 {
		return
	}
	log := r.log.With("kind", kind, "count", count)
	if remote != nil {
		log = log.With("remote_address", remote.String())
	}
	log.Warn("rejected as unauthorized", attrs...)
}

// takeUnloggedCount adds one failure. It returns the failures since the last log line if the next is due, and otherwise 0.
func (r *Recorder) takeUnloggedCount(kind Kind, now time.Time) (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	state := r.states[kind]
	state.unloggedCount++
	if now.Sub(state.loggedAt) >= logInterval {
		count, *state = state.unloggedCount, logState{loggedAt: now}
	}
	return count
}
