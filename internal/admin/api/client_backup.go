package api

import (
	"context"
	"io"
	"net/http"
)

// OpenBackup returns a gzip-compressed tar archive of the server's data directory, without its key files. The caller must close it.
func (c *Client) OpenBackup(ctx context.Context) (io.ReadCloser, error) {
	return c.sendRequest(ctx, http.MethodGet, "/backup", nil, nil)
}
