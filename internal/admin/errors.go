package admin

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/contact/importer"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/platform/httpserver"
)

// responseByKind maps each error kind to its HTTP status and error code.
var responseByKind = map[errkind.Kind]api.Error{
	errkind.KindInvalid:   {Status: http.StatusBadRequest, Code: "invalid request"},
	errkind.KindNotFound:  {Status: http.StatusNotFound, Code: "not found"},
	errkind.KindConflict:  {Status: http.StatusConflict, Code: "conflict"},
	errkind.KindForbidden: {Status: http.StatusForbidden, Code: "forbidden"},
	errkind.KindStale:     {Status: http.StatusPreconditionFailed, Code: "precondition failed"},
}

// toAPIError returns the response body for err, or false if err is a database or NATS failure.
func toAPIError(err error) (*api.Error, bool) {
	classified, ok := errors.AsType[*errkind.Error](err)
	if !ok {
		return errors.AsType[*api.Error](err)
	}
	response := responseByKind[classified.Kind]
	response.Message = classified.Error()
	if fieldErr, ok := errors.AsType[*fielderror.Error](classified); ok {
		response.Field = fieldErr.Field
	}
	if rows, ok := errors.AsType[*importer.Errors](classified); ok {
		response.Line = rows.First[0].Line
	}
	return &response, true
}

func writeError(ctx *fasthttp.RequestCtx, err error) {
	response, ok := toAPIError(err)
	if !ok {
		httpserver.NewUnavailableError("the database or NATS failed: " + err.Error()).WriteResponse(ctx)
		return
	}
	httpserver.WriteJSON(ctx, response.Status, response)
	if len(ctx.Response.Header.Peek(fasthttp.HeaderRetryAfter)) == 0 {
		httpserver.SetStatusHeaders(ctx)
	}
}

func newParamError(name, format string, args ...any) error {
	return errkind.Invalid(fielderror.Wrap(name, fmt.Errorf(format, args...)))
}
