package catalogview

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/platform/units"
	"github.com/tidings/tidings/tui/form"
	"github.com/tidings/tidings/tui/format"
	"github.com/tidings/tidings/tui/keys"
	"github.com/tidings/tidings/tui/screen"
	"github.com/tidings/tidings/tui/style"
	"github.com/tidings/tidings/tui/table"
)

const defaultSilenceDuration = time.Hour

// NewSilences returns the Silences tab.
func NewSilences(d Dependencies) screen.Screen {
	return newList(d, listConfig[*catalog.Silence]{
		emptyHint:     "A silence suppresses matching messages, temporarily or permanently. On the Messages tab, z silences events like the selected one.",
		deleteWarning: "Matching messages will no longer be suppressed.",
		enableWarning: "Matching messages will be suppressed for " + format.Duration(defaultSilenceDuration) + ".",
		columns: []table.Column[*catalog.Silence]{
			nameColumn[*catalog.Silence](),
			{Title: "STATE", Width: 14, Cell: renderSilenceState},
			{Title: "MATCHES", Width: 18, MaxWidth: 80, Cell: func(silence *catalog.Silence) style.Line { return format.OrDash(formatMatcher(silence)) }},
			{Title: "COMMENT", Width: 16, MaxWidth: 80, DropOrder: 1, Cell: func(silence *catalog.Silence) style.Line { return format.OrDash(silence.Comment) }},
		},
		describe: func(out *style.Builder, silence *catalog.Silence) {
			out.AddField("Matches", style.Plain, formatMatcher(silence))
			out.AddField("Comment", style.Plain, silence.Comment)
			out.AddField("From", style.Plain, format.DateTime(silence.From))
			out.AddField("Until", style.Plain, cmp.Or(format.DateTime(silence.Until), "it is deleted"))
			out.AddField("Changed", style.Faint, format.DateTime(silence.UpdatedAt)+format.WithPrefix(" by ", silence.UpdatedBy))
		},
		edit:      d.editSilence,
		isEnabled: func(silence *catalog.Silence) bool { return !hasEnded(silence) },
		// Disabling ends a silence now. Enabling sets its end to defaultSilenceDuration from now.
		setEnabled: func(ctx context.Context, silence *catalog.Silence, enabled bool) (catalog.Object, error) {
			until := time.Now()
			if enabled {
				until = until.Add(defaultSilenceDuration)
			}
			return d.ifUnchanged(silence).Update(ctx, catalog.Silences, silence.ID, screen.Document{"from": nil, "until": until})
		},
	})
}

func hasEnded(silence *catalog.Silence) bool {
	return !silence.Until.IsZero() && time.Now().After(silence.Until)
}

func renderSilenceState(silence *catalog.Silence) style.Line {
	switch {
	case hasEnded(silence):
		return style.Faint.Text("ended")
	case time.Now().Before(silence.From):
		return style.Accent.Text("in " + format.Duration(time.Until(silence.From)))
	case silence.Until.IsZero():
		return style.Warning.Text("permanent")
	}
	return style.Warning.Text(format.Duration(time.Until(silence.Until)) + " left")
}

func formatMatcher(silence *catalog.Silence) string {
	where := format.WithPrefix(" from ", silence.SourceName) + format.WithPrefix(" to ", strings.Join(silence.Channels, ", ")) + format.WithPrefix(" for team ", silence.Team)
	if conditions := formatConditions(silence.Conditions); conditions != "" {
		return conditions + format.WithPrefix(" in ", silence.Event) + where
	}
	return cmp.Or(silence.Event, "everything") + where
}

