//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	escalationSource = "escalation"
	stepCount        = 6
	stepInterval     = time.Second
	// incidentsPerFault are opened just before each fault. Every second one is acknowledged while it escalates.
	incidentsPerFault = 20
	singleKillCount   = 3
)

// escalatingIncident is an incident that the check opened.
type escalatingIncident struct {
	id     string
	number int
	// acknowledgement is the state in the response that confirmed it, or nil if the incident is left to escalate.
	acknowledgement *api.Incident
}

// checkIncidents returns a check that injects faults during escalations, and then stops every Tidings process.
func checkIncidents(topology topology) func(*suite, context.Context) ([]string, error) {
	return func(s *suite, ctx context.Context) ([]string, error) {
		d, err := s.startDeployment(ctx, "incidents", topology)
		if err != nil {
			return nil, err
		}
		defer d.close()
		return runSteps(ctx, d.checkEscalations, d.checkDowntime)
	}
}

// formatStepChannel gives each step a channel of its own, so that a later step does not supersede one that awaits a retry.
func formatStepChannel(step int) string { return fmt.Sprint("step-", step) }

func (d *deployment) buildEscalationCatalog() object {
	channels, steps := []object{d.provider.newChannel(escalationSource, object{})}, []object{}
	for step := 1; step <= stepCount; step++ {
		channels = append(channels, d.provider.newChannel(formatStepChannel(step), object{}))
		steps = append(steps, object{"after": stepInterval.String(), "channels": []string{formatStepChannel(step)}})
	}
	rule := newRule(escalationSource, "alert", escalationSource)
	rule["incident"] = object{"alert_key": "{{.n}}", "escalation_policy": escalationSource}
	return object{
		"sources": []object{newSource(escalationSource, 0)}, "templates": []object{numberTemplate}, "channels": channels,
		"escalation_policies": []object{{"name": escalationSource, "steps": steps}}, "rules": []object{rule},
	}
}

// listEscalationFaults returns a SIGKILL and restart of each process, and of the NATS leaders that incidents depend on.
func (d *deployment) listEscalationFaults(ctx context.Context) (faults []func() error, description string) {
	nodes := d.nodes
	if d.cluster == nil {
		nodes = slices.Repeat(nodes, singleKillCount)
	}
	for _, n := range nodes {
		faults = append(faults, func() error {
			n.Kill()
			return n.Restart(ctx)
		})
	}
	description = fmt.Sprintf("%d SIGKILLs of Tidings", len(nodes))
	if d.cluster == nil {
		return faults, description
	}
	streams := []string{"", "KV_tidings_incidents", "TIDINGS_INCIDENTS"}
	for _, stream := range streams {
		faults = append(faults, func() error {
			leader, err := d.cluster.Leader(ctx, stream)
			if err != nil {
				return err
			}
			leader.Kill()
			retry.Sleep(ctx, stepCount*stepInterval)
			return leader.Restart(ctx)
		})
	}
	return faults, fmt.Sprintf("%s and %d of a NATS leader", description, len(streams))
}

// checkEscalations checks that every step runs once, and that none starts after an acknowledgement.
func (d *deployment) checkEscalations(ctx context.Context) (string, error) {
	if err := d.applyCatalog(ctx, d.buildEscalationCatalog()); err != nil {
		return "", err
	}
	var opened []*escalatingIncident
	faults, description := d.listEscalationFaults(ctx)
	for _, inject := range faults {
		wave, err := d.openIncidents(ctx, len(opened))
		if err != nil {
			return "", err
		}
		opened = append(opened, wave...)
		var running errgroup.Group
		for i := 0; i < len(wave); i += 2 {
			running.Go(func() error {
				retry.Sleep(ctx, stepCount*stepInterval*time.Duration(i)/incidentsPerFault)
				return d.acknowledgeIncident(ctx, wave[i])
			})
		}
		retry.Sleep(ctx, stepInterval)
		running.Go(inject)
		if err := running.Wait(); err != nil {
			return "", err
		}
	}

	var counts escalationCounts
	_ = waitUntil(ctx, func() error { // the result reports what is still lost
		if counts = d.countReceipts(opened); counts.lost > 0 {
			return errors.New("steps are missing")
		}
		return nil
	})
	if err := d.waitForDrain(ctx); err != nil {
		return "", err
	}
	counts = d.countReceipts(opened)
	result, err := formatResult(counts.lost == 0 && counts.afterAcknowledgement == 0,
		"With %s, %d incidents sent %d steps: %d were lost, %d started after one of %d acknowledgements, and %d arrived twice",
		description, len(opened), counts.received, counts.lost, counts.afterAcknowledgement, len(opened)/2, counts.duplicates)
	for _, inc := range opened {
		err = errors.Join(err, d.checkTimeline(ctx, inc))
	}
	return result, err
}

