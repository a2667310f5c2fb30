package message

import (
	"strconv"
	"strings"
)

// ErasedName replaces the name of an erased contact in an incident.
const ErasedName = "(erased)"

// EraseContact removes a contact's name from the summary, and reports whether it had it.
func (i *Incident) EraseContact(name string) (found bool) {
	for _, actor := range []*string{&i.AcknowledgedBy, &i.ResolvedBy} {
		if *actor == name {
			*actor, found = ErasedName, true
		}
	}
	return EraseSilencer(&i.MuteReason, name) || found
}

// EraseContact removes a contact's name and comment from the entry, and reports whether it had them.
func (e *TimelineEntry) EraseContact(name string) (found bool) {
	switch {
	case e.Actor == name:
		e.Text, e.Actor, e.Comment = strings.TrimSuffix(e.Text, name)+ErasedName, ErasedName, ""
		return true
	case e.Kind == TimelineMuted:
		return EraseSilencer(&e.Text, name)
	case e.Kind == TimelineEscalated: // such as "notified sms (anna, wei), voice (wei)"
		original := e.Text
		for _, delimiters := range [][2]string{{"(", ")"}, {"(", ", "}, {", ", ")"}, {", ", ", "}} {
			e.Text = strings.ReplaceAll(e.Text, delimiters[0]+name+delimiters[1], delimiters[0]+ErasedName+delimiters[1])
		}
		return e.Text != original
	}
	return false
}

// EraseSilencer removes the name of the contact who silenced an incident from a mute reason, and reports whether it had it.
func EraseSilencer(reason *string, name string) (found bool) {
	const prefix = "silenced by "
	before, after, found := strings.Cut(*reason, prefix+strconv.Quote(name))
	if found {
		*reason = before + prefix + strconv.Quote(ErasedName) + after
	}
	return found
}
