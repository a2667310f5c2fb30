package shoutrrr

import (
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/discord"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/googlechat"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/lark"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/matrix"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/mattermost"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/rocketchat"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/signal"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/slack"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/teams"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/telegram"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/wecom"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/zulip"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/incident/opsgenie"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/incident/pagerduty"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/bark"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/gotify"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/homeassistant"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/ifttt"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/join"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/ntfy"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/pushbullet"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/pushover"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/signalgrid"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/sms/twilio"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/specialized/generic"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/specialized/notifiarr"
	"github.com/nicholas-fedor/shoutrrr/pkg/types"

	"github.com/tidings/tidings/channels/markup"
)

// service is a Shoutrrr service whose requests all go through the HTTP client that it is given.
type service interface {
	types.Service
	types.ContextSender
	types.HTTPClientSetter
}

// serviceSpec describes how to write for a service.
type serviceSpec struct {
	newService func() service
	// dialect is the markup that the service parses. Its title is the first line of the text, so that it is escaped too.
	// If dialect is nil, the service shows plain text, and gets the title separately.
	dialect *markup.Dialect
	limit   markup.Limit
	// hasTokenHost means that the URL's host is a credential or an ID, and that the provider's address is fixed.
	hasTokenHost bool
	// markupParams are the query parameters, in lower case, that would make the service parse event data.
	markupParams []string
}

func construct[T any, P interface {
	*T
	service
}]() service {
	return P(new(T))
}

func limitCharacters(count int) markup.Limit { return markup.Limit{Max: count, Unit: markup.UTF16} }
func limitBytes(count int) markup.Limit      { return markup.Limit{Max: count, Unit: markup.GoJSONBytes} }

var googleChatSpec = serviceSpec{newService: construct[googlechat.Service], dialect: markup.GoogleChat, limit: limitCharacters(4000)}

// serviceSpecs holds the services by URL scheme. The library's router is not used, because it links every service.
var serviceSpecs = map[string]serviceSpec{
	"bark":          {newService: construct[bark.Service], limit: limitBytes(3000)},
	"discord":       {newService: construct[discord.Service], dialect: markup.Discord, limit: limitCharacters(2000), hasTokenHost: true, markupParams: []string{"json"}},
	"generic":       {newService: construct[generic.Service], limit: limitBytes(1 << 20)},
	"googlechat":    googleChatSpec,
	"gotify":        {newService: construct[gotify.Service], limit: limitCharacters(30_000)},
	"hangouts":      googleChatSpec,
	"homeassistant": {newService: construct[homeassistant.Service], dialect: markup.GuardedText, limit: limitBytes(3000)},
	"ifttt":         {newService: construct[ifttt.Service], dialect: markup.Plain, limit: limitCharacters(4000), hasTokenHost: true},
	"join":          {newService: construct[join.Service], limit: limitBytes(2000)},
	"lark":          {newService: construct[lark.Service], dialect: markup.GuardedText, limit: limitBytes(19_000)},
	"matrix":        {newService: construct[matrix.Service], dialect: markup.GuardedText, limit: limitBytes(30_000)},
	"mattermost":    {newService: construct[mattermost.Service], dialect: markup.CommonMarkdown, limit: limitCharacters(16_000)},
	"notifiarr":     {newService: construct[notifiarr.Service], dialect: markup.Discord, limit: limitCharacters(2000), hasTokenHost: true},
	"ntfy":          {newService: construct[ntfy.Service], limit: limitBytes(4095), markupParams: []string{"markdown"}},
	"opsgenie":      {newService: construct[opsgenie.Service], limit: limitCharacters(14_000)},
	"pagerduty":     {newService: construct[pagerduty.Service], limit: limitCharacters(30_000)},
	"pushbullet":    {newService: construct[pushbullet.Service], limit: limitBytes(3000), hasTokenHost: true},
	"pushover":      {newService: construct[pushover.Service], limit: limitCharacters(1024), hasTokenHost: true},
	"rocketchat":    {newService: construct[rocketchat.Service], dialect: markup.BasicMarkdown, limit: limitCharacters(5000)},
	"signal":        {newService: construct[signal.Service], dialect: markup.Plain, limit: limitCharacters(2000), markupParams: []string{"textmode", "text_mode"}},
	"signalgrid":    {newService: construct[signalgrid.Service], limit: limitBytes(3000), hasTokenHost: true},
	"slack":         {newService: construct[slack.Service], dialect: markup.Slack, limit: limitCharacters(4000), hasTokenHost: true},
	"teams":         {newService: construct[teams.Service], dialect: markup.BasicMarkdown, limit: limitBytes(8000)},
	"telegram":      {newService: construct[telegram.Service], dialect: markup.GuardedText, limit: limitCharacters(3800), markupParams: []string{"parsemode"}},
	"twilio":        {newService: construct[twilio.Service], dialect: markup.SMS, limit: limitCharacters(1500), hasTokenHost: true},
	"wecom":         {newService: construct[wecom.Service], dialect: markup.WeComText, limit: markup.Limit{Max: 2048, Unit: markup.Bytes}, hasTokenHost: true},
	"zulip":         {newService: construct[zulip.Service], dialect: markup.CommonMarkdown, limit: limitCharacters(9000)},
}
