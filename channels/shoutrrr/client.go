package shoutrrr

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/httpclient"
)

// attempt records the requests that a service makes for one message, because the library's errors have no classes.
// The services make their requests one at a time.
type attempt struct {
	cancel   context.CancelFunc
	response httpclient.Response // the last one; its Status is 0 if there was none
	failure  error               // of the last request that failed
	tokens   []string            // credentials that the service obtained itself, such as a Matrix session's
}

type attemptKey struct{}

// client gives the library a channel's transport.
type client struct {
	transport httpclient.Transport
	isHosted  bool // no reverse proxy can be in front of the provider
}

// Do implements types.HTTPClient.
func (c client) Do(request *http.Request) (*http.Response, error) {
	a, ok := request.Context().Value(attemptKey{}).(*attempt)
	if !ok {
		return nil, errors.New("the request does not belong to a delivery")
	}
	response, err := c.transport.Send(request)
	if err == nil {
		_, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
		a.response, a.tokens = response, append(a.tokens, token, response.Get("access_token").Str)
		response.Body = channels.Redact(response.Body, a.tokens...)
	}
	if failure := cmp.Or(err, c.classifyResponse(response)); failure != nil && !errors.Is(request.Context().Err(), context.Canceled) {
		a.failure = failure
		if classified, ok := errors.AsType[*channels.Failure](failure); !ok || classified.Class != channels.Permanent {
			a.cancel() // some services would retry, which is the job of the send stage
		}
	}
	if err != nil {
		return nil, err
	}
	return a.response.ToStandard(request), nil
}

func (c client) classifyResponse(response httpclient.Response) error {
	switch {
	case response.Status == http.StatusTooManyRequests: // Discord, Telegram and Matrix give the delay in the body
		seconds := max(response.Get("retry_after").Float(), response.Get("parameters.retry_after").Float(), response.Get("retry_after_ms").Float()/1000)
		return response.NewFailure(channels.Throttled, httpclient.SecondsToDuration(seconds))
	case !c.isHosted && response.IsRouteMissing("@this"):
		return response.NewFailure(channels.Temporary, 0)
	}
	return response.ClassifyStatus()
}

// errValidated ends a trial delivery at its first request.
var errValidated = errors.New("the service built a request")

// validatingClient sends nothing. It applies the address guard to the first request, and then cancels the delivery.
type validatingClient struct{ cancel context.CancelCauseFunc }

// Do implements types.HTTPClient.
func (c validatingClient) Do(request *http.Request) (*http.Response, error) {
	_, err := channels.ParseURL(request.URL.String())
	c.cancel(cmp.Or(err, errValidated))
	return nil, errValidated
}
