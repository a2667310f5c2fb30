// Package icalendar writes calendars in the format of RFC 5545.
package icalendar

import (
	"bytes"
	"strings"
	"time"
	"unicode"

	"github.com/tidings/tidings/internal/platform/text"
)

// ContentType is the media type of an encoded calendar.
const ContentType = "text/calendar; charset=utf-8"

// maxLineBytes excludes the line break.
const maxLineBytes = 75

// Calendar is a feed that calendar programs can import or subscribe to.
type Calendar struct {
	Name   string
	Events []Event
}

// Event is an entry of a calendar. It does not make its attendee busy.
type Event struct {
	UID, Summary           string
	Start, End, ModifiedAt time.Time
}

// Encode returns c as a file. Its times are in UTC, which needs no time zone definitions.
func (c Calendar) Encode() []byte {
	var file bytes.Buffer
	writeLines(&file, "BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//Tidings//Tidings//EN", "CALSCALE:GREGORIAN",
		"NAME:"+escapeText(c.Name), "X-WR-CALNAME:"+escapeText(c.Name), "REFRESH-INTERVAL;VALUE=DURATION:PT1H")
	if len(c.Events) == 0 { // a calendar must have at least one component
		writeLines(&file, "BEGIN:VTIMEZONE", "TZID:UTC", "BEGIN:STANDARD", "DTSTART:19700101T000000",
			"TZOFFSETFROM:+0000", "TZOFFSETTO:+0000", "END:STANDARD", "END:VTIMEZONE")
	}
	for _, event := range c.Events {
		writeLines(&file, "BEGIN:VEVENT", "UID:"+escapeText(event.UID), "DTSTAMP:"+formatTime(event.ModifiedAt),
			"DTSTART:"+formatTime(event.Start), "DTEND:"+formatTime(event.End),
			"SUMMARY:"+escapeText(event.Summary), "TRANSP:TRANSPARENT", "END:VEVENT")
	}
	writeLines(&file, "END:VCALENDAR")
	return file.Bytes()
}

// writeLines folds each line, between characters.
func writeLines(file *bytes.Buffer, lines ...string) {
	for _, line := range lines {
		for prefix := ""; line != ""; prefix = " " {
			part := text.TakeBytes(line, maxLineBytes-len(prefix))
			file.WriteString(prefix + part + "\r\n")
			line = line[len(part):]
		}
	}
}

var textEscaper = strings.NewReplacer(`\`, `\\`, ";", `\;`, ",", `\,`, "\n", `\n`)

// escapeText returns value as a TEXT value, which has no control characters.
func escapeText(value string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, textEscaper.Replace(value))
}

func formatTime(t time.Time) string { return t.UTC().Format("20060102T150405Z") }
