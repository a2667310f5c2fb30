package incident

import (
	"testing"
	"time"

	"github.com/tidings/tidings/internal/message"
)

func TestSilenceCommandMutesNotificationsAndStepsForAnHour(t *testing.T) {
	f := newFixture(t, buildCatalog(t, "", grouped+escalated))
	f.fire("a")
	f.advance(time.Minute)
	f.assertNotified("30s ops opened +a", "30s primary escalated +a")

	f.command(message.SilenceIncident)
	f.fire("b")
	f.advance(time.Hour - time.Second)
	f.assertNotified("5m30s ops silenced +a +b")

	f.advance(time.Second)
	f.assertNotified("1h1m0s ops changed +a +b", "1h1m0s secondary escalated +a +b")
	if reason := f.listOpen()[0].Incident.MuteReason; reason != "" {
		t.Errorf("the incident is still %s", reason)
	}
}
