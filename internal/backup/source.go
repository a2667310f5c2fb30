// Package backup copies a running installation with the embedded NATS server and SQLite, and restores the copy.
// A backup is a gzip-compressed tar archive of a data directory.
package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/tidings/tidings/bus/embedded"
	"github.com/tidings/tidings/internal/platform/disk"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/secret"
	"github.com/tidings/tidings/internal/store"
)

const (
	stagingName = "backup.tmp"
	// keyCheckName is a file in the server's archive that only the server's secret key decrypts.
	keyCheckName = "secret.check"
	// natsCopyBytes is room for the NATS files that are copied and not linked.
	natsCopyBytes = 64 << 20
)

// Source is the installation that is backed up. It is safe for concurrent use.
type Source struct {
	DataDir string
	Server  *embedded.Server
	Store   *store.Store // on SQLite
	Disk    *disk.Monitor
	Cipher  *secret.Cipher // with the server's secret key

	inProgress sync.Mutex
}

// RemoveStagedFiles removes what a crash during a backup left in the data directory.
func (s *Source) RemoveStagedFiles() error {
	return os.RemoveAll(filepath.Join(s.DataDir, stagingName))
}

// Open returns the archive of the installation's present state, without its key files. The caller must close it.
func (s *Source) Open(ctx context.Context) (io.ReadCloser, error) {
	if !s.inProgress.TryLock() {
		return nil, errkind.Conflict(errors.New("another backup is in progress"))
	}
	release := func() {
		_ = s.RemoveStagedFiles() // the next backup or start tries again
		s.inProgress.Unlock()
	}
	staging := filepath.Join(s.DataDir, stagingName)
	verify, err := s.stageFiles(ctx, staging)
	if err != nil {
		release()
		return nil, err
	}
	reader, writer := io.Pipe()
	go func() {
		archive := newArchiveWriter(writer)
		err := errors.Join(archive.AddFS(os.DirFS(staging)), verify())
		release() // before the end of the archive, after which the client may ask for another
		if err == nil {
			err = archive.Close() // without this end, readers reject the archive
		}
		writer.CloseWithError(err)
	}()
	return reader, nil
}

func (s *Source) stageFiles(ctx context.Context, staging string) (verify func() error, err error) {
	if err := errors.Join(s.RemoveStagedFiles(), os.Mkdir(staging, 0o700), s.checkFreeSpace()); err != nil {
		return nil, errkind.Conflict(err)
	}
	if err := os.WriteFile(filepath.Join(staging, keyCheckName), s.Cipher.Encrypt(nil), 0o600); err != nil {
		return nil, err
	}
	if verify, err = s.Server.CaptureFiles(ctx, filepath.Join(staging, "nats")); err != nil {
		return nil, errkind.Conflict(fmt.Errorf("copy the NATS data: %w", err))
	}
	// The database must not be older than NATS, which has dropped the journal entries that the database has.
	return verify, s.Store.CopySQLite(ctx, staging)
}

// checkFreeSpace keeps a backup from filling the disk, which would make the edge reject events.
func (s *Source) checkFreeSpace() error {
	database, err := os.Stat(filepath.Join(s.DataDir, store.SQLiteFile))
	if err != nil {
		return err
	}
	usage := s.Disk.Usage()
	if required := database.Size() + natsCopyBytes + usage.MinFreeBytes; usage.FreeBytes < required {
		return fmt.Errorf("a backup needs %d MiB of free space in data_dir, which has %d MiB", required>>20, usage.FreeBytes>>20)
	}
	return nil
}
