// Package delivery is the state machine of a delivery. [Machine.Transition] makes every change of status, with all its
// side effects, for the render, schedule and send stages and for operator actions. It only fills an outbox.
package delivery

import (
	"cmp"
	"errors"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
)

// Trigger is the cause of a transition.
type Trigger uint8

// The triggers. The table below gives their statuses and side effects.
const (
	Accept          Trigger = iota // render, a digest or a fallback created the delivery
	Resend                         // an operator restarts a finished record
	Enqueue                        // it moves from the fast path or its timer to its channel's queue
	Wait                           // our own rate limit postpones it
	Postpone                       // the provider, the circuit breaker or quiet hours postpone it, which uses no retry
	Retry                          // an attempt failed temporarily
	Succeed                        // the provider accepted it
	Merge                          // a digest or a merged message includes it
	Cancel                         // an operator, a recovery or the receiver stopped it
	Silence                        // a silence matched it while it waited, or its recipient opted out
	Expire                         // it waited for the channel's max_age
	Fail                           // it failed permanently, or has no retry left and no redrive
	FailTemporarily                // it has no retry left, and its channel redrives it
	EndRedrive                     // a fallback or a resend took the place of its redrive
	GiveUpRedrive                  // its redrive failed permanently
	ExpireRedrive                  // its redrive reached max_age
	FailRender                     // it has no message, so a fallback has nothing to send
	Filter                         // it rendered no message or no recipient
	Abandon                        // its outcome is unknown; a later success takes precedence in the log
	Discard                        // its final status was journaled while it was stored Elsewhere
)

// effect is a set of side effects.
type effect uint8

const (
	journal          effect = 1 << iota // append the new state to the journal
	store                               // store the delivery, or its progress if it stays where it is
	finish                              // write the final progress, or tell a delivery Elsewhere to stop
	emitFailureEvent                    // emit delivery.failed or delivery.expired
	fallBack                            // pass the message, and its dedupe keys, to the channel's fallback
	releaseKeys                         // release the dedupe keys that no fallback took over
	markDelivered                       // note the state that the recipient has, and end the redrive that this fallback replaces
)

// unchanged is the status of a transition that keeps the current one.
const unchanged message.Status = ""

var transitions = [...]struct {
	status  message.Status
	effects effect
}{
	Accept:          {message.Pending, store | journal},
	Resend:          {message.Pending, store | journal},
	Enqueue:         {unchanged, store},
	Wait:            {unchanged, journal},
	Postpone:        {unchanged, store | journal},
	Retry:           {message.Retrying, store | journal},
	Succeed:         {message.Success, journal | finish | markDelivered},
	Merge:           {message.Merged, journal | finish | markDelivered},
	Cancel:          {message.Ignored, journal | finish | releaseKeys},
	Silence:         {message.Silenced, journal | finish | releaseKeys},
	Expire:          {message.Expired, journal | finish | emitFailureEvent | releaseKeys}, // stale on any channel, so no fallback
	Fail:            {message.Failed, journal | finish | emitFailureEvent | fallBack | releaseKeys},
	FailTemporarily: {message.Failed, store | journal | emitFailureEvent | fallBack},
	EndRedrive:      {message.Failed, journal | finish},
	GiveUpRedrive:   {message.Failed, journal | finish | releaseKeys},
	ExpireRedrive:   {message.Failed, journal | finish | emitFailureEvent | releaseKeys},
	FailRender:      {message.Failed, journal | emitFailureEvent},
	Filter:          {message.Filtered, journal},
	Abandon:         {message.Failed, journal},
	Discard:         {unchanged, finish},
}

// ErrQueueFull is the error of [Machine.Admit] for a delivery whose channel has used its share of storage.
var ErrQueueFull = errors.New("queue full")

// RateLimitReason begins the reason of a [Wait]. The NextAttemptAt of such a record is an estimate, not a due time.
const RateLimitReason = "waiting for the channel's rate limit"

// Change is the input of a transition.
type Change struct {
	Trigger       Trigger
	Reason        string
	NextAttemptAt time.Time
	Route         message.Route    // where a delivery that still waits is stored
	Attempt       *message.Attempt // the call to the provider that caused it, if any
}

// Machine applies transitions at one time, against one snapshot.
type Machine struct {
	Snapshot *snapshot.Snapshot
	Outbox   *message.Outbox
	Now      time.Time
	// Admit reserves storage for a delivery, or returns why there is none. If it is nil, storage is unlimited.
	Admit func(*message.Delivery, message.Route) error
}

