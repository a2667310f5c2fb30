// Package incidents holds the state of open incidents in KV, and lets any process read it and send commands.
// Only the incident stage changes it.
//
// The state is split into records, so that a change to one alert rewrites the same amount in an incident of any size.
// The bucket is also a timer store, so state, timers and output are committed together.
package incidents

import (
	"time"

	"github.com/tidings/tidings/internal/message"
)

//go:generate go tool msgp -file=state.go -o=state_gen.go -io=false -tests=false

// State is the record of one incident, without its alerts.
type State struct {
	Incident message.Incident        `msg:"i"`
	Timeline []message.TimelineEntry `msg:"t"` // the latest entries
	GroupKey string                  `msg:"g"` // its key in the index
	Ref      string                  `msg:"f,omitempty"`
	Contact  string                  `msg:"k,omitempty"` // the rule's contact for its first alert
	Pages    []PageInfo              `msg:"p,omitempty"`
	// StoredCount and StoredBytes are the number and the size of the alerts in its pages.
	StoredCount int `msg:"n,omitempty"`
	StoredBytes int `msg:"b,omitempty"`

	// Clock is the time of the latest input. It never goes back.
	Clock time.Time `msg:"c"`
	// WakeAt is the due time of its timer.
	WakeAt time.Time `msg:"w,omitempty"`
	// StartedAt is when group_wait ended. The ticks of group_interval count from it.
	StartedAt time.Time `msg:"s,omitempty"`
	// FlushAt is when the channels are told of changed alerts. It is zero if none changed.
	FlushAt time.Time `msg:"l,omitempty"`
	// RecheckAt is set while something is muted, to when that may have ended.
	RecheckAt time.Time `msg:"m,omitempty"`
	// LastEventAt is the time of the latest notification's event. Each has a later time, by which it supersedes the others.
	LastEventAt time.Time `msg:"v,omitempty"`

	Channels   []ChannelState `msg:"h,omitempty"`
	Audiences  []Audience     `msg:"u,omitempty"`
	Escalation Escalation     `msg:"e"`
	// SilencedBy gave the latest silence command, which lasts until SilencedUntil.
	SilencedBy    string    `msg:"sb,omitempty"`
	SilencedUntil time.Time `msg:"su,omitempty"`
	// CommandIDs are those of the latest commands, so that a redelivered one has no effect.
	CommandIDs      []string `msg:"o,omitempty"`
	WasAcknowledged bool     `msg:"a,omitempty"`

	// The catalog, as of the last evaluation.
	SettingsID    string `msg:"rv,omitempty"`
	InhibitionsID string `msg:"ri,omitempty"`
}

// PageInfo describes a [Page], so that it is read only when needed.
type PageInfo struct {
	Count int `msg:"n,omitempty"`
	Bytes int `msg:"b,omitempty"`
	// No alert of the page has an earlier SeenAt or RecoveredAt. They are Unix milliseconds, or 0 if it has no such alert.
	MinSeenAt      int64 `msg:"s,omitempty"`
	MinRecoveredAt int64 `msg:"r,omitempty"`
}

// ChannelState is what an incident remembers about one of its rule's channels.
type ChannelState struct {
	ChannelID int64 `msg:"c"`
	// NotifiedAt is the time of the last notification, from which repeat_interval counts.
	NotifiedAt time.Time `msg:"t,omitempty"`
	// MuteReason says why the channel gets no notifications. It is empty if it does.
	MuteReason string `msg:"m,omitempty"`
	// IsWithheld says that a notification waits for the end of the mute.
	IsWithheld bool `msg:"w,omitempty"`
}

// Audience is a channel, with its recipients, that was told that an incident fires. It is told when that resolves.
type Audience struct {
	Target message.Target `msg:"t"`
	// OnCall is a hash of the contacts that its schedules had on call.
	OnCall  string `msg:"o,omitempty"`
	EventID string `msg:"e"` // of the first notification
}

