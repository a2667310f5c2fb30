//go:build unix

package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
)

// maxHealthyLatency is the delivery latency above which a deployment counts as not yet recovered.
const maxHealthyLatency = 2 * time.Second

// fault is an interval during which a failure was injected.
type fault struct {
	from, to  time.Time
	recovered time.Time // the last time that it affected an event
}

// audit compares the edges' responses with the provider's receipts and the message log.
type audit struct {
	faults     []fault
	ackMargin  time.Duration
	getReceipt func(channel, text string) receipt

	accepted, unavailable, noResponse int // requests
	delivered, lost, duplicates       int // messages
	stuck                             int // records
	problems                          []string
}

func (a *audit) addProblem(format string, args ...any) {
	a.problems = append(a.problems, fmt.Sprintf(format, args...))
}

// checkResponses counts the edges' responses, and determines when each fault's recovery ended.
func (a *audit) checkResponses(posts []*postedEvent) {
	for _, p := range posts {
		switch {
		case p.isAccepted():
			a.accepted++
		case p.status == http.StatusServiceUnavailable:
			a.unavailable++
			a.extendRecovery(p.respondedAt)
		case p.noResponse:
			a.noResponse++
			a.addProblem("event %d got no response in %s from an edge that was running", p.n, p.respondedAt.Sub(p.sent))
		case p.status != 0:
			a.addProblem("event %d got status %d", p.n, p.status)
		}
		for _, channel := range p.kind.channels {
			if first := a.getReceipt(channel, p.text()).first; first.Sub(p.sent) > maxHealthyLatency {
				a.extendRecovery(first)
			}
		}
	}
	if a.accepted == 0 {
		a.addProblem("no event was accepted")
	}
}

// extendRecovery attributes an error or a delay at the given time to the latest fault before it.
func (a *audit) extendRecovery(at time.Time) {
	for i, f := range slices.Backward(a.faults) {
		if f.from.Before(at) {
			if at.After(f.recovered) {
				a.faults[i].recovered = at
			}
			return
		}
	}
}

// maxRecoveryTime is the longest time that a fault affected events after it ended.
func (a *audit) maxRecoveryTime() (longest time.Duration) {
	for _, f := range a.faults {
		longest = max(longest, f.recovered.Sub(f.to))
	}
	return longest
}

// checkDeliveries checks that accepted events were delivered: once per dedupe key, and otherwise to each channel.
func (a *audit) checkDeliveries(posts []*postedEvent) {
	required, deliveryCounts := map[int]bool{}, map[int]int{} // by dedupe key
	for _, p := range posts {
		for _, channel := range p.kind.channels {
			received := a.getReceipt(channel, p.text())
			a.delivered += min(received.acceptedCount, 1)
			a.duplicates += max(received.acceptedCount-1, 0)
			switch {
			case p.kind == deduped:
				required[p.dedupeKey()], deliveryCounts[p.dedupeKey()] = required[p.dedupeKey()] || p.isAccepted(), deliveryCounts[p.dedupeKey()]+min(received.acceptedCount, 1)
			case p.isAccepted() && received.acceptedCount == 0:
				a.lost++
				a.addProblem("event %d (%s) never reached %s", p.n, p.ID, channel)
			}
			if received.acceptedCount > 1 && !a.wasInFlight(p.sent, received.first) {
				a.addProblem("event %d (%s) reached %s %d times, first at %s, outside any fault window", p.n, p.ID, channel, received.acceptedCount, received.first.Format(time.StampMilli))
			}
		}
	}
	for key, count := range deliveryCounts {
		if count == 0 && required[key] {
			a.lost++
		}
		if count > 1 || count == 0 && required[key] {
			a.addProblem("dedupe key %d had %d deliveries, expected 1", key, count)
		}
	}
}

// wasInFlight reports whether a message was in flight, or just acknowledged, during a fault or its recovery.
func (a *audit) wasInFlight(sent, arrived time.Time) bool {
	return slices.ContainsFunc(a.faults, func(f fault) bool {
		return sent.Before(f.recovered.Add(a.ackMargin)) && arrived.After(f.from.Add(-a.ackMargin))
	})
}

// checkOrder checks that no event reached the ordered channel before one whose ingest result preceded its request.
func (a *audit) checkOrder(posts []*postedEvent) {
	arrival := func(p *postedEvent) time.Time { return a.getReceipt(ordered.channels[0], p.text()).first }
	arrived := slices.DeleteFunc(slices.Clone(posts), func(p *postedEvent) bool { return p.kind != ordered || arrival(p).IsZero() })
	slices.SortFunc(arrived, func(p, q *postedEvent) int { return arrival(p).Compare(arrival(q)) })
	var latestSent *postedEvent
	for _, p := range arrived {
		if latestSent == nil || p.sent.After(latestSent.sent) {
			latestSent = p
		} else if p.status == http.StatusOK && p.respondedAt.Before(latestSent.sent) {
			a.addProblem("event %d was delivered before event %d on the ordered channel", latestSent.n, p.n)
		}
	}
}

// checkLog checks that no record is still waiting, and that each accepted event has one correct record per channel.
func (a *audit) checkLog(posts []*postedEvent, records []api.LogRecord) {
	byEvent := map[string][]api.LogRecord{}
	for _, record := range records {
		byEvent[record.EventID] = append(byEvent[record.EventID], record)
		if record.Status.IsWaiting() || record.Status == message.Failed && record.NextAttemptAt != nil {
			a.stuck++
			a.addProblem("record %s on %s is still %s: %s", record.ID, record.Channel, record.Status, record.ErrorMsg)
		}
	}
	for _, p := range posts {
		if !p.isAccepted() {
			continue
		}
		var got, expected []string
		for _, record := range byEvent[p.ID] {
			got = append(got, record.Channel+":"+string(record.Status))
		}
		for _, channel := range p.kind.channels {
			expected = append(expected, channel+":"+string(message.Success))
		}
		if p.kind == deduped && a.getReceipt(p.kind.channels[0], p.text()).acceptedCount == 0 {
			expected = []string{":" + string(message.Duplicate)}
		}
		if slices.Sort(got); !slices.Equal(got, expected) {
			a.addProblem("event %d (%s) has the records %q, expected %q", p.n, p.ID, got, expected)
		}
	}
}

// toError returns an error with the first 10 problems, or nil if there are none.
func (a *audit) toError() error {
	if len(a.problems) == 0 {
		return nil
	}
	return fmt.Errorf("%d problems, including:\n\t%s", len(a.problems), strings.Join(a.problems[:min(len(a.problems), 10)], "\n\t"))
}
