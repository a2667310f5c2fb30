package edge

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/bus/client"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/httpserver"
)

// response is the outcome of a request. It has both an eventID and an err if the event was stored and then failed, as on a parse error.
type response struct {
	eventID    string // empty if the event was not stored
	submission pipeline.Submission
	err        *httpserver.HTTPError
	retryAfter int // in seconds, if longer than the default of 1
}

// newResponse returns the response for a submitted event. storeErr is the error from the ingester, if any.
func newResponse(eventID string, submission pipeline.Submission, storeErr error) response {
	if storeErr != nil {
		return response{err: httpserver.NewUnavailableError(storeErr.Error())}
	}
	r := response{eventID: eventID, submission: submission}
	if !submission.HasResult {
		return r
	}
	cause := strings.Join(submission.Result.Errors, "; ")
	switch submission.Result.Outcome {
	case message.ParseFailed:
		r.err = &httpserver.HTTPError{Status: fasthttp.StatusBadRequest, Code: "parse failed", Message: cause}
	case message.RenderFailed:
		r.err = &httpserver.HTTPError{Status: fasthttp.StatusUnprocessableEntity, Code: "template render failed", Message: cause}
	case message.Overloaded:
		r.err = httpserver.NewUnavailableError(cause)
	}
	return r
}

func (r *response) statusCode() int {
	switch {
	case r.err != nil:
		return r.err.Status
	case r.submission.HasResult:
		return fasthttp.StatusOK
	default:
		return fasthttp.StatusAccepted
	}
}

// buildReceipt returns the fields that HTTP and NATS responses have in common.
func (r *response) buildReceipt() *client.Receipt {
	receipt, result := &client.Receipt{ID: r.eventID}, &r.submission.Result
	switch {
	case r.err != nil:
		receipt.Error, receipt.Message = r.err.Code, r.err.Message
		if r.err.Status == fasthttp.StatusTooManyRequests {
			receipt.RetryAfter = max(r.retryAfter, 1)
		}
	case !r.submission.HasResult:
		receipt.Accepted, receipt.Errors = true, result.Errors
	case result.Outcome == message.Accepted:
		receipt.Matched, receipt.Accepted = true, true
		receipt.Channels, receipt.Errors = result.Channels, result.Errors
	case result.Outcome == message.Suppressed:
		receipt.Matched, receipt.Filtered = true, true
		receipt.Reason, receipt.DuplicateOf = result.Reason, result.DuplicateOf
	case result.Outcome == message.NoChannel:
		receipt.Matched, receipt.Sent = true, new(0)
	}
	return receipt
}

// buildNATSReceipt adds the status, and for a stored event the fields of a JetStream publish acknowledgement.
func (r *response) buildNATSReceipt() *client.Receipt {
	receipt := r.buildReceipt()
	receipt.Status, receipt.Stream, receipt.Sequence = r.statusCode(), r.submission.Stream, r.submission.Sequence
	receipt.Duplicate = r.submission.HasResult && r.submission.Result.Reason == message.ReasonDuplicate
	return receipt
}

// unmatchedReceipt encodes "matched":false, which means that no rule matched. Errors and 202 responses omit the field.
type unmatchedReceipt struct {
	Matched bool `json:"matched"`
	*client.Receipt
}

var jsonOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true))

func encodeReceipt(receipt *client.Receipt) []byte {
	var value any = receipt
	if receipt.Error == "" && !receipt.Accepted && !receipt.Matched {
		value = &unmatchedReceipt{Receipt: receipt}
	}
	data, _ := json.Marshal(value, jsonOptions) // strings, numbers and booleans cannot fail
	return data
}
