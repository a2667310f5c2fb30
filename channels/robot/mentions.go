package robot

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/markup"
)

// maxMentions leaves space for the text within the smallest size limit of any robot.
const maxMentions = 50

// Mentions lists the users that a post notifies.
type Mentions struct {
	Users, Phones []string
	Everyone      bool
}

// MentionFields are the settings that hold the default mentions.
var MentionFields = []channels.Field{
	{Name: "at_mobiles", Kind: channels.List, Help: "Phone numbers of the members to mention", Example: "13800000000"},
	{Name: "at_user_ids", Kind: channels.List, Help: "User IDs of the members to mention"},
	{Name: "at_all", Kind: channels.Bool, Help: "Mention everyone in the group"},
}

var (
	phonePattern = regexp.MustCompile(`^\+?\d[\d-]{4,19}$`)
	// unambiguousPhonePattern excludes the numbers that could also be numeric user IDs.
	unambiguousPhonePattern = regexp.MustCompile(`^(?:\+\d[\d-]{4,19}|1[3-9]\d{9})$`)
	identifierPattern       = regexp.MustCompile(`[\w.@+-]+`)
)

// parseMentions reads a channel's [MentionFields]. User IDs must match userIDPattern.
func parseMentions(config channels.Config, userIDPattern *regexp.Regexp) (Mentions, error) {
	mentions := Mentions{Users: config.List("at_user_ids"), Phones: config.List("at_mobiles"), Everyone: config.Bool("at_all")}
	for _, id := range mentions.Users {
		if !userIDPattern.MatchString(id) {
			return mentions, channels.FieldErrorf("at_user_ids", "%q is not a user ID; to mention everyone, set at_all", id)
		}
	}
	for _, phone := range mentions.Phones {
		if !phonePattern.MatchString(phone) {
			return mentions, channels.FieldErrorf("at_mobiles", "%q is not a phone number", phone)
		}
	}
	if mentions.count() > maxMentions {
		return mentions, channels.FieldErrorf("at_user_ids", "and at_mobiles must have at most %d entries in total", maxMentions)
	}
	return mentions, nil
}

func (m *Mentions) count() int { return len(m.Users) + len(m.Phones) }

// FormatTags formats each user as prefix, ID and suffix, separated by spaces.
func (m *Mentions) FormatTags(prefix, suffix string) string {
	if len(m.Users) == 0 {
		return ""
	}
	return prefix + strings.Join(m.Users, suffix+" "+prefix) + suffix
}

func (p *Post) addMentions(mentions Mentions) {
	p.Everyone = p.Everyone || mentions.Everyone
	for _, id := range mentions.Users {
		p.appendMention(&p.Users, id)
	}
	for _, phone := range mentions.Phones {
		p.appendMention(&p.Phones, phone)
	}
}

// addRecipient adds a recipient from event data. An invalid recipient is recorded and does not fail the delivery.
func (p *Post) addRecipient(r *Robot, recipient string) {
	switch name := strings.TrimPrefix(recipient, "@"); {
	case r.SupportsPhones && unambiguousPhonePattern.MatchString(name):
		p.appendMention(&p.Phones, name)
	case r.UserIDPattern.MatchString(name) && !markup.IsBroadcastMention(name):
		p.appendMention(&p.Users, name)
	case len(p.invalidMentions) < 3:
		p.invalidMentions = append(p.invalidMentions, recipient)
	}
}

func (p *Post) appendMention(list *[]string, name string) {
	switch {
	case slices.Contains(*list, name):
	case p.count() == maxMentions:
		p.mentionLimitReached = true
	default:
		*list = append(*list, name)
	}
}

// isMentionRejected reports whether the mention of the user with the given ID has to be sent as text.
func (p *Post) isMentionRejected(id string) bool {
	m := p.Messages[0]
	return m.Omitted.Has(channels.Mentions) || slices.Contains(identifierPattern.FindAllString(m.Rejection, -1), id)
}

// demoteMentions moves the users whose mentions the provider rejected from Users to demotedMentions.
func (p *Post) demoteMentions() {
	users := p.Users
	p.Users = nil
	for _, id := range users {
		if p.isMentionRejected(id) {
			p.demotedMentions = append(p.demotedMentions, id)
		} else {
			p.Users = append(p.Users, id)
		}
	}
}
