package embedded

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/tidings/tidings/internal/platform/retry"
)

// restartInterval is how often the server is checked, and how often a restart is tried after a write error.
const restartInterval = 500 * time.Millisecond

var errWriteFailed = errors.New("the embedded NATS server cannot write to its data directory")

// CheckWritable returns an error from a failed write until the server has been restarted.
func (s *Server) CheckWritable() error {
	if s.current.Load().hasFailed() {
		return errWriteFailed
	}
	return nil
}

// Failed receives [ErrShutdownTimeout] if the server cannot be restarted within this process.
func (s *Server) Failed() <-chan error { return s.failed }

// restartAfterWriteErrors runs until ctx ends. After one write error, NATS rejects all
// writes to that stream until its files are reopened, even if the disk has space again.
func (s *Server) restartAfterWriteErrors(ctx context.Context) {
	for isLogged := false; retry.Sleep(ctx, restartInterval); {
		if s.CheckWritable() == nil {
			s.current.Load().detectDeadlock(ctx)
			continue
		}
		err := s.restart()
		switch {
		case err == nil:
			s.opts.Log.Info("restarted the embedded NATS server after a write error")
		case errors.Is(err, ErrShutdownTimeout):
			s.failed <- err // a second server on the same files would corrupt them
			return
		case !isLogged:
			s.opts.Log.Error("the embedded NATS server had a write error; it will be restarted once writes succeed", "error", err)
		}
		isLogged = err != nil
	}
}

// restart probes first, so that the old instance can save its consumers' state when it stops.
func (s *Server) restart() error {
	if err := probeWrite(s.opts.Dir, int64(s.opts.computeMaxPayload())); err != nil {
		return err
	}
	if err := s.current.Load().stop(); err != nil {
		return err
	}
	return s.startInstance()
}

// probeWrite writes and syncs a temporary file of size bytes. They are random because a file system may compress them.
func probeWrite(dir string, size int64) error {
	file, err := os.Create(filepath.Join(dir, "probe"))
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, rand.Reader, size)
	return errors.Join(err, file.Sync(), file.Close(), os.Remove(file.Name()))
}
