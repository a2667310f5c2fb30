package api

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strconv"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/report"
)

type (
	// ContactImport is [report.ContactImport], under the name that clients use.
	ContactImport = report.ContactImport
	// ErasureRequest is [report.ErasureRequest], under the name that clients use.
	ErasureRequest = report.ErasureRequest
	// Erasure is [report.Erasure], under the name that clients use.
	Erasure = report.Erasure
)

// ImportEvent is a line in the response to an import with progress=true. One field is set, and the last line has Result or Error.
type ImportEvent struct {
	Progress *ContactImport `json:"progress,omitzero"`
	Result   *ContactImport `json:"result,omitzero"`
	Error    *Error         `json:"error,omitzero"`
}

// ImportOptions control [Client.ImportContacts].
type ImportOptions struct {
	DryRun     bool
	Charset    string              // of the file; empty for UTF-8
	OnProgress func(ContactImport) // if set, is called with the counts so far
}

// ListContacts returns a page of the contacts that match filter, oldest first. filter.Team is ignored.
func (c *Client) ListContacts(ctx context.Context, filter contact.Filter, page, pageSize int) (Page[*contact.Contact], error) {
	query := url.Values{"name": {filter.Name}, "tag": {filter.Tag}, "q": {filter.Text}}
	return c.call[Page[*contact.Contact]](ctx, http.MethodGet, "/contacts", addPageParams(query, page, pageSize), nil)
}

// GetContact returns the contact with the given name.
func (c *Client) GetContact(ctx context.Context, name string) (*contact.Contact, error) {
	return c.call[*contact.Contact](ctx, http.MethodGet, formatContactPath(name), nil, nil)
}

// GetContactByID returns the contact with the given ID.
func (c *Client) GetContactByID(ctx context.Context, id int64) (*contact.Contact, error) {
	return c.call[*contact.Contact](ctx, http.MethodGet, objectPath(catalog.Contacts, id), nil, nil)
}

// CreateContact saves a new contact. fields is any value that encodes to its JSON.
func (c *Client) CreateContact(ctx context.Context, fields any) (*contact.Contact, error) {
	return c.call[*contact.Contact](ctx, http.MethodPost, "/contacts", nil, fields)
}

// PutContact creates or replaces the contact named person.Name.
func (c *Client) PutContact(ctx context.Context, person *contact.Contact) (*contact.Contact, error) {
	return c.call[*contact.Contact](ctx, http.MethodPut, formatContactPath(person.Name), nil, person)
}

// UpdateContact changes the given fields. Addresses and attributes are merged by key, and a nil value removes a key or a field.
func (c *Client) UpdateContact(ctx context.Context, id int64, fields any) (*contact.Contact, error) {
	return c.call[*contact.Contact](ctx, http.MethodPut, objectPath(catalog.Contacts, id), nil, fields)
}

// DeleteContact removes a contact, and keeps its records.
func (c *Client) DeleteContact(ctx context.Context, name string) error {
	return c.do(ctx, http.MethodDelete, formatContactPath(name), nil, nil, nil)
}

// Erase removes a person's contact, records and events.
func (c *Client) Erase(ctx context.Context, request ErasureRequest, dryRun bool) (Erasure, error) {
	return c.call[Erasure](ctx, http.MethodPost, "/erasures", url.Values{"dry_run": {strconv.FormatBool(dryRun)}}, request)
}

func formatContactPath(name string) string { return "/contacts/by-name/" + url.PathEscape(name) }

// ImportContacts creates or updates the contacts of a CSV or NDJSON file. If a row is invalid, it changes nothing.
func (c *Client) ImportContacts(ctx context.Context, file []byte, options ImportOptions) (ContactImport, error) {
	query := url.Values{"dry_run": {strconv.FormatBool(options.DryRun)}, "progress": {"true"}}
	contentType := mime.FormatMediaType("text/plain", map[string]string{"charset": cmp.Or(options.Charset, "utf-8")})
	response, err := c.sendRequest(ctx, http.MethodPost, "/contacts/import", query, rawBody{file, contentType})
	if err != nil {
		return ContactImport{}, err
	}
	defer response.Close()
	for decoder := jsontext.NewDecoder(response); ; {
		var event ImportEvent
		switch err := json.UnmarshalDecode(decoder, &event); {
		case err != nil:
			return ContactImport{}, fmt.Errorf("read response from %s: %w; the import may still complete, and is safe to repeat", c.URL, err)
		case event.Error != nil:
			return ContactImport{}, event.Error
		case event.Result != nil:
			return *event.Result, nil
		case event.Progress != nil && options.OnProgress != nil:
			options.OnProgress(*event.Progress)
		}
	}
}

// ExportWithContacts is [Client.Export] with all contacts.
func (c *Client) ExportWithContacts(ctx context.Context) (Catalog, error) {
	return c.call[Catalog](ctx, http.MethodGet, "/catalog/export", url.Values{"contacts": {"true"}}, nil)
}
