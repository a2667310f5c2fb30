package packaging

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/store/storetest"
	"github.com/tidings/tidings/internal/testing/harness"
)

// image holds the Dockerfile's runtime settings.
type image struct {
	env                             map[string]string
	user, volume                    string
	entrypoint, command, healthTest []string
}

func readImage() image {
	img := image{env: map[string]string{}}
	parseJSONArray := func(text string) (args []string) {
		err := json.Unmarshal([]byte(text[strings.Index(text, "["):]), &args)
		return must(args, err)
	}
	for line := range strings.Lines(readRepositoryFile("Dockerfile")) {
		switch instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " "); instruction {
		case "ENV":
			name, value, _ := strings.Cut(rest, "=")
			img.env[name] = value
		case "USER":
			img.user = rest
		case "VOLUME":
			img.volume = rest
		case "ENTRYPOINT":
			img.entrypoint = parseJSONArray(rest)
		case "CMD":
			img.command = parseJSONArray(rest)
		case "HEALTHCHECK":
			img.healthTest = parseJSONArray(rest)
		}
	}
	return img
}

// host runs a project's containers as plain processes. Each gets its own directory,
// and each of its ports is mapped to a free loopback port. The test MySQL server replaces the project's.
type host struct {
	project
	t        *testing.T
	programs map[string]string
	database map[string]string // connection variables for the test MySQL server
	ports    map[string]string // by name and port within the project
	probes   map[string][]func()
}

func newHost(t *testing.T, p project, programs map[string]string) *host {
	db := storetest.CreateMySQLDatabase(t)
	return &host{
		project: p, t: t, programs: programs, ports: map[string]string{}, probes: map[string][]func(){"mysql": nil},
		database: map[string]string{
			"TIDINGS_DATABASE_HOST": db.Host, "TIDINGS_DATABASE_PORT": strconv.Itoa(db.Port), "TIDINGS_DATABASE_USER": db.User,
			"TIDINGS_DATABASE_PASSWORD": db.Password, "TIDINGS_DATABASE_DATABASE": db.Database,
		},
	}
}

func (h *host) port(name, containerPort string) string {
	key := name + ":" + containerPort
	if h.ports[key] == "" {
		h.ports[key] = strconv.Itoa(must(harness.FreePort()))
	}
	return h.ports[key]
}

func (h *host) address(name, port string) string { return "127.0.0.1:" + h.port(name, port) }

var hostAndPort = regexp.MustCompile(`([\w.-]+):(\d{4})\b`)

// rewriteAddresses replaces the addresses in text, as seen from the container self, with their loopback mappings.
func (h *host) rewriteAddresses(self, text string) string {
	return hostAndPort.ReplaceAllStringFunc(text, func(address string) string {
		name, port, _ := strings.Cut(address, ":")
		if name == "0.0.0.0" || name == "127.0.0.1" {
			name = self
		} else if _, known := h.Services[name]; !known {
			h.t.Fatalf("%s names %s, which its profile does not start", self, address)
		}
		return h.address(name, port)
	})
}

// startService starts a service once its dependencies are healthy.
func (h *host) startService(name string) {
	if _, started := h.probes[name]; started {
		return
	}
	c := h.Services[name]
	for dependency := range c.DependsOn {
		h.startService(dependency)
	}
	for dependency := range c.DependsOn {
		h.waitUntilHealthy(dependency)
	}
	if c.Image != "" {
		h.startNATS(name, c)
		return
	}
	h.startTidings(name, name, c)
	for i := 1; i < c.Deploy.Replicas; i++ {
		h.startTidings(name, fmt.Sprint(name, i), c)
	}
}

func (h *host) waitUntilHealthy(name string) {
	for _, probe := range h.probes[name] {
		probe()
	}
}

func (h *host) startNATS(name string, c container) {
	root := h.t.TempDir()
	writeFile := func(target, content string) {
		requireNoError(h.t, os.MkdirAll(filepath.Dir(root+target), 0o700))
		requireNoError(h.t, os.WriteFile(root+target, []byte(content), 0o600))
	}
	var volume string
	for _, mount := range c.Volumes {
		if mount.Type == "bind" {
			writeFile(mount.Target, string(must(os.ReadFile(mount.Source))))
		} else {
			volume = root + mount.Target
		}
	}
	for _, config := range c.Configs {
		writeFile(config.Target, h.rewriteAddresses(name, h.Configs[config.Source].Content))
	}
	command := append(slices.Clone(c.Command), "--addr", "127.0.0.1", "--port", h.port(name, "4222"))
	for i, arg := range command {
		if strings.HasPrefix(arg, "/") {
			command[i] = root + arg
		} else if arg == "--http_port" {
			command[i+1] = h.port(name, command[i+1])
		}
	}
	h.t.Chdir(root + c.WorkingDir)
	process := h.startProcess(name, c.Environment, command)
	h.probes[name] = append(h.probes[name], func() {
		requireNoError(h.t, process.WaitForHTTP(h.t.Context(), h.rewriteAddresses(name, c.Healthcheck.Test[len(c.Healthcheck.Test)-1])))
		if stored, err := os.ReadDir(volume); len(stored) == 0 {
			h.t.Fatalf("%s stores outside its volume: %v", name, err)
		}
	})
}

func (h *host) startTidings(name, replica string, c container) {
	img := readImage()
	env := img.env
	for variable, value := range c.Environment {
		env[variable] = h.rewriteAddresses(replica, value)
	}
	for _, setting := range []string{"USER", "PASSWORD", "DATABASE"} {
		created := h.Services[env["TIDINGS_DATABASE_HOST"]].Environment["MYSQL_"+setting]
		if used := env["TIDINGS_DATABASE_"+setting]; used != created {
			h.t.Fatalf("%s uses the %s %q, but MySQL creates %q", name, setting, used, created)
		}
	}
	maps.Copy(env, h.database)
	env["TIDINGS_SERVER_HOST"], env["TIDINGS_SERVER_PORT"] = "127.0.0.1", h.port(replica, "8080")
	env["TIDINGS_DATA_DIR"] = h.t.TempDir()
	if c.Command == nil {
		c.Command = img.command
	}
	healthy := func() bool {
		probe := exec.Command(h.programs[img.healthTest[0]], img.healthTest[1:]...)
		probe.Env = formatEnvironment(env)
		return probe.Run() == nil
	}
	if healthy() {
		h.t.Fatalf("%s is healthy before it runs", name)
	}
	process := h.startProcess(replica, env, slices.Concat(img.entrypoint, c.Command))
	h.probes[name] = append(h.probes[name], func() { requireNoError(h.t, process.WaitUntil(h.t.Context(), name+" is healthy", healthy)) })
}

func (h *host) startProcess(name string, env map[string]string, command []string) *harness.Process {
	process, err := harness.Start(filepath.Join(h.t.TempDir(), "log"), formatEnvironment(env), h.programs[command[0]], command[1:]...)
	requireNoError(h.t, err)
	h.t.Cleanup(func() {
		process.Kill()
		if h.t.Failed() {
			h.t.Logf("the output of %s:\n%s", name, process.Output())
		}
	})
	return process
}
