package store_test

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"github.com/oklog/ulid/v2"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/link"
	"github.com/tidings/tidings/internal/store"
)

// matchReference is the plainest definition of a filter. record has unpacked content, and event may be nil.
func matchReference(f store.Filter, record *message.LogRecord, event *message.Event) bool {
	for _, pair := range [][2]string{
		{f.Team, record.Team}, {f.Source, record.Source}, {f.Event, record.Event}, {f.Rule, record.Rule}, {f.Channel, record.Channel}, {f.Ref, record.Ref},
	} {
		if pair[0] != "" && pair[0] != pair[1] {
			return false
		}
	}
	at := int64(ulid.MustParse(message.RootID(record.ID)).Time())
	return (f.ChannelID == 0 || f.ChannelID == record.ChannelID) &&
		(f.EventID == "" || f.EventID == record.EventID || f.EventID == message.RootID(record.EventID)) &&
		(f.Contact == "" || record.HasContact(f.Contact)) && (f.To == "" || record.HasRecipient(f.To)) &&
		(len(f.Statuses) == 0 || slices.Contains(f.Statuses, record.Status)) &&
		(!f.HideFiltered || record.Status != message.Filtered || !record.HasOtherMatch) &&
		(f.Since.IsZero() || at >= f.Since.UnixMilli()) && (f.Until.IsZero() || at <= f.Until.UnixMilli()) &&
		(len(f.Where) == 0 || event != nil && f.Where.Matches(fields.NewSet(event))) &&
		(f.Text == "" || containsTextReference(f.Text, record, event))
}

func containsTextReference(text string, record *message.LogRecord, event *message.Event) bool {
	fold := func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }
	text = strings.Map(fold, text)
	for _, field := range []string{record.Ref, record.To, record.Content.Title, record.Content.Text} {
		if strings.Contains(strings.Map(fold, link.RemoveTokens(field)), text) {
			return true
		}
	}
	return event != nil && bytes.Contains(bytes.Map(fold, event.Text()), []byte(text))
}
