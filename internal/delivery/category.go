package delivery

import (
	"cmp"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
)

// ResolveCategory returns the category of a record that a fallback or a resend puts on channel.
// A message that went to a group has none, but gets that of its rule when it reaches one person.
func ResolveCategory(snap *snapshot.Snapshot, record *message.LogRecord, channel *snapshot.Channel) string {
	if channel.Type.RecipientMode != channels.Addressed || record.To == "" {
		return ""
	}
	if rule := snap.Rule(record.RuleID); rule != nil {
		return cmp.Or(record.Category, rule.Category)
	}
	return record.Category
}
