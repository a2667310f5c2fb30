package dryrun

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/catalog/file"
	"github.com/tidings/tidings/internal/message"
)

// checkExpectation returns the first difference between records and e, or "" if there is none.
func checkExpectation(e *file.Expectation, records []message.LogRecord) string {
	status := cmp.Or(e.Status, message.Success)
	sent, selected := filterByStatus(records, message.Success), filterByStatus(records, status)
	expectsNoneSent := e.Channels != nil && len(e.Channels) == 0
	switch {
	case expectsNoneSent && len(sent) > 0:
		return "expected nothing to be sent"
	case e.Count != nil && *e.Count != len(selected):
		return fmt.Sprintf("expected a count of %d with the status %s, got %d", *e.Count, status, len(selected))
	case len(selected) == 0 && e.Count == nil && (!expectsNoneSent || e.Status != ""):
		return "expected a record with the status " + string(status)
	case e.Channels == nil && e.Count == nil && hasOtherDelivery(status, records):
		return fmt.Sprintf("expected only the status %s, but a message is also sent", status)
	}
	var channels, recipients []file.Text
	var content, reasons strings.Builder
	for _, record := range selected {
		channels = append(channels, file.Text(record.Channel))
		for _, to := range message.SplitAddresses(record.To) {
			recipients = append(recipients, file.Text(to))
		}
		fmt.Fprintln(&content, record.Content.Title+"\n"+record.Content.Text+"\n"+record.Content.Link)
		for _, attachment := range record.Content.Attachments {
			fmt.Fprintf(&content, "%s\n%s\n", attachment.Name, attachment.Data)
		}
		fmt.Fprintln(&reasons, record.Reason)
	}
	if got, expected := buildSortedSet(channels), buildSortedSet(e.Channels); len(expected) > 0 && !slices.Equal(got, expected) {
		return fmt.Sprintf("expected the channels %v, got %v", expected, got)
	}
	if got, expected := buildSortedSet(recipients), buildSortedSet(e.To); e.To != nil && !slices.Equal(got, expected) {
		return fmt.Sprintf("expected the recipients %v, got %v", expected, got)
	}
	return cmp.Or(
		checkSubstrings(content.String(), e.Contains, true, "expected a message that contains %q"),
		checkSubstrings(content.String(), e.NotContains, false, "expected no message that contains %q"),
		checkSubstrings(reasons.String(), e.Reason, true, "expected a reason that contains %q"),
	)
}

// hasOtherDelivery reports whether the event is delivered although status says that it is not,
// as when one rule filters it and another sends it.
func hasOtherDelivery(status message.Status, records []message.LogRecord) bool {
	if status == message.Success || status == message.Merged || status == message.Ignored {
		return false
	}
	return slices.ContainsFunc(records, func(record message.LogRecord) bool {
		return record.Status != status && (record.Status == message.Success || record.Status == message.Pending)
	})
}

// checkSubstrings formats the first of substrings whose presence in text differs from expectPresent, or returns "".
func checkSubstrings(text string, substrings file.TextList, expectPresent bool, format string) string {
	for _, substring := range substrings {
		if strings.Contains(text, string(substring)) != expectPresent {
			return fmt.Sprintf(format, substring)
		}
	}
	return ""
}

func filterByStatus(records []message.LogRecord, status message.Status) []message.LogRecord {
	return slices.DeleteFunc(slices.Clone(records), func(record message.LogRecord) bool { return record.Status != status })
}

func buildSortedSet(names []file.Text) []file.Text {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name file.Text) bool { return name == "" })
}
