package backup

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/platform/secret"
	"github.com/tidings/tidings/internal/store"
)

// archiveWriter is a tar writer that compresses its output.
type archiveWriter struct {
	*tar.Writer
	compressor *gzip.Writer
}

func newArchiveWriter(w io.Writer) archiveWriter {
	compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // fails only for another level
	return archiveWriter{tar.NewWriter(compressor), compressor}
}

func (w archiveWriter) Close() error { return errors.Join(w.Writer.Close(), w.compressor.Close()) }

// forEachFile calls visit for each regular file in archive, and then verifies the archive's checksum.
func forEachFile(archive io.Reader, visit func(header *tar.Header, content io.Reader) error) error {
	decompressor, err := gzip.NewReader(archive)
	if err != nil {
		return fmt.Errorf("this is not a backup of Tidings: %w", err)
	}
	source := damageReporter{decompressor}
	for files := tar.NewReader(source); ; {
		switch header, err := files.Next(); {
		case errors.Is(err, io.EOF):
			_, err := io.Copy(io.Discard, source)
			return err
		case errors.Is(err, tar.ErrHeader):
			return fmt.Errorf("%w: %w", errDamaged, err)
		case err != nil:
			return err
		case header.Typeflag == tar.TypeReg:
			if err := visit(header, files); err != nil {
				return err
			}
		}
	}
}

var errDamaged = errors.New("the backup is incomplete or damaged")

// damageReporter distinguishes the errors of reading an archive from those of writing its files.
type damageReporter struct{ io.Reader }

func (r damageReporter) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	if err != nil && err != io.EOF { //nolint:errorlint // io.Reader returns it unwrapped
		err = fmt.Errorf("%w: %w", errDamaged, err)
	}
	return n, err
}

// Save verifies archive and writes it to file, together with keyFiles, which are contents by name.
// It omits a secret key that is not the server's, such as the file that remains after a rotation to a configured key.
// After an error, an existing file is unchanged.
func Save(file string, archive io.Reader, keyFiles map[string][]byte) (hasSecretKey bool, err error) {
	temporary, err := os.CreateTemp(filepath.Dir(file), ".tidings-backup-*")
	if err != nil {
		return false, err
	}
	defer os.Remove(temporary.Name())
	output := newArchiveWriter(temporary)
	err = forEachFile(archive, func(header *tar.Header, content io.Reader) error {
		if header.Name == keyCheckName {
			keyCheck, err := io.ReadAll(content)
			hasSecretKey = canDecrypt(keyFiles[config.SecretKeyFileName], keyCheck)
			return err
		}
		if err := output.WriteHeader(header); err != nil {
			return err
		}
		_, err := io.Copy(output, content)
		return err
	})
	for name, content := range keyFiles {
		if name == config.SecretKeyFileName && !hasSecretKey {
			continue
		}
		if err == nil {
			err = output.WriteHeader(&tar.Header{Name: name, Size: int64(len(content)), Mode: 0o600, ModTime: time.Now()})
		}
		if err == nil {
			_, err = output.Write(content)
		}
	}
	if err == nil {
		err = errors.Join(output.Close(), temporary.Sync())
	}
	if err := errors.Join(err, temporary.Close()); err != nil {
		return false, err
	}
	return hasSecretKey, os.Rename(temporary.Name(), file)
}

// canDecrypt reports whether keyFile, the content of a key file, has the key of ciphertext.
func canDecrypt(keyFile, ciphertext []byte) bool {
	_, err := secret.NewCipher(config.ParseKeyFile(keyFile)).Decrypt(ciphertext)
	return err == nil
}

// Restore extracts archive into dataDir, which must be absent or empty, and is left so after an error.
func Restore(archive io.Reader, dataDir string) (err error) {
	entries, err := os.ReadDir(dataDir)
	isNew := errors.Is(err, fs.ErrNotExist)
	for _, entry := range entries {
		if entry.Name() != "lost+found" { // the root of a volume has one
			return fmt.Errorf("%s is not empty: restore into a new data directory", dataDir)
		}
	}
	// The data directory may be a mount point, so the files are staged inside it.
	staging := filepath.Join(dataDir, "restore.tmp")
	if err := os.MkdirAll(staging, 0o700); err != nil {
		return err
	}
	defer func() {
		_ = os.RemoveAll(staging)
		if err != nil && isNew {
			_ = os.Remove(dataDir)
		}
	}()
	if err := extractFiles(archive, staging); err != nil {
		return err
	}
	entries, err = os.ReadDir(staging)
	for _, entry := range entries {
		err = errors.Join(err, os.Rename(filepath.Join(staging, entry.Name()), filepath.Join(dataDir, entry.Name())))
	}
	return err
}

func extractFiles(archive io.Reader, dir string) error {
	root, err := os.OpenRoot(dir) // no name in the archive can reach outside it
	if err != nil {
		return err
	}
	defer root.Close()
	err = forEachFile(archive, func(header *tar.Header, content io.Reader) error {
		if err := root.MkdirAll(path.Dir(header.Name), 0o700); err != nil {
			return err
		}
		file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Sync(), file.Close())
	})
	if err != nil {
		return err
	}
	if _, err := root.Stat(store.SQLiteFile); err != nil {
		return fmt.Errorf("this is not a backup of Tidings: it has no %s", store.SQLiteFile)
	}
	return nil
}