// Escalation is the progress of an incident through its policy.
type Escalation struct {
	// NextIndex counts the steps that ran or were skipped, across repeats.
	NextIndex int `msg:"n,omitempty"`
	// PreviousAt is when the previous step ran, or the escalation began. It is zero while there is no escalation.
	PreviousAt time.Time `msg:"t,omitempty"`
	// SkipsWait says that the previous step reached nobody.
	SkipsWait bool `msg:"s,omitempty"`
	// IsPaused says that a step is due but muted.
	IsPaused bool `msg:"p,omitempty"`
	// EventID is the notification of the previous step.
	EventID string `msg:"e,omitempty"`
}

// Page holds some of an incident's alerts.
type Page struct {
	Members []*Member `msg:"m"`
}

// Member is an alert that fires, or whose recovery is still to be notified.
type Member struct {
	Alert     message.Alert `msg:"a"`
	Instance  string        `msg:"i,omitempty"` // where it fires, such as a host
	IndexKey  string        `msg:"k"`
	PageIndex int           `msg:"p,omitempty"`
	// SeenAt is the time of its latest firing event. It is zero if its sender's refreshes do not reach the rules.
	SeenAt time.Time `msg:"s,omitempty"`
	// RecoveredAt is the time of a recovery that waits for resolve_delay.
	RecoveredAt time.Time `msg:"r,omitempty"`
	// NotifiedChannels were told that it fires, and MutedChannels have a notification withheld.
	NotifiedChannels []int64 `msg:"n,omitempty"`
	MutedChannels    []int64 `msg:"u,omitempty"`
	// Inhibits has the keys of the [Inhibitor] entries that count it.
	Inhibits []string `msg:"h,omitempty"`
	// Inhibition is the reason while it is inhibited. That lasts until InhibitedUntil, which is zero while an inhibitor fires.
	Inhibition     string    `msg:"b,omitempty"`
	InhibitedUntil time.Time `msg:"t,omitempty"`
}

// IndexEntries is a part of the index that finds the incident of an alert or of a group: the entries that one commit has changed.
type IndexEntries struct {
	Entries map[string]IndexEntry `msg:"e"`
}

// IndexEntry locates an alert or a group. It may name an incident that has ended.
type IndexEntry struct {
	IncidentID string `msg:"i,omitempty"`
	PageIndex  int    `msg:"p,omitempty"`
	// The latest event of the alert. An event that is not later is a redelivery or out of order.
	EventID   string `msg:"e,omitempty"`
	EventTime int64  `msg:"t,omitempty"` // Unix nanoseconds
	// ExpiresAt is 0 while the incident has the alert, and then Unix seconds.
	ExpiresAt int64 `msg:"x,omitempty"`
}

// InhibitorShard is a part of the counts of inhibiting alerts, by [snapshot.Inhibition.ComputeKey].
type InhibitorShard struct {
	Entries map[string]Inhibitor `msg:"e"`
}

// Inhibitor counts the firing alerts that meet the conditions of an inhibition and have the same equal fields.
type Inhibitor struct {
	Count int    `msg:"n"`
	Name  string `msg:"a"`           // of the first one
	Team  string `msg:"t,omitempty"` // of the first one's rule
	// IsUsed says that it has muted an alert, whose incident must be woken when Count reaches 0.
	IsUsed bool `msg:"u,omitempty"`
}

// Totals counts the open incidents and their alerts. Every commit compares and swaps it, so commits are serializable.
type Totals struct {
	FiringCount       int `msg:"f"`
	AcknowledgedCount int `msg:"k"`
	AlertCount        int `msg:"a"`
	AlertBytes        int `msg:"b"`
}

// Output is what a commit has to publish. It is stored as a timer that is due at once, so a crash cannot lose it.
type Output struct {
	Notifications []*message.MatchedEvent   `msg:"n,omitempty"`
	History       []*message.IncidentDetail `msg:"h,omitempty"`
	Inputs        []*message.IncidentInput  `msg:"i,omitempty"`
}
