package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/harness"
	"github.com/tidings/tidings/stages/edge"
)

// bench holds the state that all runs share.
type bench struct {
	dir, tidings, alertmanager string
	profileDir                 string // output directory for profiles, or empty
	alertCount                 int    // of the refresh workload
	keyCount                   int    // of the keys workload
	roundCount, backlogSize    int
	sink                       *sink
	contactCount               int
	channelCount, silenceCount int
	search                     searchOptions
	mysql                      *harness.MySQL // started when first needed
}

// sample is one run of one workload, on a fresh process.
type sample struct {
	loadResult
	cpu    time.Duration // per message
	peakMB int
	logLag time.Duration // from the last delivery until SQL has every record
}

func (b *bench) measure(ctx context.Context, w workload) (sample, error) {
	if w.alertmanager {
		return b.measureAlertmanager(ctx, w.load)
	}
	if w.usesContacts {
		w.load.shardCount = b.contactCount
	}
	server, err := b.startTidings(ctx, w)
	if err != nil {
		return sample{}, err
	}
	defer removeServer(server)
	post := newHTTPPoster(server.URL+edge.Path, sourceKey)
	if w.load.batchSize > 0 {
		post = newHTTPPoster(server.URL+edge.BatchPath, sourceKey)
	}
	if w.nats {
		conn, err := nats.Connect(server.NATSURL, nats.UserInfo(sourceName, sourceKey))
		if err != nil {
			return sample{}, err
		}
		defer conn.Close()
		post = newNATSPoster(conn, "tidings.in."+sourceName)
	}
	if b.profileDir != "" {
		profiled := make(chan struct{})
		defer func() { <-profiled }()
		go func() {
			defer close(profiled)
			b.saveProfiles(ctx, server, w.name)
		}()
	}
	s, err := b.collectSample(ctx, server.Process, w.load, post)
	if err != nil {
		return s, fmt.Errorf("%w\n%s", err, server.Output())
	}
	err = waitForRecords(ctx, server, api.Filter{Statuses: []message.Status{message.Success}}, w.load.eventCount*w.load.copies)
	s.logLag = time.Since(s.endedAt)
	_, s.peakMB = server.Memory()
	return s, err
}

func (b *bench) collectSample(ctx context.Context, p *harness.Process, l load, post posterFactory) (s sample, err error) {
	before := p.CPU()
	s.loadResult, err = b.sink.runLoad(ctx, l, post)
	s.cpu = (p.CPU() - before) / time.Duration(l.eventCount*l.copies)
	_, s.peakMB = p.Memory()
	return s, err
}

func waitForRecords(ctx context.Context, server *harness.Tidings, filter api.Filter, expected int) error {
	return server.WaitUntil(ctx, fmt.Sprintf("the log has %d records with status %v", expected, filter.Statuses), func() bool {
		page, err := server.Client.Logs(ctx, filter, 1, 1)
		return err == nil && page.Total == expected
	})
}

func (b *bench) startTidings(ctx context.Context, w workload) (server *harness.Tidings, err error) {
	var env []string
	if w.mysql {
		if env, err = b.createMySQLDatabase(ctx); err != nil {
			return nil, err
		}
	}
	if server, err = harness.StartTidings(ctx, b.tidings, filepath.Join(b.dir, "run"), env); err != nil {
		return nil, err
	}
	if w.usesContacts {
		if err := importContacts(ctx, server, b.contactCount); err != nil {
			removeServer(server)
			return nil, err
		}
	}
	catalog := newBaseCatalog(b.sink.url)
	if w.modify != nil {
		w.modify(catalog)
	}
	if _, err = server.Client.Apply(ctx, catalog, api.ApplyOptions{}); err != nil {
		removeServer(server)
		return nil, err
	}
	return server, nil
}

// createMySQLDatabase returns the environment variables of a new database.
func (b *bench) createMySQLDatabase(ctx context.Context) (env []string, err error) {
	if b.mysql == nil {
		if b.mysql, err = harness.StartMySQL(ctx, filepath.Join(b.dir, "mysql")); err != nil {
			return nil, err
		}
	}
	return b.mysql.NewDatabase(ctx)
}

func removeServer(server *harness.Tidings) {
	server.Kill()
	_ = os.RemoveAll(server.Dir) // best effort: b.dir is removed on exit
}

func (b *bench) measureAlertmanager(ctx context.Context, l load) (sample, error) {
	p, url, err := b.startAlertmanager(ctx, alertmanagerSettings)
	if err != nil {
		return sample{}, err
	}
	defer p.Kill()
	return b.collectSample(ctx, p, l, newHTTPPoster(url+"/api/v2/alerts", ""))
}

// startAlertmanager appends the sink's URL to settings, and returns once the process is ready.
func (b *bench) startAlertmanager(ctx context.Context, settings string) (p *harness.Process, url string, err error) {
	dir, err := os.MkdirTemp(b.dir, "alertmanager")
	port, portErr := harness.FreePort()
	settingsPath := filepath.Join(dir, "alertmanager.yml")
	if err := errors.Join(err, portErr, os.WriteFile(settingsPath, []byte(settings+b.sink.url), 0o600)); err != nil {
		return nil, "", err
	}
	address := fmt.Sprint("127.0.0.1:", port)
	p, err = harness.Start(filepath.Join(dir, "log"), nil, b.alertmanager,
		"--config.file="+settingsPath, "--storage.path="+dir, "--web.listen-address="+address, "--cluster.listen-address=")
	if err != nil {
		return nil, "", err
	}
	url = "http://" + address
	if err := p.WaitForHTTP(ctx, url+"/-/ready"); err != nil {
		p.Kill()
		return nil, "", err
	}
	return p, url, nil
}

// alertmanagerSettings forwards each alert immediately, without grouping. The sink's URL is appended.
const alertmanagerSettings = `route: {receiver: sink, group_by: ['...'], group_wait: 0s}
receivers:
  - name: sink
    webhook_configs:
      - url: `

// saveProfiles saves a CPU profile of the first 3 seconds of a run, and then a heap profile.
func (b *bench) saveProfiles(ctx context.Context, server *harness.Tidings, name string) {
	for _, kind := range []string{"profile?seconds=3", "heap"} {
		file := strings.ReplaceAll(name, "/", "-") + "." + strings.Split(kind, "?")[0]
		if err := downloadFile(ctx, server.URL+"/debug/pprof/"+kind, filepath.Join(b.profileDir, file)); err != nil {
			fmt.Fprintln(os.Stderr, "download profile:", err)
		}
	}
}

func sendRequest(ctx context.Context, method, url, key string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	return http.DefaultClient.Do(request)
}

func downloadFile(ctx context.Context, url, path string) error {
	response, err := sendRequest(ctx, http.MethodGet, url, harness.AdminKey, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return errors.Join(err, os.WriteFile(path, data, 0o600))
}
