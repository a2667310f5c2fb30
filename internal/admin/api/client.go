package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/tidings/tidings/internal/catalog"
)

// Client calls one server's admin API. It is safe for concurrent use.
// Requests are cancelled by their context. An error response is returned as an [*Error].
type Client struct {
	URL  string       // such as http://127.0.0.1:8080
	Key  string       // an API key
	HTTP *http.Client // replace it to customize TLS

	ifMatch string
}

// NewClient returns a client of the server at baseURL.
func NewClient(baseURL, key string) *Client {
	return &Client{URL: strings.TrimRight(baseURL, "/"), Key: key, HTTP: http.DefaultClient}
}

// Whoami returns the name, role and team of the client's API key, and the server's version and time zone.
func (c *Client) Whoami(ctx context.Context) (Identity, error) {
	return c.call[Identity](ctx, http.MethodGet, "/whoami", nil, nil)
}

// Stats returns rates, backlogs and the health of the channels.
func (c *Client) Stats(ctx context.Context) (Stats, error) {
	return c.call[Stats](ctx, http.MethodGet, "/stats", nil, nil)
}

func (c *Client) call[T any](ctx context.Context, method, path string, query url.Values, body any) (T, error) {
	var result T
	err := c.do(ctx, method, path, query, body, &result)
	return result, err
}

// do sends body as JSON and decodes the response into result. Either may be nil.
func (c *Client) do(ctx context.Context, method, path string, query url.Values, body, result any) error {
	response, err := c.sendRequest(ctx, method, path, query, body)
	if err != nil {
		return err
	}
	defer response.Close()
	data, err := io.ReadAll(response)
	if err == nil && result != nil {
		err = catalog.Unmarshal(data, result)
	}
	if err != nil {
		return fmt.Errorf("read response from %s: %w", c.URL, err)
	}
	return nil
}

// rawBody is a request body that is sent as it is, and not as JSON.
type rawBody struct {
	data        []byte
	contentType string
}

// sendRequest returns the body of a 2xx response, which the caller must close.
func (c *Client) sendRequest(ctx context.Context, method, path string, query url.Values, body any) (io.ReadCloser, error) {
	payload, contentType := new(bytes.Buffer), "application/json"
	if raw, ok := body.(rawBody); ok {
		payload, contentType = bytes.NewBuffer(raw.data), raw.contentType
	} else if body != nil {
		encoder := json.NewEncoder(payload)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+Prefix+path, payload)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = query.Encode()
	request.Header.Set("Authorization", "Bearer "+c.Key)
	request.Header.Set("Content-Type", contentType)
	if c.ifMatch != "" {
		request.Header.Set("If-Match", c.ifMatch)
	}
	response, err := c.HTTP.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", c.URL, errors.Unwrap(err))
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	apiErr := &Error{Status: response.StatusCode}
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(apiErr) != nil || apiErr.Message == "" {
		apiErr.Message = fmt.Sprintf("%s responded with %s", c.URL, response.Status)
	}
	return nil, apiErr
}

// addPageParams adds page and page_size to query. Zero selects the server's default.
func addPageParams(query url.Values, page, pageSize int) url.Values {
	if page != 0 {
		query.Set("page", strconv.Itoa(page))
	}
	if pageSize != 0 {
		query.Set("page_size", strconv.Itoa(pageSize))
	}
	return query
}

// newQuery returns the non-empty params as a query.
func newQuery(params map[string]string) url.Values {
	query := url.Values{}
	for name, value := range params {
		if value != "" {
			query.Set(name, value)
		}
	}
	return query
}
