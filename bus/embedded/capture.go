package embedded

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/platform/retry"
)

const (
	// captureTimeout bounds the pause of writes. It is below the 5 s after which unacknowledged work is redelivered.
	captureTimeout = 3 * time.Second
	// settleInterval lets the server store the requests that it received before the pause.
	settleInterval = 20 * time.Millisecond
)

var errFilesChanged = errors.New("the files of the embedded NATS server changed while they were copied; try again")

// pausableConn is an in-process connection whose writes wait while gate is locked.
type pausableConn struct {
	net.Conn
	gate *sync.RWMutex
}

func (c pausableConn) Write(data []byte) (int, error) {
	c.gate.RLock()
	defer c.gate.RUnlock()
	return c.Conn.Write(data)
}

// fileVersion changes whenever a file is written.
type fileVersion struct{ size, modifiedAt int64 }

// CaptureFiles gives the new directory target the server's files as of one instant, as a power failure would leave them.
// All streams and buckets therefore agree, which separate JetStream snapshots would not.
//
// Writes pause meanwhile. To keep that short, finished message blocks are hard links to the server's, so the caller
// must call verify after reading them.
func (s *Server) CaptureFiles(ctx context.Context, target string) (verify func() error, err error) {
	s.writeGate.Lock()
	defer s.writeGate.Unlock()
	ctx, cancel := context.WithTimeout(ctx, captureTimeout)
	defer cancel()
	err = ctx.Err()
	for retry.Sleep(ctx, settleInterval) {
		var captured map[string]fileVersion
		if captured, err = captureUnchangedFiles(s.opts.Dir, target); err == nil {
			return func() error { return checkVersions(target, captured) }, nil
		}
		if !errors.Is(err, errFilesChanged) && !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return nil, errors.Join(err, ctx.Err())
}

// captureUnchangedFiles returns the versions of the files in target, or an error if source changed in the meantime.
func captureUnchangedFiles(source, target string) (map[string]fileVersion, error) {
	versions, err := listVersions(source)
	if err := errors.Join(err, os.RemoveAll(target), os.Mkdir(target, 0o700)); err != nil {
		return nil, err
	}
	lastBlocks := map[string]int{} // by directory
	for name := range versions {
		lastBlocks[filepath.Dir(name)] = max(lastBlocks[filepath.Dir(name)], parseBlockIndex(name))
	}
	for name := range versions {
		capture := copyFile
		if index := parseBlockIndex(name); index > 0 && index < lastBlocks[filepath.Dir(name)] {
			capture = os.Link
		}
		if err := os.MkdirAll(filepath.Dir(filepath.Join(target, name)), 0o700); err != nil {
			return nil, err
		}
		if err := capture(filepath.Join(source, name), filepath.Join(target, name)); err != nil {
			return nil, err
		}
	}
	if err := checkVersions(source, versions); err != nil {
		return nil, err
	}
	return listVersions(target)
}

func checkVersions(dir string, expected map[string]fileVersion) error {
	versions, err := listVersions(dir)
	if err == nil && !maps.Equal(versions, expected) {
		return errFilesChanged
	}
	return err
}

// listVersions returns JetStream's files by their path relative to dir.
func listVersions(dir string) (map[string]fileVersion, error) {
	versions := map[string]fileVersion{}
	return versions, fs.WalkDir(os.DirFS(dir), "jetstream", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			versions[filepath.FromSlash(name)] = fileVersion{info.Size(), info.ModTime().UnixNano()}
		}
		return err
	})
}

// parseBlockIndex returns the number of a message block, or 0 for any other file.
func parseBlockIndex(name string) int {
	digits, isBlock := strings.CutSuffix(filepath.Base(name), ".blk")
	if index, err := strconv.Atoi(digits); isBlock && err == nil {
		return index
	}
	return 0
}

func copyFile(source, target string) error {
	input, err := os.Open(source)
	if err != nil {
		return err
	}
	defer input.Close()
	output, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = io.Copy(output, input); err != nil {
		err = fmt.Errorf("copy %s: %w", source, err)
	}
	return errors.Join(err, output.Close())
}