// Transition changes d and adds the side effects to the outbox. A delivery that cannot be stored fails instead.
// It returns the delivery that now waits: d, the first of its fallback deliveries, or nil.
func (m Machine) Transition(d *message.Delivery, change Change) (waiting *message.Delivery) {
	if d.Record.IsRedriving() {
		change.Trigger = adaptToRedrive(change.Trigger)
	}
	effects := transitions[change.Trigger].effects
	if change.Trigger == Discard && d.Record.Status == message.Ignored {
		effects |= releaseKeys // whoever cancelled it knew only its record, not the keys of a summary or a fallback
	}
	if change.Trigger == Cancel && d.IsSuperseded && len(d.Members) > 0 {
		effects &^= releaseKeys
		m.rescheduleMembers(d)
	}
	previous := d.Record
	m.updateRecord(&d.Record, change)
	if effects&store != 0 {
		if err := m.store(d, change.Route); err != nil {
			d.Record.Status, d.Record.NextAttemptAt = previous.Status, previous.NextAttemptAt
			return m.Transition(d, m.decideStorageFailure(d, change, err))
		}
	}
	if effects&journal != 0 {
		m.journal(d.Record, change.Attempt)
	}
	if effects&finish != 0 {
		m.finish(d, change.Trigger)
	}
	if effects&emitFailureEvent != 0 {
		m.emitFailureEvent(d, change.Trigger)
	}
	if effects&fallBack != 0 {
		waiting = m.fallBack(d)
	}
	if effects&releaseKeys != 0 && waiting == nil {
		for i := range d.Releases {
			d.Releases[i].Status = d.Record.Status
			m.Outbox.Releases = append(m.Outbox.Releases, &d.Releases[i])
		}
	}
	if effects&markDelivered != 0 && d.Location != message.InScheduleTimer { // the members of a digest are not sent yet
		m.markDelivered(d)
	}
	if d.Record.IsActive() {
		return d
	}
	return waiting
}

func (m Machine) updateRecord(record *message.LogRecord, change Change) {
	status := cmp.Or(transitions[change.Trigger].status, record.Status)
	switch change.Trigger {
	case Enqueue, Discard:
		return
	case Accept: // the first state is dated by its event, so a redelivery produces the same one
		record.Status, record.Reason, record.Attempts = status, change.Reason, nil
	case Resend:
		*record = record.Resent(m.Now)
	case Retry:
		record.RetryCount++
		fallthrough
	default:
		*record = record.Next(status, change.Reason, m.Now)
	}
	record.NextAttemptAt = change.NextAttemptAt
}

func (m Machine) store(d *message.Delivery, route message.Route) error {
	if d.Record.ResendCount > 0 && d.Record.Content.Format == "" { // it failed to render, so it is rendered again
		target := message.Target{RuleID: d.Record.RuleID, ChannelID: d.Record.ChannelID, ResendRecord: &d.Record}
		m.Outbox.Matched = append(m.Outbox.Matched, &message.MatchedEvent{Event: d.Event, Targets: []message.Target{target}})
		return nil
	}
	staysInQueue := func() bool { return route == message.ToQueue && d.Location == message.InQueue }
	var err error
	if !staysInQueue() {
		err = m.admit(d, route)
	}
	switch { // a delivery that is already stored is not failed for lack of room
	case err == nil:
	case d.Location == message.InRetryTimer:
		route, d.Record.NextAttemptAt = message.ToRetryTimer, m.Now.Add(minRedriveInterval)
	case d.Location == message.InQueue:
		route = message.ToQueue // it waits in a consumer slot
	case route == message.ToRetryTimer:
		return m.store(d, message.ToQueue)
	default:
		return err
	}
	if staysInQueue() {
		m.Outbox.Progress = append(m.Outbox.Progress, d.Progress(true))
		return nil
	}
	if route == message.ToSchedule && d.Location != message.Unstored { // quiet hours do not count towards max_age
		d.ReadyAt = d.ReadyAt.Add(d.Record.NextAttemptAt.Sub(m.Now))
	}
	m.Outbox.AppendDelivery(d, route)
	if d.Location == message.InQueue {
		d.Location = message.Elsewhere // tells the caller to ack its message
		if d.HasProgress {
			m.Outbox.Progress = append(m.Outbox.Progress, d.Progress(false))
		}
	}
	return nil
}

func (m Machine) admit(d *message.Delivery, route message.Route) error {
	if m.Admit == nil {
		return nil
	}
	return m.Admit(d, route)
}

func (m Machine) journal(record message.LogRecord, attempt *message.Attempt) {
	if attempt != nil {
		record.Response, record.Attempts = attempt.Response, []message.Attempt{*attempt}
	}
	m.Outbox.AppendRecord(record)
}

func (m Machine) finish(d *message.Delivery, trigger Trigger) {
	switch {
	case d.Location == message.Elsewhere && trigger == Cancel:
		m.Outbox.Cancelled = append(m.Outbox.Cancelled, d.Record.Key())
	case d.Location == message.Elsewhere && trigger == EndRedrive:
		m.Outbox.EndedRedrives = append(m.Outbox.EndedRedrives, d.Record.Key())
	case d.Location == message.Elsewhere || d.HasProgress:
		m.Outbox.Progress = append(m.Outbox.Progress, d.Progress(d.Location == message.Elsewhere))
	}
}

// StoresDelivery reports whether the delivery still waits after the transition, and so needs storage.
func (t Trigger) StoresDelivery() bool { return transitions[t].effects&store != 0 }
