package file

import (
	"errors"
	"maps"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// GetCommand returns the step's command on incidents, or "". The actor is empty if the step has only true.
func (s *Step) GetCommand() (action message.IncidentAction, actor string) {
	for action, value := range s.listCommands() {
		if value == "true" {
			value = ""
		}
		return action, string(value)
	}
	return "", ""
}

func (s *Step) listCommands() map[message.IncidentAction]Text {
	commands := map[message.IncidentAction]Text{message.Acknowledge: s.Acknowledge, message.Unacknowledge: s.Unacknowledge, message.Resolve: s.Resolve}
	maps.DeleteFunc(commands, func(_ message.IncidentAction, value Text) bool { return value == "" || value == "false" })
	return commands
}

func (s *Step) validateCommand() error {
	switch action, _ := s.GetCommand(); {
	case len(s.listCommands()) > 1:
		return errors.New("must have only one of acknowledge, unacknowledge and resolve")
	case action != "" && (s.Source != "" || s.Ping != ""):
		return fielderror.Wrap(string(action), errors.New("cannot be combined with source or ping"))
	case action == "" && s.Incident != "":
		return fielderror.Wrap("incident", errors.New("requires acknowledge, unacknowledge or resolve"))
	}
	return nil
}
