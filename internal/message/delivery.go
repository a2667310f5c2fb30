package message

import "time"

//msgp:ignore Location DeliveredState

// Delivery is a rendered log record on its way to one channel.
type Delivery struct {
	// Event is included for webhooks, which send its fields, and for silences, which test them.
	Event       Event     `msg:"e"`
	Record      LogRecord `msg:"r"`
	ChannelType string    `msg:"y"`
	ReadyAt     time.Time `msg:"s"` // when max_age starts: at its event, its resend, or the end of its schedule

	DedupeKey  string             `msg:"k,omitempty"` // see Target.DedupeKey
	Releases   []DedupeKeyRelease `msg:"l,omitempty"` // sent to match if the delivery fails
	IsFallback bool               `msg:"f,omitempty"` // it replaces a failed delivery, so it has no fallback itself
	IsSummary  bool               `msg:"u,omitempty"` // it summarizes a digest
	Digest     string             `msg:"g,omitempty"` // while it is scheduled: see Target.Digest

	Priority Priority `msg:"p,omitempty"`
	// TracksState says that it must not be sent after a later event with the same DedupeKey, or of the same incident, was.
	TracksState bool `msg:"t,omitempty"`
	// ObeysQuietHours says that its rule's quiet hours also stop it while it is queued.
	ObeysQuietHours bool `msg:"q,omitempty"`
	// Replaces is set on a fallback: the failed record, without its Content, which is updated once this is delivered.
	Replaces *LogRecord `msg:"x,omitempty"`
	// ReachedOnFallback are the recipients on its channel's fallback to whom its rule sends the message there anyway.
	ReachedOnFallback []string `msg:"rf,omitempty"`
	// Members are the deliveries in a summary, if they track state. Once one is superseded, the others get a new summary.
	Members []*Delivery `msg:"m,omitempty"`

	// Contacts are those that the record addresses or mentions, for a fallback to a channel of another type.
	Contacts []ContactAddresses `msg:"c,omitempty"`
	// DigestScope is the scope of its digest's template, if that is not the default.
	DigestScope *StoredScope `msg:"v,omitempty"`

	// Location is where the delivery was read from. It is not stored.
	Location Location `msg:"-"`
	// Body is the shared body of a packed Record.Content, and has the payload of Event. It is loaded with the progress.
	Body *SharedBody `msg:"-"`
	// HasProgress says that KV holds, or must be given, a Progress, which expires only after a final one is written.
	HasProgress bool `msg:"-"`
	// IsCancelled says that KV holds a cancellation, which expires with the final Progress.
	IsCancelled bool `msg:"-"`
	// IsSuperseded says that a later state of its dedupe key has been delivered; see TracksState.
	IsSuperseded bool `msg:"-"`
	// IsAcknowledged says that it is an escalation step, whose incident has been acknowledged since.
	IsAcknowledged bool `msg:"-"`
	// IsOptedOut says that its recipient has opted out of Record.Category.
	IsOptedOut bool `msg:"-"`
	// CancelReason is set if KV holds a DelayCancellation for its DelayID, or if its contact can no longer be reached.
	CancelReason string `msg:"-"`
}

// ContactAddresses are the addresses of a contact, by kind.
type ContactAddresses struct {
	Name      string            `msg:"n"`
	Addresses map[string]string `msg:"a,omitempty"`
}

// StoredScope is the time zone, locale and variables of a template that a later stage renders.
type StoredScope struct {
	Zone      string `msg:"z,omitempty"`
	Locale    string `msg:"l,omitempty"`
	Variables string `msg:"v,omitempty"` // a JSON object
}

// Location says which stored message carries a delivery, as seen by the code that changes its status.
type Location uint8

// The locations of a delivery.
const (
	Unstored        Location = iota // the caller has just created it
	InFastPath                      // the caller holds its frame
	InQueue                         // the caller holds its queue message
	InScheduleTimer                 // the caller is handling the timer of its delay, digest or quiet hours
	InRetryTimer                    // the caller is handling the timer of its retry or redrive
	Elsewhere                       // it stays in its queue or timer, so a new status must reach it through KV
)

// ListStates returns the deliveries whose states d tells its channel: the members of a summary, or else d.
func (d *Delivery) ListStates() []*Delivery {
	if len(d.Members) > 0 {
		return d.Members
	}
	return []*Delivery{d}
}

// Origin returns the delivery's event.
func (d *Delivery) Origin() *Event { return &d.Event }

// Progress is the part of a record that changes while it waits. KV holds it, because a queued message cannot be edited.
type Progress struct {
	Key           string    `msg:"-"` // LogRecord.Key
	StillStored   bool      `msg:"-"` // the delivery stays in its queue, so this must not expire yet
	IsCancelled   bool      `msg:"-"` // see Delivery.IsCancelled
	Status        Status    `msg:"u"`
	Reason        string    `msg:"w,omitempty"`
	RetryCount    int       `msg:"rt,omitempty"`
	Version       int       `msg:"p,omitempty"`
	NextAttemptAt time.Time `msg:"tn,omitempty"`
}

// Progress returns the delivery's current progress.
func (d *Delivery) Progress(stillStored bool) *Progress {
	r := &d.Record
	return &Progress{
		Key: r.Key(), StillStored: stillStored, IsCancelled: d.IsCancelled, Status: r.Status, Reason: r.Reason,
		RetryCount: r.RetryCount, Version: r.Version, NextAttemptAt: r.NextAttemptAt,
	}
}

// ApplyProgress brings a record, as it was stored, up to date.
func (r *LogRecord) ApplyProgress(p *Progress) {
	if latest := (LogRecord{Status: p.Status, NextAttemptAt: p.NextAttemptAt}); latest.IsActive() && p.Version <= r.Version {
		return // the delivery was stored again after this progress
	}
	r.Status, r.Reason, r.RetryCount, r.Version, r.NextAttemptAt = p.Status, p.Reason, p.RetryCount, p.Version, p.NextAttemptAt
}

// DeliveredState notes the latest event of a dedupe key that one channel and recipient received.
type DeliveredState struct {
	Key       string
	EventTime time.Time
	TTL       time.Duration
}
