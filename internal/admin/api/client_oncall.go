package api

import (
	"context"
	"net/http"
	"net/url"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/report"
)

// The wire types of schedules and heartbeats.
type (
	// OnCall says who is on call in a schedule.
	OnCall = report.OnCall
	// Shift is a period in which contacts are on call.
	Shift = report.Shift
	// HeartbeatStatus is the current state of a heartbeat.
	HeartbeatStatus = report.HeartbeatStatus
)

// GetOnCall returns who is on call in a schedule at a time in its zone, or now if at is empty.
func (c *Client) GetOnCall(ctx context.Context, scheduleID int64, at string) (OnCall, error) {
	return c.call[OnCall](ctx, http.MethodGet, objectPath(catalog.Schedules, scheduleID)+"/on-call", url.Values{"at": {at}}, nil)
}

// ListOnCall is [Client.GetOnCall] for every schedule, in order of name.
func (c *Client) ListOnCall(ctx context.Context, at string) ([]OnCall, error) {
	return c.readAllPages[OnCall](ctx, "/schedules/on-call", url.Values{"at": {at}})
}

// AddOverride adds an ad hoc override to a schedule, and returns it with its times resolved.
// From defaults to now, and Until, which may be a duration, to the end of the shift.
func (c *Client) AddOverride(ctx context.Context, scheduleID int64, override catalog.Override) (catalog.Override, error) {
	return c.call[catalog.Override](ctx, http.MethodPost, objectPath(catalog.Schedules, scheduleID)+"/overrides", nil, override)
}

// ListHeartbeatStatuses returns the status of every heartbeat, in order of name.
func (c *Client) ListHeartbeatStatuses(ctx context.Context) ([]HeartbeatStatus, error) {
	return c.readAllPages[HeartbeatStatus](ctx, "/heartbeats/status", url.Values{})
}

func (c *Client) readAllPages[T any](ctx context.Context, path string, query url.Values) ([]T, error) {
	all := []T{}
	for number := 1; ; number++ {
		page, err := c.call[Page[T]](ctx, http.MethodGet, path, addPageParams(query, number, MaxPageSize), nil)
		all = append(all, page.Data...)
		if err != nil || len(page.Data) < MaxPageSize {
			return all, err
		}
	}
}
