package match

import (
	"cmp"
	"strconv"
	"time"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/message"
)

func planDigest(p *plan, r *rulePlan) bool {
	if r.bypass || r.rule.Digest == nil || len(r.channelIDs) == 0 {
		return true
	}
	if text, ok := p.renderKey(r, "digest", r.rule.Digest.Key); ok {
		r.digest = renderedKey{p.requireKey("g" + message.Hash(strconv.FormatInt(r.rule.ID, 10), text)), text}
	}
	return true
}

// applyDigest schedules target for the end of the open digest window, and opens a window if there is none.
func applyDigest(d decision, r *rulePlan, target *message.Target) {
	if r.digest.key == "" {
		return
	}
	history, window, start := d.histories[r.digest.key], r.rule.Digest.Window, d.position
	if first := history.findDuplicate(start, "", anyChannel, window, true); first != nil {
		start = first.Position
	} else {
		history.add(acceptedEvent{Position: start}, window, 1)
	}
	due := time.Unix(0, start.UnixNano).Add(window)
	target.Digest, target.ScheduledUntil = message.Hash(r.digest.key, start.EventID, window.String()), due
	target.ScheduleReason = "held for the digest" + r.digest.formatSuffix() + " until " + d.formatTime(due)
}

// applyQuietHours applies the quiet hours that all channels and recipients share. Render applies any others.
func applyQuietHours(d decision, r *rulePlan, target *message.Target) {
	switch {
	case r.bypass || !r.rule.HasQuietHours:
	case d.snap.HasUniformQuietHours(r.rule):
		r.rule.QuietHours.PostponeTarget(target, d.event.Time, r.digest.key)
	default:
		target.DigestKey = r.digest.key
	}
}

// computeSendTime returns when the last of the rule's channels sends a message that is due at dueAt.
// The zones of the recipients in a channel's "to" are unknown here, so the rule's contact stands for them.
func (p *plan) computeSendTime(r *rulePlan, dueAt time.Time) time.Time {
	sendAt := dueAt
	for _, id := range r.channelIDs {
		channel := p.snap.Channel(id)
		quietHours := r.rule.FindChannel(channel.Name).QuietHours
		if quietHours == nil {
			continue
		}
		zone, _ := quietHours.RenderZone(r.fields) // render notes the error
		if channel.Type.RecipientMode == channels.Addressed {
			zone = cmp.Or(zone, r.contactRef.contact.Zone())
		}
		if end := quietHours.WithDefaultZone(cmp.Or(zone, channel.Zone)).End(dueAt); end.After(sendAt) {
			sendAt = end
		}
	}
	return sendAt
}
