package admin

import (
	"errors"

	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/platform/errkind"
)

func (a *Admin) streamBackup(r *request) (any, error) {
	if a.opts.Backup == nil {
		return nil, errkind.Conflict(errors.New("this installation uses an external NATS server or MySQL: dump the database instead, and protect NATS with replicas"))
	}
	ctx, cancel := r.newLongRunningContext()
	defer cancel()
	action := a.opts.AuditLog.NewAction(r.ctx, audit.Create, audit.KindBackups, "", "")
	if err := action.Begin(); err != nil {
		return nil, err
	}
	archive, err := a.opts.Backup.Open(ctx)
	if err != nil {
		return nil, err
	}
	action.End(nil)
	r.http.SetContentType("application/gzip")
	r.http.SetBodyStream(archive, -1) // fasthttp closes it
	return nil, nil
}
