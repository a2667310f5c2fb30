package match

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

// maxZoneDifference is the longest time between the ends of one calendar day in two time zones.
const maxZoneDifference = 26 * time.Hour

// capCounter is a cap with its key and limit rendered for one event.
type capCounter struct {
	renderedKey
	*snapshot.Cap
	index  int
	limit  int
	dayEnd time.Time // for a daily cap, a time shortly after the end of the day
}

func planCaps(p *plan, r *rulePlan) bool {
	if !r.bypass && p.event.ReplayOf == "" && len(r.channelIDs) > 0 {
		for i := range r.rule.Caps {
			planCap(p, r, i)
		}
	}
	return true
}

func planCap(p *plan, r *rulePlan, index int) {
	c := capCounter{Cap: &r.rule.Caps[index], index: index, limit: r.rule.Caps[index].Limit}
	var ok bool
	if c.text, ok = p.renderKey(r, c.formatName(), c.Key); !ok {
		return
	}
	if c.LimitTemplate != nil {
		text, err := renderLine(c.LimitTemplate, r.fields)
		if err != nil {
			r.addNote(fmt.Sprintf("%s skipped: limit: %v", c.formatName(), err))
			return
		}
		limit, err := strconv.ParseFloat(text, 64)
		if err != nil || !(limit >= 0) {
			r.addNote(fmt.Sprintf("%s skipped: the limit %.40q is not a non-negative number", c.formatName(), text))
			return
		}
		c.limit = int(min(limit, math.MaxInt32))
	}
	var day string
	if c.Per == 0 {
		local := p.event.Time.In(cmp.Or(r.contactRef.contact.Zone(), p.snap.Env.Zone))
		day = local.Format(time.DateOnly)
		c.dayEnd = time.Date(local.Year(), local.Month(), local.Day()+1, 1, 0, 0, 0, local.Location()) // daylight saving time can skip 00:00
		if r.rule.Contact != nil {
			c.dayEnd = c.dayEnd.Add(maxZoneDifference) // contacts in other zones may share the counter
		}
	} else {
		c.limit = min(c.limit, snapshot.MaxSlidingLimit)
	}
	c.key = p.requireKey("c" + message.Hash(c.Counter, day, c.text))
	r.caps = append(r.caps, c)
}

func checkCaps(d decision, r *rulePlan) bool {
	if d.isExemptFromCaps(r) {
		return true
	}
	for _, c := range r.caps {
		if d.histories[c.key].countEvents(d.position, c.Per, d.includeLaterEvents) >= c.limit {
			return d.suppressRule(r, message.Capped, c.formatReason(), message.IngestResult{Outcome: message.Suppressed, Reason: message.ReasonCap})
		}
	}
	return true
}

func applyCaps(d decision, r *rulePlan, _ *message.Target) {
	if d.isExemptFromCaps(r) {
		return
	}
	for _, c := range r.caps {
		history := d.histories[c.key]
		accepted := acceptedEvent{Position: d.position, PriorCount: history.countEvents(d.position, c.Per, true)}
		if c.Per > 0 {
			history.add(accepted, c.Per, accepted.PriorCount+1)
		} else { // a daily cap needs only the total, until the day ends
			history.add(accepted, 0, 0)
			history.TTL = c.dayEnd.Sub(d.event.Time) + gracePeriod
		}
	}
}

func (c *capCounter) formatName() string {
	if c.Name != "" {
		return "cap " + strconv.Quote(c.Name)
	}
	return "caps[" + strconv.Itoa(c.index) + "]"
}

func (c *capCounter) formatReason() string {
	per := "day"
	if c.Per > 0 {
		per = units.Duration(c.Per).String()
	}
	return fmt.Sprintf("%s reached: %d per %s%s", c.formatName(), c.limit, per, c.formatSuffix())
}
