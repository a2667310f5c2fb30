package catalog

import (
	"strings"
	"time"

	"github.com/tidings/tidings/internal/platform/units"
)

// EscalationPolicy is a sequence of notifications that runs until an incident is acknowledged or resolved.
type EscalationPolicy struct {
	Header
	Steps  []EscalationStep `json:"steps"`
	Repeat int              `json:"repeat,omitempty"` // additional runs of the steps
}

// EscalationStep notifies channels, After the previous step or, for the first step, the start of the escalation.
type EscalationStep struct {
	After    units.Duration `json:"after"`
	Channels []RuleChannel  `json:"channels"`
}

// Schedule defines who is on call. A later rotation takes precedence over an earlier one, and an override over all.
// Its times are wall-clock times in Timezone, such as "2027-01-04 09:00", unless they have a UTC offset.
type Schedule struct {
	Header
	Timezone  string     `json:"timezone,omitempty"`
	Rotations []Rotation `json:"rotations"`
	Overrides []Override `json:"overrides,omitempty"`
}

// Rotation assigns consecutive shifts to its contacts in round-robin order, from Start.
type Rotation struct {
	Contacts []string       `json:"contacts"`
	Start    string         `json:"start"`
	Shift    units.Duration `json:"shift"`
	Hours    *Hours         `json:"hours,omitempty"`
}

// Hours restricts a rotation to a daily time window. Days are the days on which the window starts.
type Hours struct {
	From string   `json:"from,omitempty"`
	To   string   `json:"to,omitempty"`
	Days []string `json:"days,omitempty"`
}

// Override puts a contact on call for a period, in place of the rotations and of earlier overrides.
type Override struct {
	Contact string `json:"contact"`
	From    string `json:"from"`
	Until   string `json:"until"`
	// AdHoc marks an override that is not managed by a catalog file, so that applying the file keeps it.
	AdHoc bool `json:"ad_hoc,omitempty"`
}

// Heartbeat expects pings from a job. Exactly one of Period and Cron is set.
type Heartbeat struct {
	Header
	SourceName string          `json:"source_name"`
	Period     units.Duration  `json:"period,omitempty"`
	Cron       string          `json:"cron,omitempty"`
	Timezone   string          `json:"timezone,omitempty"`
	Grace      *units.Duration `json:"grace,omitempty"`
	Fields     map[string]any  `json:"fields,omitempty"` // added to its events; numbers are json.Number
	Enabled    bool            `json:"enabled"`
	// AlertName makes each post of a firing alert with this label alertname to the source's Alertmanager API a ping.
	AlertName string `json:"alert_name,omitempty"`
}

// HasEnded reports whether the override ended before t. It allows a day for any UTC offset, so it needs no time zone.
func (o Override) HasEnded(t time.Time) bool {
	until, isValid := units.ParseTime(strings.TrimSpace(o.Until), time.UTC)
	return isValid && until.Add(units.Day).Before(t)
}

// ListContacts returns the contacts that the schedule needs from now on, which excludes those of past overrides.
func (s *Schedule) ListContacts(now time.Time) []Reference {
	var refs referenceList
	for i, rotation := range s.Rotations {
		for j := range rotation.Contacts {
			refs.add(Contacts, &rotation.Contacts[j], "rotations[%d].contacts[%d]", i, j)
		}
	}
	for i := range s.Overrides {
		if !s.Overrides[i].HasEnded(now) {
			refs.add(Contacts, &s.Overrides[i].Contact, "overrides[%d].contact", i)
		}
	}
	return refs
}

// Kind returns EscalationPolicies.
func (*EscalationPolicy) Kind() Kind { return EscalationPolicies }

// Kind returns Schedules.
func (*Schedule) Kind() Kind { return Schedules }

// Kind returns Heartbeats.
func (*Heartbeat) Kind() Kind { return Heartbeats }
