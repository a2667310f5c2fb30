package send

import (
	"context"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/optout"
)

// loadOptOut updates d.IsOptedOut, and reports whether it could. It precedes each attempt, so it covers every route to the provider.
func (w *worker) loadOptOut(d *message.Delivery) (isLoaded bool) {
	if d.Record.Category == "" {
		return true
	}
	err := optout.MarkDeliveries(context.WithoutCancel(w.ctx), w.OptOuts, d)
	if err != nil {
		w.failureLogRate.Do(func() { w.Log.Warn("cannot read the opt-outs; messages with a category wait", "error", err) })
	}
	return err == nil
}

// formatUnsubscribeURL derives the link from the record, because a fallback or a resend may have changed its recipient.
func formatUnsubscribeURL(snap *snapshot.Snapshot, d *message.Delivery) string {
	if d.Record.Category == "" {
		return ""
	}
	return optout.GetSubscription(d).FormatURL(snap.Links)
}
