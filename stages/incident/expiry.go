package incident

import (
	"time"

	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
)

// findExpiry returns when an alert with these times resolves by resolve_delay or resolve_timeout, or the zero time.
// The timeout counts from the end of any downtime, during which the sender could not repeat the alert.
func (inc *incident) findExpiry(seenAt, recoveredAt time.Time) (expiry time.Time) {
	settings := inc.rule.Incident
	if !recoveredAt.IsZero() {
		expiry = recoveredAt.Add(settings.ResolveDelay)
	}
	if !seenAt.IsZero() && settings.ResolveTimeout > 0 {
		expiry = earliest(expiry, latest(seenAt, inc.AvailableSince).Add(settings.ResolveTimeout))
	}
	return expiry
}

func (inc *incident) findPageExpiry(info incidents.PageInfo) time.Time {
	toTime := func(millis int64) (t time.Time) {
		if millis != 0 {
			t = time.UnixMilli(millis)
		}
		return t
	}
	return inc.findExpiry(toTime(info.MinSeenAt), toTime(info.MinRecoveredAt))
}

// findNextExpiry returns when an alert or the whole incident resolves, or the zero time.
func (inc *incident) findNextExpiry() (next time.Time) {
	if inc.Incident.FiringCount == 0 {
		return inc.Clock
	}
	for _, info := range inc.Pages {
		next = earliest(next, inc.findPageExpiry(info))
	}
	return next
}

// expireAlerts resolves the alerts whose time has come, and the incident if none fires.
func (inc *incident) expireAlerts() {
	for index := range inc.Pages {
		inc.expirePage(index)
	}
	if inc.Incident.FiringCount == 0 {
		inc.resolve(cause{}, "Resolved, because no alert fires")
	}
}

// expirePage reads the page only if one of its alerts is due.
func (inc *incident) expirePage(index int) {
	if index >= len(inc.Pages) || !inc.isDue(inc.findPageExpiry(inc.Pages[index])) {
		return
	}
	for _, member := range inc.loadPage(index).Members {
		switch {
		case member.Alert.Status == message.Resolved || !inc.isDue(inc.findExpiry(member.SeenAt, member.RecoveredAt)):
		case member.RecoveredAt.IsZero():
			inc.resolveAlert(member, inc.Clock, "was not repeated within resolve_timeout")
		default:
			inc.resolveAlert(member, member.RecoveredAt, "resolved")
		}
	}
}
