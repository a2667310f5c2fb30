package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/platform/fielderror"
)

func (r *Rule) formatDefaultName() string { return r.SourceName + "/" + r.Event }

var defaultNameSuffix = regexp.MustCompile(`^( \(\d+\))?$`)

// HasDefaultName reports whether the rule's name is one that [AssignDefaultName] generates.
func (r *Rule) HasDefaultName() bool {
	suffix, found := strings.CutPrefix(r.Name, r.formatDefaultName())
	return found && defaultNameSuffix.MatchString(suffix)
}

// Fingerprint is equal for rules that differ only in their ID, name and timestamps, and in the order of their channels.
func (r *Rule) Fingerprint() string {
	normalized := *r
	normalized.Header = Header{Team: r.Team}
	normalized.Priority = strings.ToLower(cmp.Or(r.Priority, "normal"))
	normalized.Channels = slices.SortedFunc(slices.Values(r.Channels), func(a, b RuleChannel) int { return cmp.Compare(a.Name, b.Name) })
	data, _ := json.Marshal(normalized) // cannot fail: a rule contains only JSON types
	return string(data)
}

// ResolveChannelTypes replaces each channel name of r that is no channel's name, but the type of
// exactly one of channels, with that channel's name. A type that several channels have is an error.
func (r *Rule) ResolveChannelTypes(exists func(Kind, string) bool, channels []Object) error {
	for i := range r.Channels {
		entry := &r.Channels[i]
		if exists(Channels, entry.Name) {
			continue
		}
		var names []string
		for _, channel := range channels {
			if channel.(*Channel).Type == entry.Name {
				names = append(names, channel.Head().Name)
			}
		}
		if len(names) > 1 {
			slices.Sort(names)
			err := fmt.Errorf("%d channels have the type %s, so name one of them: %q", len(names), entry.Name, names)
			return fielderror.Wrap(fmt.Sprintf("channels[%d]", i), err)
		}
		if len(names) == 1 {
			entry.Name = names[0]
		}
	}
	return nil
}
