package incidents

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/message"
)

// EraseContact removes the name of a contact who was on call or gave a command, and reports whether s had it.
func (s *State) EraseContact(name string) (found bool) {
	found = s.Incident.EraseContact(name)
	if s.SilencedBy == name {
		s.SilencedBy, found = message.ErasedName, true
	}
	for i := range s.Timeline {
		found = s.Timeline[i].EraseContact(name) || found
	}
	for i := range s.Channels {
		found = message.EraseSilencer(&s.Channels[i].MuteReason, name) || found
	}
	for i, audience := range s.Audiences {
		if names := strings.Split(audience.OnCall, ","); slices.Contains(names, name) {
			s.Audiences[i].OnCall, found = strings.Join(slices.DeleteFunc(names, func(other string) bool { return other == name }), ","), true
		}
	}
	return found
}

// EraseContact has the incident stage apply [State.EraseContact] to every incident in KV.
// It returns the new summary and the latest timeline entries of those that had the name.
func (c *Client) EraseContact(ctx context.Context, name string) (erased []*message.IncidentDetail, err error) {
	for state, err := range c.listStates(ctx) {
		if err != nil {
			return nil, err
		}
		if !state.EraseContact(name) {
			continue
		}
		command := Command{Action: message.EraseContact, IncidentID: state.Incident.ID, Actor: name}
		if err := c.applyInput(ctx, NewCommandInput(command, time.Now())); err != nil {
			return nil, err
		}
		current, err := c.readState(ctx, command.IncidentID)
		if err == nil {
			erased = append(erased, &message.IncidentDetail{Incident: current.Incident, Timeline: current.Timeline})
		} else if !errors.Is(err, ErrNotFound) {
			return nil, err
		}
	}
	return erased, nil
}
