package match

import (
	"cmp"
	"time"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/units"
)

const idempotencyPrefix = "i"

func (d decision) getIdempotencyWindow() time.Duration {
	return cmp.Or(d.event.IdempotencyWindow, units.Day)
}

func planIdempotency(p *plan) {
	if p.event.IdempotencyKey != "" && p.event.ReplayOf == "" {
		p.idempotencyKey = p.requireKey(idempotencyPrefix + message.Hash(p.snap.ResolveKeyScope(p.event), p.event.IdempotencyKey))
	}
}

// checkIdempotency replaces all other log records of a repeated request with one.
func checkIdempotency(d decision) bool {
	if d.idempotencyKey == "" {
		return true
	}
	original := d.histories[d.idempotencyKey].findDuplicate(d.position, "", anyChannel, d.getIdempotencyWindow(), true)
	if original == nil {
		return true
	}
	reason := message.FormatDuplicateReason(original.Position.EventID, ", which had the same idempotency key")
	d.output.Decisions = []message.LogRecord{d.event.NewRecord(0, 0, "", message.Duplicate, reason)}
	d.output.Result = newDuplicateResult(original)
	return false
}

// applyIdempotency stores the key. An event with no target is never applied, so its key stays unused.
func applyIdempotency(d decision, _ *rulePlan, _ *message.Target) {
	d.storeIdempotencyKey()
	d.output.IdempotencyKey = d.idempotencyKey
}

func (d decision) storeIdempotencyKey() {
	if d.idempotencyKey != "" {
		d.histories[d.idempotencyKey].add(acceptedEvent{Position: d.position}, d.getIdempotencyWindow(), 1)
	}
}
