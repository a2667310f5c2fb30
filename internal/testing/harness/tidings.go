package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/tidings/tidings/internal/admin/api"
)

// AdminKey is the admin key of every server that the harness starts.
const AdminKey = "admin-key-of-the-harness"

// Build compiles a main package into dir, and returns the program's path. It must run inside the module.
func Build(ctx context.Context, pkg, dir string) (string, error) {
	program := filepath.Join(dir, filepath.Base(pkg))
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", program, pkg).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", pkg, err, output)
	}
	return program, nil
}

// BuildTidings compiles the tidings command into dir.
func BuildTidings(ctx context.Context, dir string) (string, error) {
	return Build(ctx, "github.com/tidings/tidings/cmd/tidings", dir)
}

// Tidings is a "tidings serve" process that can be restarted with the same data and ports.
type Tidings struct {
	*Process
	URL, NATSURL string
	Dir          string // contains the data directory and the log file
	DataDir      string
	Client       *api.Client

	program   string
	env, args []string
}

// StartTidings runs "serve" with args on free ports. Variables in env override the default settings.
func StartTidings(ctx context.Context, program, dir string, env []string, args ...string) (*Tidings, error) {
	httpPort, httpErr := FreePort()
	natsPort, natsErr := FreePort()
	if err := errors.Join(httpErr, natsErr, os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	dataDir := filepath.Join(dir, "data")
	t := &Tidings{
		URL: fmt.Sprint("http://127.0.0.1:", httpPort), NATSURL: fmt.Sprint("nats://127.0.0.1:", natsPort), Dir: dir, DataDir: dataDir,
		program: program, args: append([]string{"serve"}, args...),
		env: append([]string{
			"TIDINGS_DATA_DIR=" + dataDir, "TIDINGS_SERVER_ADMIN_KEY=" + AdminKey,
			fmt.Sprint("TIDINGS_SERVER_PORT=", httpPort), fmt.Sprint("TIDINGS_NATS_PORT=", natsPort),
		}, env...),
	}
	t.Client = api.NewClient(t.URL, AdminKey)
	return t, t.Restart(ctx)
}

// Restart starts the server after it was stopped or killed, and waits until it accepts requests.
func (t *Tidings) Restart(ctx context.Context) (err error) {
	if t.Process, err = Start(filepath.Join(t.Dir, "tidings.log"), t.env, t.program, t.args...); err != nil {
		return err
	}
	if err = t.WaitForHTTP(ctx, t.URL+"/healthz"); err != nil {
		t.Kill()
	}
	return err
}
