//go:build unix

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/tidings/tidings/bus"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/testing/harness"
)

// invalidNATSSetups must prevent startup. Each is nats.conf with one replacement, or an invalid Tidings setting.
var invalidNATSSetups = []struct {
	description, pattern, replacement string
	env                               []string
	cause                             string // expected in the error
}{
	{description: "a small max_payload", pattern: `max_payload: \w+`, replacement: "max_payload: 1MB", cause: "max_payload is 1048576 bytes"},
	{description: "too little storage", pattern: `max_file_store: \w+`, replacement: "max_file_store: 2GB", cause: "too little storage"},
	{description: "no JetStream", pattern: `(?ms)^jetstream \{.*?^\}|jetstream: enabled`, cause: "JetStream must be enabled"},
	{description: "no JetStream for the account", pattern: `jetstream: enabled`, cause: "JetStream must be enabled"},
	{description: "one server for three replicas", pattern: `^$`, env: []string{"TIDINGS_NATS_REPLICAS=3"}, cause: "not part of a cluster"},
}

// checkStartupFailures checks that a process whose setup cannot guarantee delivery fails to start, and names the cause.
func (s *suite) checkStartupFailures(ctx context.Context) (results []string, failures error) {
	dir, err := os.MkdirTemp(s.dir, "start-")
	if err != nil {
		return nil, err
	}
	expectFailure := func(description, cause string, env []string) {
		startedAt := time.Now()
		started, err := harness.StartTidings(ctx, s.tidings, filepath.Join(dir, description), env, "--roles", "edge,send")
		if err == nil {
			started.Kill()
			err = errors.New("the server started")
		}
		if !strings.Contains(err.Error(), cause) {
			failures = errors.Join(failures, fmt.Errorf("with %s, startup should fail with %q: %w", description, cause, err))
			return
		}
		results = append(results, fmt.Sprintf("With %s: startup failed in %.1f s, naming the cause", description, time.Since(startedAt).Seconds()))
	}

	for i, setup := range invalidNATSSetups {
		server, err := harness.StartCluster(ctx, s.nats, regexp.MustCompile(setup.pattern).ReplaceAllString(s.natsConf, setup.replacement), filepath.Join(dir, fmt.Sprint(i)), 1)
		if err != nil {
			return results, err
		}
		expectFailure(setup.description, setup.cause, append(server.Env(), setup.env...))
		server.Kill()
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return results, err
	}
	defer listener.Close()
	go serveMockNATS(listener, "2.14.5")
	expectFailure("an old NATS server (a mock)", "version 2.14.5, and Tidings needs "+bus.MinServerVersion, []string{"TIDINGS_NATS_URL=nats://" + listener.Addr().String(), "TIDINGS_SECRET_KEY=a-secret-key-that-opens-nothing"})

	server, err := harness.StartCluster(ctx, s.nats, s.natsConf, filepath.Join(dir, "valid"), 1)
	if err != nil {
		return results, err
	}
	defer server.Kill()
	admin, err := harness.StartTidings(ctx, s.tidings, filepath.Join(dir, "admin"), server.Env(), "--roles", "admin")
	if err != nil {
		return results, err
	}
	defer admin.Kill()
	if _, err := admin.Client.Create(ctx, catalog.Channels, object{"name": "hook", "type": "webhook", "config": object{"url": admin.URL}}); err != nil {
		return results, err
	}
	expectFailure("a wrong secret_key and no admin role", "secret_key", append(server.Env(), "TIDINGS_SECRET_KEY=a-secret-key-that-opens-nothing"))
	return results, failures
}

// serveMockNATS implements the NATS handshake with the given server version, for any number of connections.
func serveMockNATS(listener net.Listener, version string) {
	conn, err := listener.Accept()
	if err != nil {
		return
	}
	go serveMockNATS(listener, version)
	defer conn.Close()
	fmt.Fprintf(conn, `INFO {"version":%q,"proto":1,"headers":true,"jetstream":true,"max_payload":8388608}`+"\r\n", version)
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		if lines.Text() == "PING" {
			fmt.Fprint(conn, "PONG\r\n")
		}
	}
}
