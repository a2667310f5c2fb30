package edge

import (
	"bytes"

	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/platform/httpserver"
)

// keyExtractors each read the API key from one part of a request.
var keyExtractors = []func(*fasthttp.RequestCtx) []byte{
	func(ctx *fasthttp.RequestCtx) []byte { return httpserver.ParseAuthorization(ctx, "Bearer") },
	httpserver.ParseBasicCredentials,
	func(ctx *fasthttp.RequestCtx) []byte { return ctx.QueryArgs().Peek("key") },
	func(ctx *fasthttp.RequestCtx) []byte { return ctx.QueryArgs().Peek("access_token") }, // CloudEvents webhook spec
	func(ctx *fasthttp.RequestCtx) []byte { return ctx.Request.Header.Peek("X-API-Key") },
	func(ctx *fasthttp.RequestCtx) []byte { return ctx.Request.Header.Peek(fasthttp.HeaderAuthorization) }, // Harbor adds no scheme
}

// authenticate tries every extractor, because the Authorization header may be meant for a reverse proxy.
func authenticate(ctx *fasthttp.RequestCtx, snap *snapshot.Snapshot) *snapshot.Source {
	for _, extractKey := range keyExtractors {
		if key := bytes.TrimSpace(extractKey(ctx)); len(key) > 0 {
			if source := snap.SourceByKey(string(key)); source != nil {
				return source
			}
		}
	}
	return nil
}
