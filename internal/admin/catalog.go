package admin

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/preset"
	"github.com/tidings/tidings/internal/catalog/service"
	"github.com/tidings/tidings/internal/dryrun"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/errkind"
)

// objectHandlers are the CRUD handlers of one catalog kind.
type objectHandlers struct {
	service *service.Catalog
	kind    catalog.Kind
}

func (o objectHandlers) list(r *request) (any, error) {
	return r.listPage(func(offset, limit int) ([]catalog.Object, int, error) {
		name := r.query.Get("name")
		if name == "" {
			return o.service.List(r.ctx, o.kind, offset, limit)
		}
		obj, err := o.service.GetByName(r.ctx, o.kind, name)
		if obj == nil {
			return []catalog.Object{}, 0, err
		}
		return []catalog.Object{obj}[min(offset, 1):], 1, err
	})
}

func (o objectHandlers) create(r *request) (any, error) {
	obj, err := r.decodeObject(o.kind)
	if err != nil {
		return nil, err
	}
	r.http.SetStatusCode(http.StatusCreated)
	return o.service.Create(r.ctx, obj)
}

func (o objectHandlers) get(r *request) (any, error) {
	key, err := r.parseObjectKey(o.kind, "id")
	if err != nil {
		return nil, err
	}
	return o.service.Get(r.ctx, key)
}

func (o objectHandlers) update(r *request) (any, error) { return o.patch(r, r.body) }

func (o objectHandlers) patch(r *request, fields []byte) (any, error) {
	key, err := r.parseObjectKey(o.kind, "id")
	if err != nil {
		return nil, err
	}
	return o.service.Update(r.ctx, key, fields)
}

func (o objectHandlers) delete(r *request) (any, error) {
	key, err := r.parseObjectKey(o.kind, "id")
	if err != nil {
		return nil, err
	}
	return nil, o.service.Delete(r.ctx, key)
}

// decodeObject decodes the body as a complete catalog object.
func (r *request) decodeObject(kind catalog.Kind) (catalog.Object, error) {
	obj, err := catalog.Decode(kind, r.body)
	if err != nil {
		return nil, errkind.Invalid(err)
	}
	return obj, nil
}

func (a *Admin) rotateKey(r *request) (any, error) {
	return objectHandlers{a.opts.Catalog, catalog.Sources}.patch(r, fmt.Appendf(nil, `{"api_key":%q}`, service.NewSourceKey()))
}

func (a *Admin) setRuleEnabled(enabled bool) handler {
	return func(r *request) (any, error) {
		return objectHandlers{a.opts.Catalog, catalog.Rules}.patch(r, fmt.Appendf(nil, `{"enabled":%t}`, enabled))
	}
}

func (a *Admin) setRuleChannelEnabled(enabled bool) handler {
	return func(r *request) (any, error) {
		rule, ruleErr := r.parseObjectKey(catalog.Rules, "id")
		channel, channelErr := r.parseObjectKey(catalog.Channels, "channel_id")
		if err := errors.Join(ruleErr, channelErr); err != nil {
			return nil, err
		}
		return a.opts.Catalog.SetRuleChannelEnabled(r.ctx, rule.ID, channel.ID, enabled)
	}
}

func (a *Admin) putSilence(r *request) (any, error) {
	silence, err := r.decodeObject(catalog.Silences)
	if err != nil {
		return nil, err
	}
	head, name := silence.Head(), r.pathParam("name")
	if name == "" || head.Name != "" && head.Name != name {
		return nil, newParamError("name", "is required in the path, and must equal the name in the body if that is set")
	}
	head.Name = name
	return a.opts.Catalog.Put(r.ctx, silence)
}

func (a *Admin) endSilence(r *request) (any, error) {
	return nil, a.opts.Catalog.EndSilence(r.ctx, r.pathParam("name"))
}

func (a *Admin) previewSilence(r *request) (any, error) {
	draft, err := r.decodeObject(catalog.Silences)
	if err != nil {
		return nil, err
	}
	return a.opts.MessageLog.CountSilenceMatches(r.ctx, *draft.(*catalog.Silence))
}

func (a *Admin) applyCatalog(r *request) (any, error) {
	dryRun, dryRunErr := r.parseBoolParam("dry_run")
	prune, pruneErr := r.parseBoolParam("prune")
	pruneContacts, pruneContactsErr := r.parseBoolParam("prune_contacts")
	if err := errors.Join(dryRunErr, pruneErr, pruneContactsErr); err != nil {
		return nil, err
	}
	return a.opts.Catalog.Apply(r.ctx, r.body, api.ApplyOptions{DryRun: dryRun, Prune: prune, PruneContacts: pruneContacts})
}

func (a *Admin) exportCatalog(r *request) (any, error) {
	document, tag, err := a.opts.Catalog.Export(r.ctx)
	if err != nil {
		return nil, err
	}
	r.http.Response.Header.Set(fasthttp.HeaderETag, tag)
	return a.addContacts(r, document)
}

func (a *Admin) listSharedNames(r *request) (any, error) {
	return a.opts.Catalog.ListSharedNames(r.ctx)
}

func listPresets(*request) (any, error) {
	var all []api.Preset
	for _, p := range preset.All {
		all = append(all, api.Preset{Name: p.Name, Description: p.Description, Template: p.Template})
	}
	return newSinglePage(all)
}

func (a *Admin) previewEvent(r *request) (any, error) {
	var input api.PreviewRequest
	var stored *message.Event
	err := r.decodeBody(&input)
	if err == nil && input.EventID != "" {
		stored, err = a.opts.MessageLog.GetEvent(r.ctx, input.EventID)
	}
	if err != nil {
		return nil, err
	}
	return dryrun.Preview(r.ctx, a.opts.Replica.Snapshot(), a.opts.Keys, a.opts.Directory, a.opts.OptOuts.Registry, input, stored, time.Now())
}
