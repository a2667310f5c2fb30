package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tidings/tidings/internal/testing/harness"
)

// measureApply runs the commands that read or write a catalog file, on one with many silences.
func (b *bench) measureApply(ctx context.Context, out io.Writer) error {
	server, err := b.startTidings(ctx, workload{})
	if err != nil {
		return err
	}
	defer removeServer(server)
	file := bytes.NewBufferString("silences:\n")
	for i := range b.silenceCount {
		fmt.Fprintf(file, "  - name: shop-%d\n    comment: \"%s\"\n    conditions:\n      - {field: shop, op: eq, value: \"%s\"}\n", i, newRandomText(i, 40), newRandomText(-i, 16))
	}
	path := filepath.Join(b.dir, "silences.yaml")
	if err := os.WriteFile(path, file.Bytes(), 0o600); err != nil {
		return err
	}
	fmt.Fprintf(out, "\n| %d silences (%d MB) | Time | Peak MB of the command (target 200) | Peak MB of the server so far |\n|---|--:|--:|--:|\n", b.silenceCount, file.Len()>>20)
	for _, step := range []struct {
		name string
		args []string
	}{
		{"apply", []string{"apply", "-f", path}},
		{"apply, unchanged", []string{"apply", "-f", path}},
		{"export", []string{"export"}},
		{"test", []string{"test", "-f", path}},
	} {
		command := exec.CommandContext(ctx, b.tidings, step.args...)
		command.Env = []string{"TIDINGS_URL=" + server.URL, "TIDINGS_KEY=" + harness.AdminKey}
		startedAt := time.Now()
		output, err := command.CombinedOutput()
		if err != nil {
			return fmt.Errorf("%s: %w\n%s", step.name, err, output)
		}
		if count := bytes.Count(output, []byte("name: shop-")); step.name == "export" && count != b.silenceCount {
			return fmt.Errorf("export has %d of %d silences", count, b.silenceCount)
		}
		_, serverPeak := server.Memory()
		peakKB := command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
		fmt.Fprintf(out, "| %s | %.1f s | %d | %d |\n", step.name, time.Since(startedAt).Seconds(), peakKB>>10, serverPeak)
	}
	return nil
}