// openIncidents opens incidentsPerFault incidents, whose numbers start at firstNumber.
func (d *deployment) openIncidents(ctx context.Context, firstNumber int) ([]*escalatingIncident, error) {
	wave := make([]*escalatingIncident, incidentsPerFault)
	var requests errgroup.Group
	for i := range wave {
		inc := &escalatingIncident{number: firstNumber + i}
		wave[i] = inc
		requests.Go(func() error {
			name := fmt.Sprintf("alert-%04d", inc.number)
			var response ingestResponse
			return waitUntil(ctx, func() error {
				if !response.isAccepted() {
					response = postEvent(ctx, d.nodes[0], escalationSource, "alert", fmt.Sprintf(`{"n":%d,"name":%q}`, inc.number, name))
				}
				page, err := d.adminClient().ListIncidents(ctx, api.IncidentFilter{Search: name}, 1, 2)
				if err != nil || len(page.Data) != 1 {
					return errors.Join(err, fmt.Errorf("%s got status %d and has %d incidents, expected 1", name, response.status, len(page.Data)))
				}
				inc.id = page.Data[0].ID
				return nil
			})
		})
	}
	return wave, requests.Wait()
}

// acknowledgeIncident repeats the command until a response confirms it.
func (d *deployment) acknowledgeIncident(ctx context.Context, inc *escalatingIncident) error {
	client := d.adminClient()
	return waitUntil(ctx, func() error {
		state, err := client.UpdateIncident(ctx, inc.id, message.Acknowledge, "")
		if err != nil || state.Status != message.Acknowledged {
			return errors.Join(err, fmt.Errorf("incident %s is %q, expected acknowledged", inc.id, state.Status))
		}
		inc.acknowledgement = &state
		return nil
	})
}

// escalationCounts are counts of steps.
type escalationCounts struct{ received, lost, afterAcknowledgement, duplicates int }

// countReceipts does not count a step of an acknowledged incident as lost, because the acknowledgement cancels those that are queued.
func (d *deployment) countReceipts(opened []*escalatingIncident) (counts escalationCounts) {
	for _, inc := range opened {
		for step := 1; step <= stepCount; step++ {
			acceptedCount := d.provider.getReceipt(formatStepChannel(step), fmt.Sprint(inc.number)).acceptedCount
			if acceptedCount == 0 {
				if inc.acknowledgement == nil {
					counts.lost++
				}
				continue
			}
			counts.received++
			counts.duplicates += acceptedCount - 1
			if inc.acknowledgement != nil && step > inc.acknowledgement.EscalationStep {
				counts.afterAcknowledgement++
			}
		}
	}
	return counts
}

// checkTimeline checks that the history has each step that ran exactly once.
func (d *deployment) checkTimeline(ctx context.Context, inc *escalatingIncident) error {
	detail, err := d.adminClient().GetIncident(ctx, inc.id)
	if err != nil {
		return err
	}
	expectedCount := stepCount
	if inc.acknowledgement != nil {
		expectedCount = inc.acknowledgement.EscalationStep
	}
	steps := slices.DeleteFunc(detail.Timeline, func(entry api.TimelineEntry) bool { return entry.Kind != message.TimelineEscalated })
	if len(steps) != expectedCount {
		return fmt.Errorf("the timeline of incident %s has %d steps, expected %d", inc.id, len(steps), expectedCount)
	}
	return nil
}
