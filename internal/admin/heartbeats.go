package admin

import (
	"slices"
	"time"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/platform/errkind"
)

func (a *Admin) listHeartbeatStatuses(r *request) (any, error) {
	heartbeats := slices.DeleteFunc(a.opts.Replica.Snapshot().Heartbeats(), func(h *snapshot.Heartbeat) bool { return !r.principal.CanAccess(h.Team) })
	return r.listPage(func(offset, limit int) ([]api.HeartbeatStatus, int, error) {
		statuses, err := a.opts.Heartbeats.ListStatuses(r.ctx, slicePage(heartbeats, offset, limit), time.Now())
		return statuses, len(heartbeats), err
	})
}

func (a *Admin) getHeartbeatStatus(r *request) (any, error) {
	key, err := r.parseObjectKey(catalog.Heartbeats, "id")
	if err != nil {
		return nil, err
	}
	h := a.opts.Replica.Snapshot().HeartbeatByID(key.ID)
	if h == nil || !r.principal.CanAccess(h.Team) {
		return nil, errkind.NotFoundf("there is no heartbeat with id %d", key.ID)
	}
	statuses, err := a.opts.Heartbeats.ListStatuses(r.ctx, []*snapshot.Heartbeat{h}, time.Now())
	if err != nil {
		return nil, err
	}
	return statuses[0], nil
}
