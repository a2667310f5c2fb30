package dryrun

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/catalog/file"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/stages/incident"
)

// runIncidents takes the inputs of the incident stage from out, applies them at machine.Now, and fires the timers that are due then.
// It passes each notification to render, which may add further inputs to out.
func runIncidents(ctx context.Context, machine incident.Machine, bucket *incidents.MemoryBucket, out *message.Outbox, render func(*message.MatchedEvent) error) error {
	machine.Bucket = bucket
	publish := func(output *message.Outbox) error {
		out.Incidents = append(out.Incidents, output.Incidents...)
		for _, notification := range output.Matched {
			if err := render(notification); err != nil {
				return err
			}
		}
		return nil
	}
	for {
		for len(out.Incidents) > 0 {
			var applied message.Outbox
			if err := machine.Apply(ctx, out.Incidents, &applied); err != nil {
				return err
			}
			out.Incidents = out.Incidents[len(out.Incidents)-applied.RemainingCount:]
			out.Journal, out.Releases = append(out.Journal, applied.Journal...), append(out.Releases, applied.Releases...)
		}
		due := bucket.TakeDueTimers(machine.Now)
		if len(due) == 0 {
			return nil
		}
		if err := machine.HandleTimers(ctx, due, publish); err != nil {
			return err
		}
	}
}

// SendCommand applies an operator's command to every open incident whose title contains titlePart.
// It returns an error if there is none.
func (s *Simulator) SendCommand(command incidents.Command, titlePart string) ([]message.LogRecord, error) {
	out := new(message.Outbox)
	for state, err := range (incidents.Reader{Bucket: &s.incidents}).ListOpen(context.Background()) {
		if err != nil {
			return nil, err
		}
		if command.IncidentID = state.Incident.ID; strings.Contains(state.Incident.Title, titlePart) {
			out.Incidents = append(out.Incidents, incidents.NewCommandInput(command, s.now))
		}
	}
	switch {
	case len(out.Incidents) > 0:
	case titlePart != "":
		return nil, fmt.Errorf("no open incident has a title that contains %q", titlePart)
	default:
		return nil, errors.New("no incident is open")
	}
	s.completeOutbox(out)
	return collectRecords(out), nil
}

// runCommandStep returns the log records of the step's command, or else unchanged.
func (s *Simulator) runCommandStep(step *file.Step, unchanged []message.LogRecord) ([]message.LogRecord, error) {
	action, actor := step.GetCommand()
	if action == "" {
		return unchanged, nil
	}
	records, err := s.SendCommand(incidents.Command{Action: action, Actor: actor}, string(step.Incident))
	return records, fielderror.Wrap(string(action), err)
}

// roundUpToTimer returns the time at which a timer that is due at t fires.
func roundUpToTimer(t time.Time) time.Time {
	return t.Add(time.Millisecond - 1).Truncate(time.Millisecond)
}
