package render

import (
	"cmp"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/delivery/recipient"
	"github.com/tidings/tidings/internal/message"
)

// resolveQuietHours returns the recipient's quiet hours on the route's channel, or nil. It stores
// their zone in record, for the stages that check them again, on this channel or on its fallback.
func (r *renderer) resolveQuietHours(route *recipient.Route, to *recipient.Recipient, record *message.LogRecord) *snapshot.QuietHours {
	if !route.Rule.HasQuietHours || route.Target.Override != nil {
		return nil
	}
	quietHours, zone := route.Entry.QuietHours, to.Contact.Zone()
	if quietHours != nil && quietHours.ZoneTemplate != nil {
		scope, _ := r.newScope(route, to)
		rendered, err := quietHours.RenderZone(r.fields.WithScope(scope))
		if err != nil {
			record.Note = joinNotes(record.Note, err.Error())
		}
		zone = cmp.Or(rendered, zone)
	}
	if zone != nil {
		record.QuietZone = zone.String()
	}
	return quietHours.WithDefaultZone(cmp.Or(zone, route.Channel.Zone))
}

// isRecoveryWithheld reports whether target is the recovery of an alarm that was cancelled before the recipient received it.
func (r *renderer) isRecoveryWithheld(target *message.Target, quietHours *snapshot.QuietHours) bool {
	if target.UnsentAlarm == nil {
		return false
	}
	dueAt := target.UnsentAlarm.DueAt
	if quietHours != nil {
		dueAt = quietHours.End(dueAt)
	}
	return dueAt.Sub(r.Now) > cancellationMargin
}
