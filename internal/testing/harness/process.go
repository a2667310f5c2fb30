// Package harness runs real processes on loopback, for the benchmark, the fault suite and end-to-end tests.
package harness

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// waitTimeout limits the wait for a process to start or stop.
const waitTimeout = 2 * time.Minute

// Process is a running program whose output is written to a log file.
type Process struct {
	Log string // path of the log file

	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// Start runs program with env added to the current environment, and appends its output to logPath.
func Start(logPath string, env []string, program string, args ...string) (*Process, error) {
	output, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	p := &Process{Log: logPath, cmd: exec.Command(program, args...), done: make(chan struct{})}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = append(os.Environ(), env...), output, output
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.err = p.cmd.Wait()
		close(p.done)
	}()
	return p, nil
}

// WaitForHTTP polls url until it returns 200. If the process exits first, the error includes its output.
func (p *Process) WaitForHTTP(ctx context.Context, url string) error {
	client := http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	return p.WaitUntil(ctx, url+" returns 200", func() bool {
		response, err := client.Get(url)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

// WaitUntil polls condition until it is true. It fails if the process exits or waitTimeout elapses.
func (p *Process) WaitUntil(ctx context.Context, description string, condition func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	for !condition() {
		select {
		case <-p.done:
			return fmt.Errorf("%s exited (%w) before %s:\n%s", p.cmd.Path, p.err, description, p.Output())
		case <-ctx.Done():
			return fmt.Errorf("wait until %s: %w:\n%s", description, ctx.Err(), p.Output())
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

// Output returns the last 8 KiB of the log file.
func (p *Process) Output() string {
	text, _ := os.ReadFile(p.Log)
	return string(text[max(len(text)-8<<10, 0):])
}

// Signal sends a signal to the process.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Kill kills the process and waits for it to exit.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // the process may have exited already
	<-p.done
}

// Stop sends SIGTERM and returns the exit error. It kills the process after waitTimeout.
func (p *Process) Stop() error {
	_ = p.Signal(syscall.SIGTERM)
	select {
	case <-p.done:
		return p.err
	case <-time.After(waitTimeout):
		p.Kill()
		return errors.New("the process ignored SIGTERM")
	}
}

// CPU returns the user and system time that the process has used. Like Memory, it needs Linux's /proc.
func (p *Process) CPU() time.Duration {
	stat := p.readProcFile("stat")
	var ticks int
	_, afterName, _ := strings.CutLast(stat, ")")
	if fields := strings.Fields(afterName); len(fields) > 12 {
		user, _ := strconv.Atoi(fields[11])
		system, _ := strconv.Atoi(fields[12])
		ticks = user + system
	}
	return time.Duration(ticks) * 10 * time.Millisecond
}

// Memory returns the current and peak resident set size in MB.
func (p *Process) Memory() (current, peak int) {
	status := p.readProcFile("status")
	parseMB := func(field string) (kb int) {
		_, rest, _ := strings.Cut(status, field)
		_, _ = fmt.Sscan(rest, &kb)
		return kb / 1024
	}
	return parseMB("VmRSS:"), parseMB("VmHWM:")
}

func (p *Process) readProcFile(file string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, file))
	return string(text)
}
