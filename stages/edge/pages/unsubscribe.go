package pages

import (
	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/optout"
)

var unsubscribeTemplate = parseTemplate("unsubscribe.html")

// unsubscribeData has no name or address, because a mail may be forwarded.
type unsubscribeData struct {
	Category        string
	IsOptedOut      bool
	HasResubscribed bool
}

func (p *Pages) serveUnsubscribe(r *request) (page, error) {
	subscription, err := optout.ParseToken(r.snap.Links, r.token)
	if err != nil {
		return page{}, err
	}
	data := unsubscribeData{Category: subscription.Category}
	switch {
	case !r.isPost:
		var optedOut map[optout.Subscription]bool
		optedOut, err = p.OptOuts.FindOptedOut(r.ctx, subscription)
		data.IsOptedOut = optedOut[subscription]
	case r.action == "unsubscribe", r.action == "": // an RFC 8058 request has only the field List-Unsubscribe
		_, _, err = p.OptOuts.Add(r.ctx, subscription, optout.FromLink)
		data.IsOptedOut = true
	case r.action == "subscribe":
		_, err = p.OptOuts.Remove(r.ctx, subscription)
		data.HasResubscribed = true
	default:
		err = errUnknownAction
	}
	return page{fasthttp.StatusOK, unsubscribeTemplate, data}, err
}
