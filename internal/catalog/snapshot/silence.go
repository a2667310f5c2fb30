package snapshot

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/platform/fielderror"
)

// Silence is a compiled silence.
type Silence struct {
	*catalog.Silence
	selector Selector
}

func compileSilence(env Env, def *catalog.Silence) (*Silence, error) {
	if !def.Until.IsZero() && def.Until.Before(def.From) {
		return nil, fieldErrorf("until", `is before "from"`)
	}
	if at := slices.Index(def.Channels, ""); at >= 0 {
		return nil, fielderror.Wrap(elementPath("channels", at), errRequired)
	}
	selector, err := compileSelector(env, def.SourceName, cmp.Or(def.Event, "*"), def.Conditions)
	if err != nil {
		return nil, err
	}
	return &Silence{Silence: def, selector: selector}, nil
}

// Reason returns the reason for the log record of a message that s suppressed.
func (s *Silence) Reason() string {
	reason := fmt.Sprintf("silenced by %q", s.Name)
	if !s.Until.IsZero() {
		reason += " until " + s.Until.Format(time.RFC3339)
	}
	if s.Comment != "" {
		reason += ": " + s.Comment
	}
	return reason
}

// Silences is the list of active silences that match one event.
type Silences []*Silence

// FindForChannel returns the first silence that applies to channel in a rule of team, or nil.
func (list Silences) FindForChannel(team, channel string) *Silence {
	for _, s := range list {
		if (s.Team == "" || s.Team == team) && (len(s.Channels) == 0 || slices.Contains(s.Channels, channel)) {
			return s
		}
	}
	return nil
}

// Silences returns the silences that are active at now and match the event, oldest first.
func (s *Snapshot) Silences(set *fields.Set, now time.Time) Silences {
	if s.silences.byID.isEmpty() {
		return nil
	}
	ev := set.Event()
	buckets := s.silenceIndex.appendBuckets(make([]indexBucket, 0, 4), s.ResolveSourceName(ev), ev.Name)
	var found Silences
	for _, bucket := range s.silenceIndex.appendBuckets(buckets, "", ev.Name) {
		found = s.silenceIndex.appendCandidates(found, bucket, set)
	}
	found = slices.DeleteFunc(found, func(silence *Silence) bool {
		expired := !silence.Until.IsZero() && !now.Before(silence.Until)
		return expired || now.Before(silence.From) || !silence.selector.Conditions.Matches(set)
	})
	slices.SortFunc(found, func(a, b *Silence) int { return cmp.Compare(a.ID, b.ID) })
	return found
}

// Silenced returns a silence that suppresses the event for channel at now whatever the rule's team, or nil.
func (s *Snapshot) Silenced(set *fields.Set, channel string, now time.Time) *Silence {
	return s.Silences(set, now).FindForChannel("", channel)
}
