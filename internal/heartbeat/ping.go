package heartbeat

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// maxOutputBytes is how much of the end of a failed job's output its event has.
const maxOutputBytes = 1000

// Signal is what a ping reports.
type Signal int

// The signals.
const (
	Success Signal = iota
	Start
	Failure
)

// Ping is one report of a job.
type Ping struct {
	At       time.Time
	Signal   Signal
	ExitCode int    // of a failure; 0 if the job gave none
	Output   string // of a failure
}

// ParsePing returns the ping for the suffix of a ping URL, which is empty, start, fail or an exit code. It does not retain body.
func ParsePing(suffix string, body []byte, at time.Time) (Ping, error) {
	ping := Ping{At: at.Round(0), Signal: Failure}
	switch suffix {
	case "":
		ping.Signal = Success
	case "start":
		ping.Signal = Start
	case "fail":
	default:
		code, err := strconv.Atoi(suffix) // Windows has negative codes, and codes above 255
		if err != nil {
			return ping, fmt.Errorf("%.40q is not start, fail or an exit code", suffix)
		}
		if ping.ExitCode = code; code == 0 {
			ping.Signal = Success
		}
	}
	if ping.Signal == Failure {
		tail := body[max(len(body)-maxOutputBytes, 0):]
		ping.Output = strings.TrimSpace(strings.ToValidUTF8(string(tail), ""))
	}
	return ping, nil
}