// editSilence opens the form of a silence. If eventID is set, the conditions identify that event's alert.
func (d Dependencies) editSilence(silence *catalog.Silence, eventID string) tea.Cmd {
	s := &suggestions{Dependencies: d, eventID: eventID, prefillsIdentity: true}
	e := d.editObject(silence, func(*form.Form) []form.Field {
		return []form.Field{
			{Key: "source_name", Label: "Source", Kind: form.Choice, Placeholder: "any", Options: d.Catalog.SourceOptions(), Help: "Backspace clears it."},
			{Key: "event", Label: "Event", Placeholder: "any", Options: s.events, Help: "An event's name. A * is a wildcard."},
			s.conditionsField("conditions", "Conditions", "All must match, such as: host eq db-2."),
			{Key: "until", Label: "Until", Placeholder: "it is deleted", Parse: parseFutureTime, Format: format.TimeField, Help: "A duration from now such as 2h or 7d, or a time such as 2026-03-01 09:30."},
			{Key: "comment", Label: "Comment", Help: "The reason for the silence."},
			{Key: "channels", Label: "Channels", Kind: form.Rows, Help: "With none, it silences every channel.", Columns: []form.Field{
				{Label: "Channel", Kind: form.Choice, Placeholder: "+ only this channel", Options: d.Catalog.Options(catalog.Channels)},
			}},
			{Key: "from", Label: "From", Placeholder: "now", Parse: parseFutureTime, Format: format.TimeField, Help: "A later start: a duration from now, or a time."},
			{Key: "name", Label: "Name", Placeholder: "generated", Help: "The silence's name in the log."},
		}
	})
	if silence.ID == 0 && silence.Name == "" {
		e.SetDefault("until", units.Duration(defaultSilenceDuration).String())
	}
	if eventID != "" {
		e.Focus("conditions")
	}
	if silence.ID == 0 || len(silence.Conditions) > 0 {
		confirmIfUnconditional(e)
	}
	e.PreviewHeight = 4
	team := d.Identity().Team
	e.Preview = func(doc screen.Document) screen.PreviewLoader {
		return func(ctx context.Context) (func(*style.Builder), error) {
			draft, err := decodeSilence(doc, team)
			if err != nil {
				return nil, err
			}
			matches, err := d.Client.CountSilenceMatches(ctx, draft)
			return func(out *style.Builder) { writeSilenceMatches(out, draft, matches) }, err
		}
	}
	return s.attachTo(e)
}

// decodeSilence returns the silence that a key of keyTeam would save with doc.
func decodeSilence(doc screen.Document, keyTeam string) (*catalog.Silence, error) {
	obj, err := decodeObject(catalog.Silences, doc)
	if err != nil {
		return nil, err
	}
	silence := obj.(*catalog.Silence)
	silence.Team = cmp.Or(keyTeam, silence.Team)
	return silence, nil
}

// confirmIfUnconditional makes the form of a silence ask before it saves one without conditions.
func confirmIfUnconditional(e *screen.Editor) {
	save := e.Submit
	e.Submit = func() tea.Cmd {
		doc, docErr := e.Document()
		draft, err := decodeSilence(doc, e.Identity().Team)
		if docErr != nil || err != nil || doc["conditions"] != nil { // save reports the errors
			return save()
		}
		e.Confirm(screen.Confirmation{
			Title: "Silence " + formatMatcher(draft) + "?", Flags: keys.Destructive, OnConfirm: save,
			Description: "The silence has no conditions, so it also suppresses unrelated alerts.",
		})
		return nil
	}
}

func writeSilenceMatches(out *style.Builder, draft *catalog.Silence, matches api.SilenceMatches) {
	textStyle := style.Plain
	if draft.SourceName == "" && draft.Event == "" && len(draft.Conditions) == 0 {
		textStyle = style.Error
	}
	out.AddText(textStyle, "Silences "+formatMatcher(draft)+".")
	out.AddText(style.Faint, fmt.Sprintf("It would have matched %s of the latest %s, within %s.", format.Number(matches.Matched), format.Count(matches.Examined, "event"), matches.Window))
}

// parseFutureTime parses a duration from now, or a timestamp in the local time zone.
func parseFutureTime(text string) (any, error) {
	if d, err := units.ParseDuration(text); err == nil {
		return time.Now().Add(d).Truncate(time.Second), nil
	}
	if t, ok := units.ParseTime(text, time.Local); ok {
		return t, nil
	}
	return nil, format.ErrInvalidTime
}
