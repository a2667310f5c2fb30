package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidings/tidings/bus/client"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
)

// sendTimeout prevents a cron job from hanging on an unresponsive server.
const sendTimeout = 30 * time.Second

var errSendTimeout = fmt.Errorf("request timed out after %v: the event may or may not have been stored", sendTimeout)

// sendWithSourceKey posts an event to the edge, authenticated by a source's API key.
func (s *session) sendWithSourceKey(ctx context.Context, event string, header http.Header, body []byte) error {
	address := s.URL + api.Prefix + "/notify" + addPrefix("?event=", url.QueryEscape(event))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = header
	header.Set("Authorization", "Bearer "+s.Key)
	response, err := s.HTTP.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var result client.Receipt
	responseBody, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if err != nil || json.Unmarshal(responseBody, &result) != nil || result.ID == "" && result.Error == "" {
		return fmt.Errorf("%s returned %s with a body that is not a Tidings response", s.URL, response.Status)
	}
	printErr := s.out.printResult(json.RawMessage(responseBody), func() {
		if result.Error == "" {
			s.out.printIngestResult(result)
		}
	})
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return errors.New("unauthorized: API key does not match an enabled source, or the signature is missing or invalid; with the admin key, use --source")
	case result.Error != "":
		return errors.New(result.Error + addPrefix(": ", result.Message))
	}
	return printErr
}

// sendAsSource posts an event on behalf of a source, with the admin key.
func (s *session) sendAsSource(ctx context.Context, sourceName, event string, body []byte) error {
	if !utf8.Valid(body) {
		return errors.New("the body is not UTF-8: convert it, or send it with a source's key and -H 'Content-Type: text/plain; charset=NAME'")
	}
	source, err := s.findSource(ctx, sourceName)
	if err != nil {
		return err
	}
	response, err := s.SendEvent(ctx, source.ID, api.EventRequest{Event: event, Body: api.Body(body)})
	if err != nil {
		return err
	}
	failed := len(response.Channels) == 0 && len(response.Errors) > 0
	printErr := s.out.printResult(response, func() {
		switch {
		case len(response.Channels) > 0:
			s.out.printIngestResult(client.Receipt{ID: response.ID, Channels: response.Channels, Errors: response.Errors})
		case !failed:
			reason := s.findUndeliveredReason(ctx, response.ID)
			s.out.printIngestResult(client.Receipt{ID: response.ID, Reason: reason, Accepted: reason == ""})
		}
	})
	if failed {
		if source.ParseMode == catalog.ParseJSON && !bytes.ContainsAny(body, "{[") {
			response.Errors = append(response.Errors, "this source expects JSON, so pass fields, such as text=Hello")
		}
		return fmt.Errorf("event %s is stored, but failed: %s", response.ID, strings.Join(response.Errors, "; "))
	}
	return printErr
}

// findSource returns the source with the given name. If name is empty, it returns the only source.
func (s *session) findSource(ctx context.Context, name string) (*catalog.Source, error) {
	found, err := s.List(ctx, catalog.Sources, name, 0, 0)
	var names []string
	for _, source := range found.Data {
		names = append(names, source.Head().Name)
	}
	switch {
	case err != nil:
		return nil, err
	case len(names) == 1:
		return found.Data[0].(*catalog.Source), nil
	case name != "":
		return nil, fmt.Errorf("there is no source named %q", name)
	case len(names) == 0:
		return nil, errors.New(`the server has no source yet: add one with "tidings console" or "tidings apply"`)
	}
	return nil, fmt.Errorf("--source is required; sources include %s", strings.Join(names, ", "))
}

// findUndeliveredReason polls the log for the reason why an event has no delivery. It returns "" if none appears within a second.
func (s *session) findUndeliveredReason(ctx context.Context, eventID string) string {
	for range 20 {
		time.Sleep(50 * time.Millisecond) // records are written after the ingest result
		page, _ := s.Logs(ctx, api.Filter{EventID: eventID}, 0, 0)
		var reasons []string
		for _, record := range page.Data {
			if record.ChannelID != 0 && record.Content != "" {
				return "" // the event has a delivery; the ingest result timed out
			}
			reasons = append(reasons, string(record.Status)+addPrefix(" in rule ", record.Rule)+addPrefix(": ", record.ErrorMsg))
		}
		if len(reasons) > 0 {
			return strings.Join(reasons, "; ")
		}
	}
	return ""
}

func (o *output) printIngestResult(result client.Receipt) {
	switch {
	case len(result.Channels) > 0:
		o.printLinef("Event %s was accepted for delivery to %s.", result.ID, strings.Join(result.Channels, ", "))
	case result.Accepted:
		o.printLinef("Event %s is stored. To see its status: tidings logs --event-id %[1]s", result.ID)
	case result.Matched && result.Reason == "":
		o.printLinef("Event %s was not sent: no channel is enabled.", result.ID)
	default:
		o.printLinef("Event %s was not sent: %s.", result.ID, cmp.Or(result.Reason, "no rule matches"))
	}
	for _, problem := range result.Errors {
		printNotice("Warning: %s", problem)
	}
}
