package pages

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/text"
)

const (
	// anonymousActor is the name in which a link acts that was not sent to one contact.
	anonymousActor = "link"

	// These limits keep the page small enough for a weak mobile connection.
	maxShownAlerts = 50
	maxShownLabels = 12
	maxLabelRunes  = 80
)

var (
	incidentTemplate = parseTemplate("incident.html")
	endedTemplate    = parseTemplate("incident_ended.html")

	incidentActions = []message.IncidentAction{message.Acknowledge, message.Unacknowledge, message.Resolve, message.SilenceIncident}
)

type incidentData struct {
	message.Incident
	Alerts           []alertData
	HiddenAlertCount int
	Timeline         []message.TimelineEntry // newest first
	Contact          string
	IsPending        bool // the visitor's command is stored, but not applied yet

	zone *time.Location
}

type alertData struct {
	*message.Alert
	Labels []string
}

// FormatTime returns t in the visitor's zone.
func (d *incidentData) FormatTime(layout string, t time.Time) string {
	return t.In(d.zone).Format(layout)
}

var timestampPattern = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]{8}(?:Z|[+-]\d\d:\d\d)`)

// FormatMuteReason returns the mute reason with its end in the visitor's zone.
func (d *incidentData) FormatMuteReason(layout string) string {
	return timestampPattern.ReplaceAllStringFunc(d.MuteReason, func(timestamp string) string {
		if t, err := time.Parse(time.RFC3339, timestamp); err == nil {
			return d.FormatTime(layout, t)
		}
		return timestamp
	})
}

// FormatZone returns the offset of the visitor's zone.
func (d *incidentData) FormatZone() string { return d.UpdatedAt.In(d.zone).Format("UTC-07:00") }

func (p *Pages) serveIncident(r *request) (page, error) {
	ackLink, err := incidents.ParseAckToken(r.snap.Links, r.token)
	if err != nil {
		return page{}, err
	}
	isPending := false
	if r.isPost {
		if isPending, err = p.submitCommand(r, ackLink); err != nil {
			return page{}, err
		}
	}
	detail, err := p.Incidents.GetDetail(r.ctx, ackLink.IncidentID)
	switch {
	case err == nil && detail.Incident.Status == message.Resolved && r.action == string(message.Resolve):
		return page{fasthttp.StatusOK, endedTemplate, nil}, nil
	case err == nil && detail.Incident.Status == message.Resolved, errors.Is(err, incidents.ErrNotFound):
		return page{fasthttp.StatusGone, endedTemplate, nil}, nil
	case err != nil:
		return page{}, err
	}
	data := newIncidentData(&detail)
	data.Contact, data.IsPending, data.zone = ackLink.Contact, isPending, p.findZone(r, ackLink.Contact)
	if isPending {
		return page{fasthttp.StatusAccepted, incidentTemplate, data}, nil
	}
	return page{fasthttp.StatusOK, incidentTemplate, data}, nil
}

// submitCommand applies the visitor's action. It has no effect on an incident that has ended.
func (p *Pages) submitCommand(r *request, ackLink incidents.AckLink) (isPending bool, err error) {
	action := message.IncidentAction(r.action)
	if !slices.Contains(incidentActions, action) {
		return false, errUnknownAction
	}
	audited := p.AuditLog.NewAction(r.ctx, audit.Action(action), audit.KindIncidents, ackLink.IncidentID, "")
	audited.Entry.Actor = anonymousActor
	if ackLink.Contact != "" {
		audited.Entry.Actor = "contact:" + ackLink.Contact // the form that erasure finds
	}
	incident, err := p.Incidents.Submit(r.ctx, incidents.Command{
		Action: action, IncidentID: ackLink.IncidentID, Actor: cmp.Or(ackLink.Contact, anonymousActor),
		BeforeSubmit: func(incident *message.Incident) error {
			audited.Entry.Team, audited.Entry.Details = incident.Team, map[string]any{"rule": incident.Rule}
			return audited.Begin()
		},
	})
	isPending = errors.Is(err, incidents.ErrPending)
	switch {
	case errors.Is(err, incidents.ErrNotFound):
		return false, nil
	case err != nil && !isPending:
		return false, err
	}
	audited.End(map[string]any{"status": incident.Status})
	return isPending, nil
}

// findZone returns the zone of the named contact or, if it has none or cannot be read, the server's.
func (p *Pages) findZone(r *request, contactName string) *time.Location {
	if contactName == "" {
		return r.snap.Env.Zone
	}
	found, _ := p.Contacts.Lookup(r.ctx, contactName)
	return cmp.Or(found[contactName].Zone(), r.snap.Env.Zone)
}

func newIncidentData(detail *message.IncidentDetail) *incidentData {
	data := &incidentData{Incident: detail.Incident, Timeline: detail.Timeline, HiddenAlertCount: max(len(detail.Alerts)-maxShownAlerts, 0)}
	slices.Reverse(data.Timeline)
	for i := range len(detail.Alerts) - data.HiddenAlertCount {
		data.Alerts = append(data.Alerts, alertData{Alert: &detail.Alerts[i], Labels: listLabels(&detail.Alerts[i], data.Group)})
	}
	return data
}

// listLabels returns what distinguishes an alert from others with its name: its Prometheus labels, or else its key.
func listLabels(alert *message.Alert, group []message.GroupField) (labels []string) {
	object, hasLabels := fields.Lookup(fields.Parse(string(alert.Fields)), "labels").(*fields.Object)
	if !hasLabels {
		if alert.Key == alert.Name {
			return nil
		}
		return []string{text.TruncateRunes(alert.Key, maxLabelRunes)}
	}
	for _, label := range object.SortedMembers() {
		isInTitle := slices.ContainsFunc(group, func(field message.GroupField) bool { return field.Path == "labels."+label.Key })
		if label.Key != "alertname" && label.Key != "severity" && !isInTitle && len(labels) < maxShownLabels {
			labels = append(labels, text.TruncateRunes(label.Key+"="+fields.ToText(label.Value), maxLabelRunes))
		}
	}
	return labels
}
