// Package all lists every type of channel.
package all

import (
	"io"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/accesstoken"
	"github.com/tidings/tidings/channels/aliyun"
	"github.com/tidings/tidings/channels/bark"
	"github.com/tidings/tidings/channels/dingtalk"
	"github.com/tidings/tidings/channels/discord"
	"github.com/tidings/tidings/channels/email"
	"github.com/tidings/tidings/channels/feishu"
	"github.com/tidings/tidings/channels/log"
	natschannel "github.com/tidings/tidings/channels/nats"
	"github.com/tidings/tidings/channels/ntfy"
	"github.com/tidings/tidings/channels/shoutrrr"
	"github.com/tidings/tidings/channels/slack"
	"github.com/tidings/tidings/channels/telegram"
	"github.com/tidings/tidings/channels/twilio"
	"github.com/tidings/tidings/channels/webhook"
	"github.com/tidings/tidings/channels/wechat"
	"github.com/tidings/tidings/channels/wecom"
)

// Env holds the process resources that some channel types need in order to send. Validation needs none of them.
type Env struct {
	Log    io.Writer         // output of the log channel
	NATS   *nats.Conn        // connection of the nats channel
	Tokens accesstoken.Store // rotated refresh tokens of the email channel
}

// Types returns every channel type, in the order that forms list them.
func Types(env Env) channels.Types {
	return channels.Types{
		dingtalk.Type,
		wecom.Type,
		feishu.Type,
		slack.Type,
		telegram.Type,
		discord.Type,
		email.NewType(env.Tokens),
		bark.Type,
		ntfy.Type,
		dingtalk.AppType,
		wecom.AppType,
		feishu.AppType,
		wechat.Type,
		aliyun.SMSType,
		twilio.Type,
		aliyun.VoiceType,
		twilio.VoiceType,
		shoutrrr.Type,
		webhook.Type,
		natschannel.Type(env.NATS),
		log.Type(env.Log),
	}
}
