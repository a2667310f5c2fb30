package packaging

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store/storetest"
	"github.com/tidings/tidings/internal/testing/harness"
)

// secrets are the variables that .env must set. Like most openssl output, the NATS password needs quoting in nats.conf.
var secrets = map[string]string{
	"ADMIN_KEY": harness.AdminKey, "SECRET_KEY": "5ec2e75ec2e75ec2e7", "NATS_PASSWORD": "12e4b5c0ffee",
	"DB_PASSWORD": "0db0db", "DB_ROOT_PASSWORD": "2007db",
}

// project is the output of "docker compose config".
type project struct {
	Services map[string]container
	Configs  map[string]struct{ Content string }
}

type container struct {
	Image       string // empty if the Dockerfile builds it
	Command     []string
	Environment map[string]string
	WorkingDir  string `json:"working_dir"`
	Volumes     []struct{ Type, Source, Target string }
	Configs     []struct{ Source, Target string }
	Ports       []struct {
		HostIP    string `json:"host_ip"`
		Published string
	}
	Healthcheck struct{ Test []string }
	DependsOn   map[string]struct{ Condition string } `json:"depends_on"`
	Deploy      struct{ Replicas int }
}

func runComposeConfig(t *testing.T, variables map[string]string, flags ...string) ([]byte, error) {
	skipUnlessInstalled(t, "docker-compose")
	cmd := exec.Command("docker-compose", append(flags, "--env-file", os.DevNull, "config", "--format", "json")...)
	cmd.Dir, cmd.Env = repository, append(formatEnvironment(variables), "HOME="+t.TempDir())
	return cmd.CombinedOutput() // a warning makes the output invalid JSON, and fails the test
}

func loadProject(t *testing.T, flags ...string) (p project) {
	t.Helper()
	output, err := runComposeConfig(t, secrets, flags...)
	if err != nil || json.Unmarshal([]byte(strings.ReplaceAll(string(output), "$$", "$")), &p) != nil {
		t.Fatalf("docker-compose config: %v\n%s", err, output)
	}
	return p
}

func formatEnvironment(variables map[string]string) (env []string) {
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	return env
}

var profiles = []struct {
	name        string
	flags       []string
	services    []string
	edge, admin string
}{
	{"default", nil, []string{"mysql", "nats", "tidings"}, "tidings", "tidings"},
	{"cluster", []string{"--profile", "cluster"}, []string{"admin", "edge", "mysql", "nats-1", "nats-2", "nats-3", "pipeline", "send"}, "edge", "admin"},
}

func TestComposeRequiresEverySecret(t *testing.T) {
	for name := range secrets {
		emptied := maps.Clone(secrets)
		emptied[name] = ""
		if output, err := runComposeConfig(t, emptied); err == nil || !strings.Contains(string(output), name) {
			t.Errorf("without %s: %v\n%.300s", name, err, output)
		}
	}
}

func TestComposeBindsLoopbackAndUsesVolumes(t *testing.T) {
	for _, profile := range profiles {
		p := loadProject(t, profile.flags...)
		if names := slices.Sorted(maps.Keys(p.Services)); !slices.Equal(names, profile.services) {
			t.Errorf("the %s profile starts %v, expected %v", profile.name, names, profile.services)
		}
		for name, c := range p.Services {
			for _, port := range c.Ports {
				if port.HostIP != "127.0.0.1" {
					t.Errorf("%s publishes port %s on %q", name, port.Published, port.HostIP)
				}
			}
			if c.Image != "" && (len(c.Healthcheck.Test) == 0 || len(c.Volumes) == 0) {
				t.Errorf("%s has the health check %v and the volumes %v", name, c.Healthcheck.Test, c.Volumes)
			}
			if expected := "nats:" + server.VERSION + "-alpine"; strings.HasPrefix(name, "nats") && c.Image != expected {
				t.Errorf("%s runs %s, but the tests run %s", name, c.Image, expected)
			}
		}
	}
}

func TestImageIsUnprivilegedAndListensOnAllInterfaces(t *testing.T) {
	img := readImage()
	if img.user != "65532:65532" || img.env["TIDINGS_SERVER_HOST"] != "0.0.0.0" || img.env["TIDINGS_DATA_DIR"] != img.volume {
		t.Errorf("the image is %+v", img)
	}
}

func TestDockerignoreIncludesEveryPackage(t *testing.T) {
	allowed := strings.Fields(readRepositoryFile(".dockerignore"))
	for _, source := range must(filepath.Glob(repository + "/*/*")) {
		top := filepath.Base(filepath.Dir(source))
		nested := must(filepath.Glob(source + "/*.go"))
		if (strings.HasSuffix(source, ".go") || len(nested) > 0) && top != "docs" && !slices.Contains(allowed, "!"+top) {
			t.Fatalf(".dockerignore leaves out %s", top)
		}
	}
}

func TestComposeServicesDeliverWhenRunAsProcesses(t *testing.T) {
	if testing.Short() {
		t.Skip("this test only runs subprocesses")
	}
	skipUnlessInstalled(t, "docker-compose")
	storetest.CreateMySQLDatabase(t) // skips before anything is built
	bin := t.TempDir()
	programs := map[string]string{
		"tidings":     must(harness.BuildTidings(t.Context(), bin)),
		"nats-server": must(harness.Build(t.Context(), "github.com/nats-io/nats-server/v2", bin)),
	}
	for _, profile := range profiles {
		t.Run(profile.name, func(t *testing.T) {
			h := newHost(t, loadProject(t, profile.flags...), programs)
			for _, name := range profile.services {
				h.startService(name)
			}
			for _, name := range profile.services {
				h.waitUntilHealthy(name)
			}

			hook, admin := newReceiver(t), api.NewClient("http://"+h.address(profile.admin, "8080"), secrets["ADMIN_KEY"])
			must(admin.Apply(t.Context(), buildRelayCatalog(hook.config("/")), api.ApplyOptions{}))
			url := "http://" + h.address(profile.edge, "8080") + api.Prefix + "/notify?key=" + sourceKey
			response, err := http.Post(url, "application/json", strings.NewReader(buildEventBody("hello", "from compose")))
			requireNoError(t, err)
			response.Body.Close()
			if response.StatusCode/100 != 2 {
				t.Fatalf("the edge returned %s", response.Status)
			}
			bustest.WaitUntil(t, "the log has a success", func() bool {
				return must(admin.Logs(t.Context(), api.Filter{Statuses: []message.Status{message.Success}}, 1, 1)).Total == 1
			})
			if got := hook.received(); !slices.Equal(got, []string{"from compose"}) {
				t.Errorf("the webhook got %q", got)
			}
		})
	}
}
