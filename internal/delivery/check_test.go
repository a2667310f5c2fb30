package delivery_test

import (
	"testing"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/delivery"
)

func TestCheckDeliverableAppliesSilenceConditionsExceptToSummary(t *testing.T) {
	machine := newMachine(t, &catalog.Silence{ID: 1, Name: "minor", Conditions: []catalog.Condition{{Field: "severity", Op: "ne", Value: "critical"}}})
	d := newDelivery(machine, "ops", "")
	if change, _ := delivery.CheckDeliverable(machine.Snapshot, d, now); change.Trigger != delivery.Silence {
		t.Errorf("event without severity: got %+v, expected trigger Silence", change)
	}
	d.IsSummary = true
	if change, deliverable := delivery.CheckDeliverable(machine.Snapshot, d, now); !deliverable {
		t.Errorf("summary: got %+v, expected it to be deliverable", change)
	}
}

func TestCheckDeliverableExpiresDeliveryAfterMaxAge(t *testing.T) {
	machine := newMachine(t)
	change, _ := delivery.CheckDeliverable(machine.Snapshot, newDelivery(machine, "ops", ""), now.Add(25*time.Hour))
	if change.Trigger != delivery.Expire {
		t.Errorf("got %+v, expected trigger Expire", change)
	}
}
