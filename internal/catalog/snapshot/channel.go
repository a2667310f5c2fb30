package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/platform/retry"
	"github.com/tidings/tidings/internal/platform/units"
)

// Channel is a compiled channel, with every default resolved.
// Successive snapshots share the same *Channel while its definition is unchanged.
type Channel struct {
	ID       int64
	Name     string
	Team     string
	Enabled  bool
	Type     *channels.Type
	Notifier *channels.Notifier
	Config   channels.Config // the channel's own, without defaults

	Rate         units.Rate
	Backoff      []time.Duration
	Timeout      time.Duration
	MaxAge       time.Duration // 0 for none
	Ordered      bool
	Concurrency  int // 1 if the channel is rate-limited or ordered
	MergeBacklog bool
	Fallback     string
	Redrive      bool // which includes the circuit breaker

	HasTokenBucket bool           // Rate is a token bucket, not a sliding window
	Zone           *time.Location // nil for the server's

	definition *catalog.Channel
}

const (
	defaultMaxAge      = units.Day
	defaultConcurrency = 16

	maxConcurrency = 1024
	maxRateCount   = 10_000 // the rate limiter stores a timestamp per send in the window
	maxRetries     = 100
	maxTimeout     = 10 * time.Minute

	// shutdownTimeout is how long an attempt with a default timeout may continue after shutdown begins.
	shutdownTimeout = 15 * time.Second
)

// newChannel resolves the settings that need no validation.
func newChannel(env Env, def *catalog.Channel, channelType *channels.Type) *Channel {
	c := &Channel{
		ID: def.ID, Name: def.Name, Team: def.Team, Enabled: def.Status == catalog.Enabled, Type: channelType, Config: def.Config,
		Backoff: env.Backoff, Timeout: cmp.Or(def.Timeout.Std(), channelType.Timeout, channels.DefaultTimeout), MaxAge: def.MaxAge.Std(),
		Ordered: *cmp.Or(def.Ordered, &channelType.Ordered), Concurrency: 1, Fallback: def.Fallback, definition: def,
	}
	if c.MaxAge == 0 && !channelType.NoMaxAge {
		c.MaxAge = defaultMaxAge
	}
	if def.Backoff != nil {
		c.Backoff = make([]time.Duration, len(def.Backoff))
		for i, delay := range def.Backoff {
			c.Backoff[i] = delay.Std()
		}
	}
	// A channel with its own backoff gets exactly those attempts, and a NATS subscriber's absence is not an outage.
	c.Redrive = *cmp.Or(def.Redrive, new(def.Backoff == nil && len(c.Backoff) > 0 && channelType.Name != "nats"))
	return c
}

func compileChannel(env Env, def *catalog.Channel) (*Channel, error) {
	channelType, defaults := env.Types.Lookup(def.Type), env.ChannelDefaults[def.Type]
	if stubType := env.StubTypes[def.Name]; stubType != nil {
		channelType, defaults = stubType, nil // it has none of the settings
	}
	if channelType == nil {
		var names []string
		for _, t := range env.Types {
			names = append(names, t.Name)
		}
		return nil, fieldErrorf("type", "%q is not one of %s", def.Type, strings.Join(names, ", "))
	}
	if err := cmp.Or(validateStatus(def.Status), validateChannelLimits(def)); err != nil {
		return nil, err
	}
	c := newChannel(env, def, channelType)
	var err error
	if c.Notifier, err = channelType.Open(def.Config, defaults); err != nil {
		return nil, err
	}
	if def.Timezone != "" {
		if c.Zone, err = loadZone(env, def.Timezone); err != nil {
			return nil, err
		}
	}
	if c.Rate = channelType.Rate; def.RateLimit != "" {
		if c.Rate, err = units.ParseRate(def.RateLimit); err != nil {
			return nil, fielderror.Wrap("rate_limit", err)
		}
	}
	c.HasTokenBucket = channelType.HasTokenBucket && def.RateLimit == ""
	if c.Rate.Count > maxRateCount {
		return nil, fieldErrorf("rate_limit", "must be at most %d messages per period; use a shorter period", maxRateCount)
	}
	if !c.Rate.Limited() && !c.Ordered {
		c.Concurrency = cmp.Or(def.Concurrency, channelType.Concurrency, defaultConcurrency)
	}
	c.MergeBacklog = c.Rate.Limited() && c.Notifier.Fits != nil && (def.MergeBacklog == nil || *def.MergeBacklog)
	return c, nil
}

func validateChannelLimits(def *catalog.Channel) error {
	switch {
	case def.Concurrency < 0 || def.Concurrency > maxConcurrency:
		return fieldErrorf("concurrency", "must be from 1 to %d", maxConcurrency)
	case def.Timeout.Std() > maxTimeout:
		return fieldErrorf("timeout", "must be at most %s", units.Duration(maxTimeout))
	case len(def.Backoff) > maxRetries:
		return fieldErrorf("backoff", "must have at most %d entries", maxRetries)
	case def.Fallback != "" && def.Fallback == def.Name:
		return fieldErrorf("fallback", "must be another channel")
	}
	return nil
}

// newInvalidChannel replaces a saved channel that no longer compiles, for example because a server
// setting that it depends on was removed. Its deliveries fail with cause, and can be resent.
func newInvalidChannel(env Env, def *catalog.Channel, cause error) *Channel {
	c := newChannel(env, def, cmp.Or(env.Types.Lookup(def.Type), &channels.Type{Name: def.Type}))
	c.Notifier = &channels.Notifier{Sender: failingSender{cause}, Recipients: []string{""}}
	return c
}

type failingSender struct{ cause error }

func (s failingSender) Send(context.Context, *channels.Message) (string, error) {
	return "", &channels.Failure{Class: channels.Permanent, Err: fmt.Errorf("the channel's settings are not valid: %w", s.cause)}
}

// ShutdownTimeout returns how long an attempt may continue after the process is told to stop.
// It does not shorten a timeout that the operator set, but limits a long default such as mail's.
func (c *Channel) ShutdownTimeout() time.Duration {
	return cmp.Or(c.definition.Timeout.Std(), min(c.Timeout, shutdownTimeout))
}

// NewAttemptContext returns the context of one attempt. It ends after c.Timeout, or c.ShutdownTimeout after shutdown ends.
func (c *Channel) NewAttemptContext(shutdown context.Context) (context.Context, context.CancelFunc) {
	if c.Timeout == c.ShutdownTimeout() {
		return context.WithTimeout(context.Background(), c.Timeout)
	}
	parent, cancelParent := retry.WithGracePeriod(shutdown, shutdownTimeout)
	ctx, cancel := context.WithTimeout(parent, c.Timeout)
	return ctx, func() { cancel(); cancelParent() }
}

// IsSerial reports whether the channel sends one message at a time, in queue order.
func (c *Channel) IsSerial() bool { return c.Ordered || c.Rate.Limited() }

var noRecipient = []string{""}

// DefaultRecipients returns one recipient per delivery, for a rule that specifies none. The caller must not modify the result.
func (c *Channel) DefaultRecipients() []string {
	if c.Type.RecipientMode != channels.Addressed {
		return noRecipient
	}
	return c.Notifier.Recipients
}

// SplitRecipients returns the [channels.Message.To] of a record whose To is to.
func (c *Channel) SplitRecipients(to string) []string {
	switch {
	case to == "":
		return nil
	case c.Type.RecipientMode == channels.Addressed:
		return []string{to}
	}
	return message.SplitAddresses(to)
}
