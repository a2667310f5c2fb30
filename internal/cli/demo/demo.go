// Package demo runs a temporary Tidings server with sample rules, mock providers and traffic, all on loopback.
package demo

import (
	"context"
	"crypto/rand"
	_ "embed"
	"io"
	"log/slog"
	"os"
	"sync"

	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/app"
	"github.com/tidings/tidings/internal/catalog/file"
	"github.com/tidings/tidings/internal/catalog/service"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/platform/units"
)

//go:embed catalog.yaml
var catalogFile []byte

// Demo is a running demo.
type Demo struct {
	Client *api.Client // with the admin key

	dir       string
	service   *app.Service
	keyPrefix string // the API key of a source is this followed by its name

	dingtalk, wecom, bark, billing *mock.Server

	stopTraffic context.CancelFunc
	traffic     sync.WaitGroup
}

// Start returns once the server accepts requests. It reads no settings, so it cannot use a real server's data or ports.
func Start(ctx context.Context, version string) (*Demo, error) {
	dir, err := os.MkdirTemp("", "tidings-demo-")
	if err != nil {
		return nil, err
	}
	d := &Demo{
		dir: dir, keyPrefix: rand.Text(),
		dingtalk: mock.Start(mock.DingTalk), wecom: mock.Start(mock.WeCom),
		bark: mock.Start(mock.Bark), billing: mock.Start(mock.Webhook),
	}
	var trafficCtx context.Context
	trafficCtx, d.stopTraffic = context.WithCancel(context.Background())
	if err := d.startServer(ctx, version); err != nil {
		d.Stop()
		return nil, err
	}
	d.traffic.Go(func() { d.generateTraffic(trafficCtx) })
	return d, nil
}

func (d *Demo) startServer(ctx context.Context, version string) error {
	variables := map[string]any{
		"KEY_PREFIX": d.keyPrefix, "DINGTALK_URL": d.dingtalk.Config()["webhook_url"], "DINGTALK_SECRET": d.dingtalk.Config()["secret"],
		"WECOM_URL": d.wecom.Config()["webhook_url"], "BARK_URL": d.bark.Config()["url"], "BILLING_URL": d.billing.URL + "/orders",
	}
	parsed, err := file.Parse("the demo's catalog", catalogFile, func(name string) (string, bool) {
		value, ok := variables[name].(string)
		return value, ok
	})
	if err != nil {
		return err
	}
	cfg := config.Default()
	cfg.DataDir, cfg.Server.Port, cfg.NATS.Port, cfg.NATS.MaxBytes = d.dir, 0, 0, 512*units.MiB
	d.service, err = app.Start(ctx, cfg, app.Options{
		Log: slog.New(slog.DiscardHandler), Output: io.Discard, Version: version, // the console owns the terminal
		Prepare: func(ctx context.Context, catalogService *service.Catalog) error {
			_, err := catalogService.Apply(ctx, parsed.Document, api.ApplyOptions{})
			return parsed.LocateError(err)
		},
	})
	if err != nil {
		return err
	}
	d.Client = api.NewClient(d.service.URL, cfg.Server.AdminKey)
	return nil
}

// Stop ends the demo and removes its data.
func (d *Demo) Stop() {
	d.stopTraffic()
	d.traffic.Wait()
	if d.service != nil {
		d.service.Stop()
	}
	for _, provider := range []*mock.Server{d.dingtalk, d.wecom, d.bark, d.billing} {
		provider.Close()
	}
	_ = os.RemoveAll(d.dir) // best effort: it is a temporary directory
}
