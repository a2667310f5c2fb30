package render

import (
	"html"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/delivery/recipient"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
)

// formatAckURL returns the link to the page of the event's incident, which acts in the name of a recipient that is a contact.
func (r *renderer) formatAckURL(to *recipient.Recipient) string {
	return incidents.AckLink{IncidentID: r.event.Incident.ID, Contact: to.Name}.FormatURL(r.Snapshot.Links)
}

func (r *renderer) newAckVariable(to *recipient.Recipient) fields.Member {
	url := r.formatAckURL(to)
	return fields.Member{Key: "AckURL", Value: func() any { return url }}
}

// addAckLink adds .AckURL to a message about an open incident, unless its template has. It leaves a JSON body as it is.
func (r *renderer) addAckLink(content *message.Content, to *recipient.Recipient) {
	if r.event.Incident == nil || r.event.Incident.Status == message.Resolved {
		return
	}
	url := r.formatAckURL(to)
	switch {
	case url == "" || content.Link == url || strings.Contains(content.Text, url):
	case content.Format == message.HTML:
		content.Text += "\n<p><a href=\"" + html.EscapeString(url) + "\">" + html.EscapeString(url) + "</a></p>"
	case content.Link == "": // it survives truncation, and a tap on a push notification opens it
		content.Link = url
	case content.Format == message.Markdown || content.Format == message.Plain:
		content.Text += "\n\n" + url
		content.Spans = append(slices.Clip(content.Spans), message.Span{Start: len(content.Text) - len(url), End: len(content.Text)})
	}
}
