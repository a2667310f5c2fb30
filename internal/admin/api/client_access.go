package api

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/catalog"
)

// IfMatch returns a client whose writes fail with status 412 unless etag is the current ETag of their object. See [IsStale].
// An empty etag makes them unconditional.
func (c *Client) IfMatch(etag string) *Client {
	conditional := *c
	conditional.ifMatch = etag
	return &conditional
}

// IsStale reports whether err is a 412 response: the object has changed since its ETag was read.
func IsStale(err error) bool { return StatusOf(err) == http.StatusPreconditionFailed }

// CreateAPIKey creates a named key. Only this response contains its value.
// [Client.List] and [Client.Delete] with [catalog.APIKeys] list and revoke keys.
func (c *Client) CreateAPIKey(ctx context.Context, key *catalog.APIKey) (*catalog.APIKey, error) {
	return c.call[*catalog.APIKey](ctx, http.MethodPost, catalog.APIKeys.Path(), nil, key)
}

// ListSharedNames returns, by kind, the names of the objects without a team, which every team may refer to.
func (c *Client) ListSharedNames(ctx context.Context) (map[catalog.Kind][]string, error) {
	return c.call[map[catalog.Kind][]string](ctx, http.MethodGet, "/catalog/shared", nil, nil)
}

// ListAuditEntries returns a page of the audit log, newest first.
func (c *Client) ListAuditEntries(ctx context.Context, filter audit.Filter, page, pageSize int) (Page[*audit.Entry], error) {
	query := newQuery(map[string]string{"actor": filter.Actor, "action": filter.Action, "kind": filter.Kind, "name": filter.Name, "team": filter.Team})
	for name, at := range map[string]time.Time{"since": filter.Since, "until": filter.Until} {
		if !at.IsZero() {
			query.Set(name, at.Format(time.RFC3339Nano))
		}
	}
	return c.call[Page[*audit.Entry]](ctx, http.MethodGet, "/audit-logs", addPageParams(query, page, pageSize), nil)
}

// GetAuditEntry returns one entry of the audit log.
func (c *Client) GetAuditEntry(ctx context.Context, id int64) (*audit.Entry, error) {
	return c.call[*audit.Entry](ctx, http.MethodGet, fmt.Sprintf("/audit-logs/%d", id), nil, nil)
}

// Revert restores the object of entry to its state before that change, and returns its fields.
// If the change created the object, Revert deletes it and returns nil.
func (c *Client) Revert(ctx context.Context, entry *audit.Entry) (map[string]any, error) {
	path := fmt.Sprintf("/audit-logs/%d/revert", entry.ID)
	if entry.Before == nil {
		return nil, c.do(ctx, http.MethodPost, path, nil, nil, nil)
	}
	return c.call[map[string]any](ctx, http.MethodPost, path, nil, nil)
}
