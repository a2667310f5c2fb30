package api

import (
	"context"
	"net/http"
	"time"
)

// Subscription names a category, and either a contact or an address.
type Subscription struct {
	Category    string `json:"category"`
	Contact     string `json:"contact,omitempty"`
	Address     string `json:"address,omitempty"`
	AddressKind string `json:"address_kind,omitempty"` // only needed for an address that is neither a mail address nor a phone number
}

// OptOut says that a recipient gets no messages of a category. After an erasure it has no contact and no address.
type OptOut struct {
	ID string `json:"id"`
	Subscription
	Origin    string    `json:"origin"` // link or api
	CreatedAt time.Time `json:"created_at"`
}

// ListOptOuts returns a page of the opt-outs that match the non-empty fields of filter, newest first.
func (c *Client) ListOptOuts(ctx context.Context, filter Subscription, page, pageSize int) (Page[OptOut], error) {
	query := newQuery(map[string]string{
		"category": filter.Category, "contact": filter.Contact, "address": filter.Address, "address_kind": filter.AddressKind,
	})
	return c.call[Page[OptOut]](ctx, http.MethodGet, "/opt-outs", addPageParams(query, page, pageSize), nil)
}

// CreateOptOut opts a recipient out of a category, or returns the existing opt-out.
func (c *Client) CreateOptOut(ctx context.Context, subscription Subscription) (OptOut, error) {
	return c.call[OptOut](ctx, http.MethodPost, "/opt-outs", nil, subscription)
}
