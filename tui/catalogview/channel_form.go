package catalogview

import (
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/keys"
)

func (d Dependencies) editChannel(channel *catalog.Channel, _ string) tea.Cmd {
	e := d.editObject(channel, func(f *form.Form) []form.Field {
		fields := []form.Field{{Key: "name", Label: "Name", Required: true, Placeholder: "e.g. ops", Help: "The channel's name in rules and in the log."}}
		if channel.ID == 0 { // the type is immutable
			fields = append(fields, form.Field{Key: "type", Label: "Type", Kind: form.Choice, Required: true, Options: d.typeOptions(),
				Help: "For testing, choose log: it needs no account."})
		}
		typ := d.Catalog.ChannelType(f.Text("type"))
		if typ.Type == "" {
			return fields
		}
		fields = append(fields, form.Field{Kind: form.Section, Label: typ.Label, Hidden: len(typ.Fields) == 0})
		for _, setting := range typ.Fields {
			fields = append(fields, settingField(setting))
		}
		fields = append(fields, form.Field{Kind: form.Section, Label: "Delivery", Help: "optional"})
		return append(fields, d.deliveryFields(typ, channel.Name)...)
	})
	e.ExtraActions = func() []keys.Action {
		return []keys.Action{keys.Bind("ctrl+t", "save and test", 0, func() tea.Cmd {
			return d.saveObject(e, channel, func(saved catalog.Object) tea.Cmd { return d.testChannel(saved.(*catalog.Channel)) })
		})}
	}
	return nil
}

func (d Dependencies) typeOptions() []form.Option {
	options := make([]form.Option, len(d.Catalog.ChannelTypes))
	for i, typ := range d.Catalog.ChannelTypes {
		options[i] = form.Option{Value: typ.Type, Note: typ.Label}
	}
	return options
}

var acronyms = map[string]string{"url": "URL", "api": "API", "id": "ID", "ids": "IDs", "sid": "SID", "tls": "TLS", "ca": "CA", "helo": "HELO", "oauth2": "OAuth2"}

// settingLabel turns webhook_url into Webhook URL.
func settingLabel(name string) string {
	terms := strings.Split(strings.ReplaceAll(name, ".", "_"), "_")
	for i, term := range terms {
		if acronym, ok := acronyms[term]; ok {
			terms[i] = acronym
		}
	}
	return format.Capitalize(strings.Join(terms, " "))
}

// settingField returns the form field of a channel setting.
// The server validates required settings, because it may have a default for them.
func settingField(setting channels.Field) form.Field {
	field := form.Field{
		Key: "config." + setting.Name, Label: settingLabel(setting.Name),
		Help: setting.Help + format.WithPrefix(", e.g. ", setting.Example), Placeholder: setting.Default, Options: form.Options(setting.Options...),
	}
	if setting.Required {
		field.Label += " *"
	}
	if field.Placeholder == "" {
		field.Placeholder = format.WithPrefix("e.g. ", setting.Example)
	}
	if setting.Secret {
		field.Kind = form.Secret
	}
	switch {
	case setting.Kind == channels.Map:
		field.Columns = []form.Field{{Key: "name", Label: "Name", Placeholder: "+ add one"}, {Key: "value", Label: "Value", Kind: field.Kind, Weight: 2}}
		field.Kind = form.Pairs
	case setting.Kind == channels.Text:
		field.Kind = form.TextArea
	case setting.Kind == channels.Bool:
		field.Kind = form.Toggle
	case setting.Kind == channels.Int:
		field.Parse = form.ParseInt
	case setting.Options != nil:
		field.Kind = form.Choice
	}
	return field
}

func (d Dependencies) deliveryFields(typ api.ChannelType, name string) []form.Field {
	yesNo := form.Options(form.FormatValue(true), form.FormatValue(false))
	others := slices.DeleteFunc(d.Catalog.Options(catalog.Channels), func(l form.Option) bool { return l.Value == name })
	return []form.Field{
		{Key: "rate_limit", Label: "Rate limit", Placeholder: typ.RateLimit, Help: "The maximum number of sends per window, such as 20/1m, or none. Excess messages are queued."},
		{Key: "backoff", Label: "Retry after", Placeholder: "default", Parse: parseBackoff, Format: formatBackoff, Help: "The delay before each retry, such as: 1s, 5s, 30s. Write none for no retries."},
		{Key: "timeout", Label: "Timeout", Placeholder: typ.Timeout.String(), Help: "How long one attempt may take."},
		{Key: "max_age", Label: "Max age", Placeholder: "default", Help: "A message that has waited this long expires, such as 24h."},
		{Key: "ordered", Label: "In order", Kind: form.Choice, Options: yesNo, Parse: form.ParseBool, Placeholder: form.FormatValue(typ.Ordered), Help: "Send one message at a time, oldest first."},
		{Key: "concurrency", Label: "Concurrency", Placeholder: "default", Parse: form.ParseInt, Help: "The maximum number of concurrent sends."},
		{Key: "merge_backlog", Label: "Merge backlog", Kind: form.Choice, Options: yesNo, Parse: form.ParseBool, Placeholder: "default", Help: "Merge several queued messages into one while the channel is rate-limited."},
		{Key: "redrive", Label: "Redrive", Kind: form.Choice, Options: yesNo, Parse: form.ParseBool, Placeholder: "default", Help: "Keep retrying temporary failures until max age, and pause the channel while it is down."},
		{Key: "timezone", Label: "Time zone", Placeholder: "the server's", Help: "The zone of printed times and quiet hours for recipients that have none, such as Asia/Shanghai."},
		{Key: "fallback", Label: "Fallback", Kind: form.Choice, Options: others, Placeholder: "none", Help: "The channel that gets a message when this one fails. Backspace clears it."},
	}
}

const noRetries = "none"

func parseBackoff(text string) (any, error) {
	if strings.EqualFold(text, noRetries) {
		return []string{}, nil
	}
	return form.ParseList(text)
}

func formatBackoff(delays any) string {
	if text := form.FormatValue(delays); text != "" {
		return text
	}
	return noRetries
}
