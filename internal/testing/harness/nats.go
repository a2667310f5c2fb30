package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

const natsPassword = "passwordOfTheHarness"

// BuildNATS compiles the nats-server of go.mod into dir, and returns it with the text of the project's nats.conf.
func BuildNATS(ctx context.Context, dir string) (program, conf string, err error) {
	goMod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return "", "", fmt.Errorf("find the module: %w", err)
	}
	text, err := os.ReadFile(filepath.Join(filepath.Dir(string(goMod)), "nats.conf"))
	if err != nil {
		return "", "", err
	}
	program, err = Build(ctx, "github.com/nats-io/nats-server/v2", filepath.Join(dir, "nats-server"))
	return program, string(text), err
}

// Cluster is one or more NATS servers.
type Cluster []*NATS

// NATS is a server process that can be restarted with the same data and ports.
type NATS struct {
	*Process
	Name, DataDir string

	url, monitor, route string
	dir, program        string
	args                []string
}

// StartCluster runs size servers with the configuration conf, and waits until they have a leader.
// A single one is not clustered.
func StartCluster(ctx context.Context, program, conf, dir string, size int) (Cluster, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	cluster, routes := make(Cluster, size), make([]string, size)
	for i := range cluster {
		name := fmt.Sprint("nats-", i+1)
		dataDir := filepath.Join(dir, name)
		confFile, nodeConf := filepath.Join(dir, name+".conf"), strings.Replace(conf, `"data/nats"`, strconv.Quote(dataDir), 1)
		port, portErr := FreePort()
		monitor, monitorErr := FreePort()
		route, routeErr := FreePort()
		if err := errors.Join(portErr, monitorErr, routeErr, os.WriteFile(confFile, []byte(nodeConf), 0o600)); err != nil {
			return nil, err
		}
		cluster[i] = &NATS{
			Name: name, DataDir: dataDir, dir: dir, program: program,
			url: fmt.Sprint("nats://127.0.0.1:", port), monitor: fmt.Sprint("http://127.0.0.1:", monitor), route: fmt.Sprint("nats://127.0.0.1:", route),
			args: []string{"-c", confFile, "-n", name, "-a", "127.0.0.1", "-p", fmt.Sprint(port), "-m", fmt.Sprint(monitor)},
		}
		routes[i] = cluster[i].route
	}
	startGroup, ctx := errgroup.WithContext(ctx)
	for _, n := range cluster {
		if size > 1 {
			n.args = append(n.args, "--cluster_name", "tidings", "--cluster", n.route, "--routes", strings.Join(routes, ","))
		}
		startGroup.Go(func() error { return n.Restart(ctx) })
	}
	if err := startGroup.Wait(); err != nil {
		cluster.Kill()
		return nil, err
	}
	return cluster, nil
}

// Restart starts the server after it was stopped or killed, and waits until it has caught up with its cluster.
func (n *NATS) Restart(ctx context.Context) (err error) {
	if n.Process, err = Start(filepath.Join(n.dir, n.Name+".log"), []string{"TIDINGS_NATS_PASSWORD=" + natsPassword}, n.program, n.args...); err != nil {
		return err
	}
	return n.WaitForHTTP(ctx, n.monitor+"/healthz")
}

// Kill kills all servers.
func (c Cluster) Kill() {
	for _, n := range c {
		if n.Process != nil {
			n.Kill()
		}
	}
}

// Env returns the environment that makes Tidings use the cluster, with a replica on each server.
func (c Cluster) Env() []string {
	urls := make([]string, len(c))
	for i, n := range c {
		urls[i] = n.url
	}
	return []string{
		"TIDINGS_NATS_URL=" + strings.Join(urls, ","), fmt.Sprint("TIDINGS_NATS_REPLICAS=", len(c)),
		"TIDINGS_NATS_USER=tidings", "TIDINGS_NATS_PASSWORD=" + natsPassword, "TIDINGS_SECRET_KEY=the-secret-key-of-the-harness",
	}
}

// Leader waits until stream has a leader and returns it. If stream is empty, it returns the meta leader.
func (c Cluster) Leader(ctx context.Context, stream string) (leader *NATS, err error) {
	err = c[0].WaitUntil(ctx, "a leader is elected", func() bool {
		name := c[0].fetchLeaders()[stream]
		for _, n := range c {
			if n.Name == name {
				leader = n
			}
		}
		return leader != nil
	})
	return leader, err
}

// fetchLeaders returns the leader names that this server reports, by stream. The meta leader has the key "".
func (n *NATS) fetchLeaders() map[string]string {
	type group struct{ Leader string }
	var report struct {
		Meta     group `json:"meta_cluster"`
		Accounts []struct {
			Streams []struct {
				Name    string
				Cluster group
			} `json:"stream_detail"`
		} `json:"account_details"`
	}
	response, err := http.Get(n.monitor + "/jsz?streams=true")
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	_ = json.NewDecoder(response.Body).Decode(&report) // a decode error yields no leader, and the caller retries
	leaders := map[string]string{"": report.Meta.Leader}
	for _, account := range report.Accounts {
		for _, stream := range account.Streams {
			leaders[stream.Name] = stream.Cluster.Leader
		}
	}
	return leaders
}
