package alerts

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/catalog/snapshot"
)

// IsAlertSource reports whether source may post alerts.
func IsAlertSource(source *snapshot.Source) bool { return source.Preset == "alertmanager" }

// sourceRules summarizes the enabled rules of a source.
type sourceRules struct {
	hash            uint32 // changes when one of them is added, edited or removed
	hasIncidentRule bool
}

// rulesCache holds the summaries of one catalog revision, by source ID.
type rulesCache struct {
	snap     *snapshot.Snapshot
	bySource map[int64]sourceRules
}

func (c *rulesCache) get(snap *snapshot.Snapshot, sourceID int64) sourceRules {
	if c.snap != snap {
		c.snap, c.bySource = snap, map[int64]sourceRules{}
	}
	summary, isCached := c.bySource[sourceID]
	if !isCached {
		summary = summarizeRules(snap, sourceID)
		c.bySource[sourceID] = summary
	}
	return summary
}

func summarizeRules(snap *snapshot.Snapshot, sourceID int64) (summary sourceRules) {
	source := snap.SourceByID(sourceID)
	if source == nil {
		return summary
	}
	rules := slices.DeleteFunc(snap.Rules(), func(rule *snapshot.Rule) bool { return !rule.Enabled || rule.Source != source.Name })
	slices.SortFunc(rules, func(a, b *snapshot.Rule) int { return cmp.Compare(a.ID, b.ID) })
	hash := uint64(fnvOffset)
	for _, rule := range rules {
		hash = appendHash(hash, fmt.Sprint(rule.ID, rule.UpdatedAt.UnixMilli()))
		summary.hasIncidentRule = summary.hasIncidentRule || rule.Incident != nil
	}
	summary.hash = uint32(hash ^ hash>>32)
	return summary
}
