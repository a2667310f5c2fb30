// Package audit defines the entries of the audit log, which records every catalog change and operator action.
package audit

import (
	"context"
	"crypto/rand"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/report"
)

// Action is what an actor did.
type Action string

// The changes of an object.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete" // also of log records
	Revert Action = "revert"
)

// The operator actions.
const (
	Resend Action = "resend"
	Ignore Action = "ignore"
	Replay Action = "replay"
	Send   Action = "send" // an event, through the admin API
	Test   Action = "test"
	Import Action = "import" // of more contacts than get their own entries
	Erase  Action = "erase"
)

// The values of [Entry.Kind] other than the kinds of the catalog.
const (
	KindRecords   = "message_logs"
	KindEvents    = "events"
	KindBackups   = "backups"
	KindOptOuts   = "opt_outs"
	KindIncidents = "incidents" // the action is a [message.IncidentAction]
)

// Actions lists every value of [Entry.Action].
var Actions = []Action{
	Create, Update, Delete, Revert, Resend, Ignore, Replay, Send, Test, Import, Erase,
	Action(message.Acknowledge), Action(message.Unacknowledge), Action(message.SilenceIncident), Action(message.Resolve),
}

// Entry is one change or action. No field that the API returns contains a credential.
type Entry struct {
	ID        int64     `json:"id"`
	CreatedAt time.Time `json:"created_at"`
	Actor     string    `json:"actor"` // the name of an API key
	Action    Action    `json:"action"`
	Kind      string    `json:"kind"`
	Name      string    `json:"name"`           // of the object, or the ID of a record or event; empty for a bulk action
	Team      string    `json:"team,omitempty"` // whose keys may read the entry
	ObjectID  int64     `json:"object_id,omitzero"`

	Before  map[string]any       `json:"before,omitempty"` // absent if the change created the object
	After   map[string]any       `json:"after,omitempty"`  // absent if the change deleted the object
	Changes []report.FieldChange `json:"changes,omitempty"`
	Details map[string]any       `json:"details,omitempty"` // the parameters and result of an action

	RevertOf     int64 `json:"revert_of,omitzero"`
	IsRevertible bool  `json:"revertible"`

	// UID identifies the entry before it has an ID. Saving an entry again replaces it.
	UID string `json:"-"`
	// RevertDoc is the object before the change, as a catalog.Record.Doc. It is the only encrypted data in the audit log.
	RevertDoc []byte `json:"-"`
}

// NewEntry returns an entry for what the principal of ctx does now to something that belongs to team.
func NewEntry(ctx context.Context, action Action, kind, name, team string) *Entry {
	return &Entry{
		UID: rand.Text(), CreatedAt: time.Now().UTC().Truncate(time.Millisecond),
		Actor: access.FromContext(ctx).Name, Action: action, Kind: kind, Name: name, Team: team,
	}
}

// Marshal returns the JSON of e.
func (e *Entry) Marshal() []byte {
	data, _ := json.Marshal(e, jsontext.AllowInvalidUTF8(true)) // cannot fail: the maps contain only JSON types
	return data
}

// ToJournalEntry returns e as an item of the journal, from which the record stage saves it.
func (e *Entry) ToJournalEntry() *message.JournalEntry {
	return &message.JournalEntry{Audit: &message.AuditEntry{UID: e.UID, JSON: e.Marshal()}}
}

// Filter selects entries. A zero field matches every entry.
type Filter struct {
	Actor, Action, Kind, Name, Team string
	Since, Until                    time.Time // inclusive
}
