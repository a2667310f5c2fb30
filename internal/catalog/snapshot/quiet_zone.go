package snapshot

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

// HasUniformQuietHours reports whether rule.QuietHours, as they are, apply to every channel and recipient of the rule.
// Match applies such quiet hours, and render all others.
func (s *Snapshot) HasUniformQuietHours(rule *Rule) bool {
	q := rule.QuietHours
	if q == nil || !q.hasFixedZone && (q.ZoneTemplate != nil || rule.UsesContacts) {
		return false
	}
	return !slices.ContainsFunc(rule.Channels, func(entry RuleChannel) bool {
		channel := s.ChannelNamed(entry.Name)
		return entry.QuietHours != q || !q.hasFixedZone && channel != nil && channel.Zone != nil
	})
}

// FindQuietHours returns the quiet hours that stop a waiting delivery, in its recipient's zone, or nil.
// A fallback has those that the rule sets for its channel, or else those of the record that it replaces.
func (s *Snapshot) FindQuietHours(d *message.Delivery) *QuietHours {
	rule := s.Rule(d.Record.RuleID)
	if rule == nil {
		return nil
	}
	var zone *time.Location
	if d.Record.QuietZone != "" {
		zone, _ = contact.LoadZone(d.Record.QuietZone) // render has loaded it
	}
	for _, record := range []*message.LogRecord{&d.Record, d.Replaces} {
		if record == nil {
			continue
		}
		if channel := s.Channel(record.ChannelID); channel != nil {
			zone = cmp.Or(zone, channel.Zone)
			if entry := rule.FindChannel(channel.Name); entry != nil && entry.QuietHours != nil {
				return entry.QuietHours.WithDefaultZone(zone)
			}
		}
	}
	return rule.QuietHours.WithDefaultZone(zone)
}

// HasFixedZone reports whether q is in the same zone for every recipient.
func (q *QuietHours) HasFixedZone() bool { return q.hasFixedZone }

// WithDefaultZone returns q in zone. It returns q itself if q is nil or has a fixed zone, or if zone is nil.
func (q *QuietHours) WithDefaultZone(zone *time.Location) *QuietHours {
	if q == nil || q.hasFixedZone || zone == nil {
		return q
	}
	local := *q
	local.Zone = zone
	return &local
}

// RenderZone returns the zone that q.ZoneTemplate gives, or nil if there is no template or it renders empty.
func (q *QuietHours) RenderZone(set *fields.Set) (zone *time.Location, err error) {
	if q.ZoneTemplate == nil {
		return nil, nil
	}
	name, err := q.ZoneTemplate.Render(set)
	if name = strings.TrimSpace(name); err == nil && name != "" {
		zone, err = contact.LoadZone(name)
	}
	if err != nil {
		return nil, fmt.Errorf("quiet_hours.timezone ignored: %w", err)
	}
	return zone, nil
}

// PostponeTarget postpones a target of an event at eventTime, if it is due during quiet hours, until they end.
// All the digest windows of digestKey that end in one period of quiet hours become one digest.
func (q *QuietHours) PostponeTarget(target *message.Target, eventTime time.Time, digestKey string) {
	due := cmp.Or(target.ScheduledUntil, eventTime)
	end := q.End(due)
	if end.After(due) {
		target.ScheduledUntil, target.ScheduleReason = end, "held by quiet hours until "+end.Format(time.RFC3339)
	}
	if target.Digest != "" && q.End(end.Add(-time.Nanosecond)).Equal(end) { // also a window that ends with the period
		target.Digest = message.Hash(digestKey, strconv.FormatInt(end.UnixNano(), 10))
	}
}
