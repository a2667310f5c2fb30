package delivery

import (
	"errors"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
)

const (
	minRedriveInterval = time.Minute
	maxRedriveInterval = 30 * time.Minute
)

// ComputeRedriveTime returns when d is tried next if its channel does not recover first.
// The interval is the delivery's age, so it about doubles each time, from 1 to 30 minutes.
func ComputeRedriveTime(d *message.Delivery, now time.Time) time.Time {
	return now.Add(min(max(now.Sub(d.ReadyAt), minRedriveInterval), maxRedriveInterval))
}

// DecideTemporaryFailure returns the transition for a delivery that has no retry left, or whose fallback takes over early.
func DecideTemporaryFailure(channel *snapshot.Channel, d *message.Delivery, reason string, now time.Time) Change {
	if !channel.Redrive {
		return Change{Trigger: Fail, Reason: reason}
	}
	return Change{Trigger: FailTemporarily, Reason: reason, Route: message.ToRetryTimer, NextAttemptAt: ComputeRedriveTime(d, now)}
}

// decideStorageFailure returns the transition for a delivery that change could not store. A full queue is a temporary
// cause, unless the retry timers are full too. A full schedule is not, because a redrive would precede the due time.
func (m Machine) decideStorageFailure(d *message.Delivery, change Change, cause error) Change {
	failure := Change{Trigger: Fail, Reason: cause.Error()}
	channel := m.Snapshot.Channel(d.Record.ChannelID)
	if errors.Is(cause, ErrQueueFull) && channel != nil && (change.Route == message.ToQueue || change.Route == message.ToFastPath) {
		failure = DecideTemporaryFailure(channel, d, cause.Error(), m.Now)
	}
	failure.Attempt = change.Attempt
	return failure
}

// adaptToRedrive maps the failures of a record that is already failed to triggers
// that neither emit a second delivery.failed nor start a second fallback.
func adaptToRedrive(trigger Trigger) Trigger {
	switch trigger {
	case Retry, FailTemporarily:
		return Postpone
	case Fail:
		return GiveUpRedrive
	case Expire:
		return ExpireRedrive
	}
	return trigger
}
