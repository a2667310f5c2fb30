package incident

import (
	"slices"
	"time"

	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
)

// A page takes no further alert at either limit.
const (
	maxPageAlerts = 32
	maxPageBytes  = 128 << 10
)

func (inc *incident) loadPage(index int) *incidents.Page {
	return load[incidents.Page](inc.tx, incidents.FormatPageKey(inc.Incident.ID, index))
}

// loadMembers returns all the incident's alerts. It is the only operation whose cost grows with the incident.
func (inc *incident) loadMembers() []*incidents.Member {
	inc.tx.prefetch(inc.ListPageKeys()...)
	members := make([]*incidents.Member, 0, inc.StoredCount)
	for index, info := range inc.Pages {
		if info.Count > 0 {
			members = append(members, inc.loadPage(index).Members...)
		}
	}
	return members
}

// findMember returns the alert that an index entry of this incident locates, or nil if it has left.
func (inc *incident) findMember(indexKey string, pageIndex int) *incidents.Member {
	if pageIndex >= len(inc.Pages) || inc.Pages[pageIndex].Count == 0 {
		return nil
	}
	for _, member := range inc.loadPage(pageIndex).Members {
		if member.IndexKey == indexKey {
			return member
		}
	}
	return nil
}

// findFreePage returns the index of the first page with room, which may follow the last page.
func (inc *incident) findFreePage() int {
	for index, info := range inc.Pages {
		if info.Count < maxPageAlerts && info.Bytes < maxPageBytes {
			return index
		}
	}
	return len(inc.Pages)
}

func (inc *incident) addMember(member *incidents.Member) {
	index := inc.findFreePage()
	if index == len(inc.Pages) {
		inc.Pages = append(inc.Pages, incidents.PageInfo{})
	}
	if inc.Pages[index].Count == 0 {
		inc.tx.create(incidents.FormatPageKey(inc.Incident.ID, index), new(incidents.Page))
	}
	page := inc.loadPage(index)
	member.PageIndex, page.Members = index, append(page.Members, member)
	inc.updatePage(index)
}

func (inc *incident) removeMembers(isRemoved func(*incidents.Member) bool) {
	for index, info := range inc.Pages {
		if info.Count == 0 {
			continue
		}
		page := inc.loadPage(index)
		page.Members = slices.DeleteFunc(page.Members, func(member *incidents.Member) bool {
			if !isRemoved(member) {
				return false
			}
			inc.forgottenKeys = append(inc.forgottenKeys, member.IndexKey)
			return true
		})
		if len(page.Members) < info.Count {
			inc.updatePage(index)
		}
	}
}

// updatePage must follow any change to an alert of the page.
func (inc *incident) updatePage(index int) {
	var info incidents.PageInfo
	for _, member := range inc.loadPage(index).Members {
		info.Count++
		info.Bytes += len(member.Alert.Fields)
		if member.Alert.Status == message.Firing {
			info.MinSeenAt, info.MinRecoveredAt = minMillis(info.MinSeenAt, member.SeenAt), minMillis(info.MinRecoveredAt, member.RecoveredAt)
		}
	}
	countDelta, bytesDelta := info.Count-inc.Pages[index].Count, info.Bytes-inc.Pages[index].Bytes
	inc.StoredCount, inc.StoredBytes = inc.StoredCount+countDelta, inc.StoredBytes+bytesDelta
	inc.tx.totals.AlertCount, inc.tx.totals.AlertBytes = inc.tx.totals.AlertCount+countDelta, inc.tx.totals.AlertBytes+bytesDelta
	inc.Pages[index] = info
	inc.tx.markChanged(incidents.FormatPageKey(inc.Incident.ID, index))
}

// minMillis returns the earlier of millis and t, either of which may be unset. It rounds up, as timers do.
func minMillis(millis int64, t time.Time) int64 {
	if t.IsZero() {
		return millis
	}
	if other := t.Add(time.Millisecond - 1).UnixMilli(); millis == 0 || other < millis {
		return other
	}
	return millis
}

// savePages deletes the pages that have become empty.
func (inc *incident) savePages() {
	for index, info := range inc.Pages {
		if key := incidents.FormatPageKey(inc.Incident.ID, index); info.Count == 0 && inc.tx.changed[key] {
			inc.tx.deleteKey(key)
		}
	}
	for len(inc.Pages) > 0 && inc.Pages[len(inc.Pages)-1].Count == 0 {
		inc.Pages = inc.Pages[:len(inc.Pages)-1]
	}
}
