package httpclient

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/internal/platform/units"
)

// defaultThrottleDelay is the retry delay for a rate limit response that specifies none.
const defaultThrottleDelay = 10 * time.Second

// Response is a provider's HTTP response.
type Response struct {
	Status      int
	Body        string
	ContentType string        // only with Request.ReadsContentType
	RetryAfter  time.Duration // zero without a valid Retry-After header
}

// OK reports whether the status is 2xx.
func (r Response) OK() bool { return r.Status/100 == 2 }

// Get returns the value at a dotted path of a JSON body. It does not exist if the body is not JSON.
func (r Response) Get(path string) gjson.Result {
	if !gjson.Valid(r.Body) {
		return gjson.Result{}
	}
	return gjson.Get(r.Body, path)
}

// ClassifyStatus classifies the response by its status: 2xx is success, 429 is throttled, 408, 425 and 5xx are temporary,
// and all others, redirects included, are permanent.
func (r Response) ClassifyStatus() error {
	switch {
	case r.OK():
		return nil
	case r.Status == http.StatusTooManyRequests:
		return r.NewFailure(channels.Throttled, 0)
	case r.Status == http.StatusRequestTimeout, r.Status == http.StatusTooEarly, r.Status >= http.StatusInternalServerError:
		return r.NewFailure(channels.Temporary, 0)
	}
	return r.NewFailure(channels.Permanent, 0)
}

// IsRouteMissing reports whether the response is a 404 without a value at codePath. For a self-hosted provider that is
// temporary: a reverse proxy responds so while the server behind it is being deployed.
func (r Response) IsRouteMissing(codePath string) bool {
	return r.Status == http.StatusNotFound && !r.Get(codePath).Exists()
}

// ErrorCodes maps a provider's error codes to their Class, Wait and Rejected.
type ErrorCodes map[string]channels.Failure

// Classify classifies the response by the result code at path in its JSON body. A code that is neither success nor
// listed in codes is permanent with a 2xx status, and is classified by the status otherwise.
func (r Response) Classify(path, success string, codes ErrorCodes) error {
	if err := r.RequireField(path); err != nil {
		return err
	}
	code := r.Get(path).String()
	if mapped, ok := codes[code]; ok {
		if mapped.Rejected != 0 {
			return r.NewRejection(mapped.Rejected)
		}
		return r.NewFailure(mapped.Class, mapped.Wait)
	}
	if r.OK() && code != success {
		return r.NewFailure(channels.Permanent, 0)
	}
	return r.ClassifyStatus()
}

// ClassifyCreated classifies a response that has either a 2xx status and the created message's ID at idPath, or an error
// status and an error code at codePath.
func (r Response) ClassifyCreated(idPath, codePath string, codes ErrorCodes) error {
	if r.OK() {
		return r.RequireField(idPath)
	}
	return r.Classify(codePath, "", codes)
}

// RequireField returns a failure if the JSON body has no value at path. With a 2xx status the failure is temporary,
// because such a response comes from an intermediary, such as a proxy's sign-in page.
func (r Response) RequireField(path string) error {
	switch {
	case r.Get(path).Type != gjson.Null:
		return nil
	case r.OK():
		return channels.Temporaryf("response has no %q field: %w", path, channels.ResponseError(r.formatError()))
	}
	return r.ClassifyStatus()
}

// NewFailure returns a failure that quotes the response. Its Wait is the longer of wait and Retry-After.
func (r Response) NewFailure(class channels.Class, wait time.Duration) error {
	wait = max(wait, r.RetryAfter)
	if class == channels.Throttled && wait == 0 {
		wait = defaultThrottleDelay
	}
	return &channels.Failure{Class: class, Wait: min(wait, units.Day), Err: channels.ResponseError(r.formatError())}
}

// NewRejection returns a permanent failure after which the message is sent again without each of causes in turn.
func (r Response) NewRejection(causes channels.Decoration) error {
	return &channels.Failure{Class: channels.Permanent, Rejected: causes, Err: channels.ResponseError(r.formatError())}
}

// formatError formats the status and the body for an error message.
func (r Response) formatError() string {
	text := strings.TrimSpace("HTTP " + strconv.Itoa(r.Status) + " " + http.StatusText(r.Status))
	if r.Status/100 == 3 {
		return text + ": redirects are not followed; set the channel's URL to the redirect target"
	}
	if body := strings.TrimSpace(r.Body); body != "" {
		return text + ": " + body
	}
	return text
}

// parseRetryAfter parses a Retry-After value, in seconds or as a date. A valid value yields at least one second.
func parseRetryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds >= 0 {
		return max(SecondsToDuration(seconds), time.Second)
	}
	if date, err := http.ParseTime(header); err == nil {
		return max(date.Sub(now), time.Second)
	}
	return 0
}

// SecondsToDuration converts a retry delay from a response, capped at one day.
func SecondsToDuration(seconds float64) time.Duration {
	return time.Duration(min(seconds, units.Day.Seconds()) * float64(time.Second))
}
