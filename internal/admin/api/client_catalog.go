package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/tidings/tidings/internal/catalog"
)

// List returns a page of the objects of a kind, oldest first. A non-empty name filters by exact name.
func (c *Client) List(ctx context.Context, kind catalog.Kind, name string, page, pageSize int) (Page[catalog.Object], error) {
	query := newQuery(map[string]string{"name": name})
	raw, err := c.call[Page[json.RawMessage]](ctx, http.MethodGet, kind.Path(), addPageParams(query, page, pageSize), nil)
	objects := Page[catalog.Object]{Total: raw.Total, Page: raw.Page, PageSize: raw.PageSize}
	for _, data := range raw.Data {
		obj := catalog.New(kind)
		if err := catalog.Unmarshal(data, obj); err != nil {
			return objects, err
		}
		objects.Data = append(objects.Data, obj)
	}
	return objects, err
}

// All returns every object of a kind, oldest first.
func (c *Client) All(ctx context.Context, kind catalog.Kind) ([]catalog.Object, error) {
	var all []catalog.Object
	for number := 1; ; number++ {
		page, err := c.List(ctx, kind, "", number, MaxPageSize)
		all = append(all, page.Data...)
		if err != nil || len(page.Data) < MaxPageSize {
			return all, err
		}
	}
}

// Get returns an object, with its credentials masked.
func (c *Client) Get(ctx context.Context, kind catalog.Kind, id int64) (catalog.Object, error) {
	return c.requestObject(ctx, kind, http.MethodGet, objectPath(kind, id), nil)
}

// Create saves a new object. fields is any value that encodes to the object's JSON, such as a map, a
// json.RawMessage or an object from [catalog.New]. A new source is returned with its API key.
func (c *Client) Create(ctx context.Context, kind catalog.Kind, fields any) (catalog.Object, error) {
	return c.requestObject(ctx, kind, http.MethodPost, kind.Path(), fields)
}

// Update changes the given fields. A nil value resets a field to its default; a channel's config is merged by key.
func (c *Client) Update(ctx context.Context, kind catalog.Kind, id int64, fields any) (catalog.Object, error) {
	return c.requestObject(ctx, kind, http.MethodPut, objectPath(kind, id), fields)
}

// Delete removes an object.
func (c *Client) Delete(ctx context.Context, kind catalog.Kind, id int64) error {
	return c.do(ctx, http.MethodDelete, objectPath(kind, id), nil, nil, nil)
}

func (c *Client) requestObject(ctx context.Context, kind catalog.Kind, method, path string, body any) (catalog.Object, error) {
	obj := catalog.New(kind)
	if err := c.do(ctx, method, path, nil, body, obj); err != nil {
		return nil, err
	}
	return obj, nil
}

func objectPath(kind catalog.Kind, id int64) string { return fmt.Sprintf("%s/%d", kind.Path(), id) }

// RotateKey replaces a source's API key. Only this response contains the new key.
func (c *Client) RotateKey(ctx context.Context, sourceID int64) (*catalog.Source, error) {
	return c.call[*catalog.Source](ctx, http.MethodPost, objectPath(catalog.Sources, sourceID)+"/rotate-key", nil, nil)
}

// SetRuleEnabled enables or disables a rule.
func (c *Client) SetRuleEnabled(ctx context.Context, ruleID int64, enabled bool) (*catalog.Rule, error) {
	return c.call[*catalog.Rule](ctx, http.MethodPatch, objectPath(catalog.Rules, ruleID)+enablePath(enabled), nil, nil)
}

// SetRuleChannelEnabled enables or disables one of a rule's channels.
func (c *Client) SetRuleChannelEnabled(ctx context.Context, ruleID, channelID int64, enabled bool) (*catalog.Rule, error) {
	path := objectPath(catalog.Rules, ruleID) + objectPath(catalog.Channels, channelID) + enablePath(enabled)
	return c.call[*catalog.Rule](ctx, http.MethodPatch, path, nil, nil)
}

func enablePath(enabled bool) string {
	if enabled {
		return "/enable"
	}
	return "/disable"
}

// PutSilence creates or replaces the silence named silence.Name.
func (c *Client) PutSilence(ctx context.Context, silence *catalog.Silence) (*catalog.Silence, error) {
	return c.call[*catalog.Silence](ctx, http.MethodPut, silencePath(silence.Name), nil, silence)
}

// EndSilence deletes the silence of this name, if there is one.
func (c *Client) EndSilence(ctx context.Context, name string) error {
	return c.do(ctx, http.MethodDelete, silencePath(name), nil, nil, nil)
}

func silencePath(name string) string { return "/silences/by-name/" + url.PathEscape(name) }

// CountSilenceMatches counts the recent events that draft would have matched. It saves nothing.
func (c *Client) CountSilenceMatches(ctx context.Context, draft *catalog.Silence) (SilenceMatches, error) {
	return c.call[SilenceMatches](ctx, http.MethodPost, "/silences/preview", nil, draft)
}

// ChannelTypes returns the supported channel types.
func (c *Client) ChannelTypes(ctx context.Context) ([]ChannelType, error) {
	page, err := c.call[Page[ChannelType]](ctx, http.MethodGet, "/channel-types", nil, nil)
	return page.Data, err
}

// Presets returns the built-in webhook senders with their templates.
func (c *Client) Presets(ctx context.Context) ([]Preset, error) {
	page, err := c.call[Page[Preset]](ctx, http.MethodGet, "/presets", nil, nil)
	return page.Data, err
}

// TestChannel sends a test message through a channel, enabled or not.
func (c *Client) TestChannel(ctx context.Context, channelID int64, request TestRequest) (TestResult, error) {
	return c.call[TestResult](ctx, http.MethodPost, objectPath(catalog.Channels, channelID)+"/test", nil, request)
}

// Apply atomically updates the catalog to match document, which is any value that encodes to the JSON
// that [catalog.DecodeDocument] reads. On failure, [Error.Field] is a path such as rules[3].event.
func (c *Client) Apply(ctx context.Context, document any, options ApplyOptions) (Diff, error) {
	query := url.Values{"dry_run": {strconv.FormatBool(options.DryRun)}, "prune": {strconv.FormatBool(options.Prune)}}
	if options.PruneContacts {
		query.Set("prune_contacts", "true")
	}
	if data, isEncoded := document.(json.RawMessage); isEncoded { // encoding it again would copy it twice
		document = rawBody{data, "application/json"}
	}
	return c.call[Diff](ctx, http.MethodPost, "/catalog/apply", query, document)
}

// Export returns the whole catalog. Applying it changes nothing.
func (c *Client) Export(ctx context.Context) (Catalog, error) {
	return c.call[Catalog](ctx, http.MethodGet, "/catalog/export", nil, nil)
}
