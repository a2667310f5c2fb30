// Package etag computes entity tags, and evaluates the If-Match header of a request where the write happens: in its transaction.
package etag

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/tidings/tidings/internal/platform/errkind"
)

// Compute returns a quoted entity tag for the version that parts identify.
func Compute(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return fmt.Sprintf(`"%x"`, sum[:8])
}

type ifMatchKey struct{}

// NewContext returns a context for a request whose If-Match header is ifMatch.
func NewContext(ctx context.Context, ifMatch string) context.Context {
	return context.WithValue(ctx, ifMatchKey{}, ifMatch)
}

// Check returns an error of [errkind.KindStale] if the request of ctx has an If-Match header that does not match
// currentTag, which is empty if the resource does not exist. description names the resource in the error.
func Check(ctx context.Context, description, currentTag string) error {
	ifMatch, _ := ctx.Value(ifMatchKey{}).(string)
	if ifMatch == "" {
		return nil
	}
	if currentTag == "" {
		return errkind.Stalef("%s does not exist, so If-Match does not match", description)
	}
	for tag := range strings.SplitSeq(ifMatch, ",") {
		// A reverse proxy that compresses a response marks its tag as weak, and a shell removes the quotes.
		tag = strings.TrimPrefix(strings.TrimSpace(tag), "W/")
		if tag == "*" || strings.Trim(tag, `"`) == strings.Trim(currentTag, `"`) {
			return nil
		}
	}
	return errkind.Stalef("%s has changed since it was read: read it again, and repeat the change with its current ETag", description)
}
