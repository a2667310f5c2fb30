package admin

import (
	"bufio"
	"context"
	"encoding/json/v2"
	"errors"
	"mime"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/contact/importer"
	contactservice "github.com/tidings/tidings/internal/contact/service"
	"github.com/tidings/tidings/internal/platform/errkind"
)

const (
	// importTimeout replaces requestTimeout, because the largest body has about 500,000 contacts.
	importTimeout    = 10 * time.Minute
	progressInterval = 250 * time.Millisecond
)

func (a *Admin) importContacts(r *request) (any, error) {
	dryRun, dryRunErr := r.parseBoolParam("dry_run")
	withProgress, progressErr := r.parseBoolParam("progress")
	if err := errors.Join(dryRunErr, progressErr); err != nil {
		return nil, err
	}
	_, mediaParams, _ := mime.ParseMediaType(string(r.http.Request.Header.ContentType())) // any type is accepted
	rows, err := importer.Parse(r.body, mediaParams["charset"])
	if err != nil {
		return nil, errkind.Invalid(err)
	}
	runImport := func(onProgress func(api.ContactImport)) (api.ContactImport, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), importTimeout)
		defer cancel()
		return a.opts.Contacts.Import(ctx, rows, contactservice.ImportOptions{DryRun: dryRun, OnProgress: onProgress})
	}
	if !withProgress {
		return runImport(nil)
	}
	r.http.SetContentType("application/x-ndjson")
	r.http.Response.Header.Set("X-Accel-Buffering", "no") // disables nginx's response buffering
	r.http.SetBodyStreamWriter(func(w *bufio.Writer) { streamImport(w, runImport) })
	return nil, nil
}

// streamImport writes the progress of an import, and then its outcome. The import runs in
// another goroutine, because it holds the database's write lock and must not wait for the client.
func streamImport(w *bufio.Writer, runImport func(onProgress func(api.ContactImport)) (api.ContactImport, error)) {
	var progress atomic.Pointer[api.ContactImport]
	progress.Store(new(api.ContactImport))
	done := make(chan api.ImportEvent, 1)
	go func() {
		result, err := runImport(func(counts api.ContactImport) { progress.Store(&counts) })
		done <- newImportOutcome(result, err)
	}()
	// An import is completed even if its client has disconnected, so write errors are ignored.
	writeEvent := func(event api.ImportEvent) {
		_ = json.MarshalWrite(w, event)
		_ = w.WriteByte('\n')
		_ = w.Flush()
	}
	for ticks := time.Tick(progressInterval); ; {
		select {
		case <-ticks:
			writeEvent(api.ImportEvent{Progress: progress.Load()})
		case outcome := <-done:
			writeEvent(outcome)
			return
		}
	}
}

func newImportOutcome(result api.ContactImport, err error) api.ImportEvent {
	if err == nil {
		return api.ImportEvent{Result: &result}
	}
	response, ok := toAPIError(err)
	if !ok {
		response = &api.Error{Code: "unavailable", Message: "the database or NATS failed: " + err.Error()}
	}
	return api.ImportEvent{Error: response}
}
