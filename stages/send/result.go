package send

import (
	"errors"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
)

const (
	// minThrottleDelay prevents a busy loop if a provider throttles without giving a delay.
	minThrottleDelay = 100 * time.Millisecond
	// minTimerDelay is the shortest retry delay that is worth a timer. A shorter one is a delayed nak.
	minTimerDelay = time.Second
)

// attemptResult is the result of one call to a provider.
type attemptResult struct {
	startedAt, endedAt time.Time
	response           string
	failure            *channels.Failure // nil on success
}

// classifyError treats an error without a class as temporary.
func classifyError(err error) *channels.Failure {
	if err == nil {
		return nil
	}
	failure := &channels.Failure{Class: channels.Temporary, Err: err}
	if classified, ok := errors.AsType[*channels.Failure](err); ok {
		failure.Class, failure.Wait = classified.Class, classified.Wait
	}
	return failure
}

// getThrottleDelay returns for how long the provider accepts no request, or 0.
func (r attemptResult) getThrottleDelay() time.Duration {
	if r.failure == nil || r.failure.Class != channels.Throttled && r.failure.Class != channels.NoSubscriber {
		return 0
	}
	return max(r.failure.Wait, minThrottleDelay)
}

func (r attemptResult) isTemporaryFailure() bool {
	return r.failure != nil && r.failure.Class == channels.Temporary
}

// decideChange returns the transition that follows the attempt. Only a temporary failure uses a retry.
func (r attemptResult) decideChange(channel *snapshot.Channel, d *message.Delivery) delivery.Change {
	record := &d.Record
	attempt := &message.Attempt{At: r.startedAt, Duration: r.endedAt.Sub(r.startedAt), Resend: record.ResendCount, Response: r.response}
	if r.failure == nil {
		return delivery.Change{Trigger: delivery.Succeed, Reason: record.Note, Attempt: attempt}
	}
	attempt.Error = r.failure.Error()
	change := delivery.Change{Trigger: delivery.Fail, Reason: attempt.Error, Attempt: attempt}
	switch class := r.failure.Class; {
	case class == channels.Declined:
		change.Trigger, attempt.Error = delivery.Cancel, ""
	case class == channels.Throttled:
		change.Trigger, change.NextAttemptAt = delivery.Postpone, r.endedAt.Add(r.getThrottleDelay())
	case class == channels.NoSubscriber:
		change.Trigger, change.NextAttemptAt, change.Attempt = delivery.Postpone, r.endedAt.Add(r.getThrottleDelay()), nil
	case class == channels.Temporary && record.Status.IsWaiting() && record.RetryCount < len(channel.Backoff):
		delay := max(channel.Backoff[record.RetryCount], r.failure.Wait)
		change.Trigger, change.NextAttemptAt = delivery.Retry, r.endedAt.Add(delay)
		if !channel.Ordered && delay >= minTimerDelay { // an ordered channel waits for its head
			change.Route = message.ToRetryTimer
		}
	case class == channels.Temporary:
		change = delivery.DecideTemporaryFailure(channel, d, attempt.Error, r.endedAt)
		change.Attempt = attempt
		if retryAt := r.endedAt.Add(r.failure.Wait); change.Trigger == delivery.FailTemporarily && retryAt.After(change.NextAttemptAt) {
			change.NextAttemptAt = retryAt
		}
	}
	return change
}
