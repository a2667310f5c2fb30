package config

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// SecretKeyFileName is the file in the data directory that has the secret key, unless that is configured.
const SecretKeyFileName = "secret.key"

// AdminKeyFile returns the path of the admin key that is generated if none is configured.
func (c *Config) AdminKeyFile() string { return filepath.Join(c.DataDir, "admin.key") }

func (c *Config) urlFile() string { return filepath.Join(c.DataDir, "server.url") }

// PrepareDataDir creates the data directory, and reads or generates the admin key and secret key
// in it unless they are configured. Processes that start concurrently get the same keys.
func (c *Config) PrepareDataDir() (err error) {
	if err := os.MkdirAll(c.DataDir, 0o700); err != nil {
		return fmt.Errorf("data_dir: %w", err)
	}
	// Restrict only an empty directory, because a non-empty one may be shared. Chmod can fail
	// on a mounted volume, which is harmless: the files are created with mode 0600.
	if entries, err := os.ReadDir(c.DataDir); err == nil && len(entries) == 0 {
		_ = os.Chmod(c.DataDir, 0o700)
	}
	if c.Server.AdminKey == "" {
		if c.Server.AdminKey, err = readOrGenerateKey(c.AdminKeyFile()); err != nil {
			return fmt.Errorf("server.admin_key: %w", err)
		}
	}
	if c.SecretKey == "" {
		if c.SecretKey, err = readOrGenerateKey(filepath.Join(c.DataDir, SecretKeyFileName)); err != nil {
			return fmt.Errorf("secret_key: %w", err)
		}
	}
	return nil
}

// WriteURLFile stores the server's URL in the data directory, for [Config.ResolveLocalServer].
func (c *Config) WriteURLFile(url string) error {
	return writeFileAtomically(c.urlFile(), url, os.Rename)
}

// ResolveLocalServer returns the URL and admin key of the server that runs with these settings. It writes no files.
// The key is empty if it is not configured and has not been generated yet.
func (c *Config) ResolveLocalServer() (url, key string, err error) {
	// An explicitly configured address takes precedence over the URL file of an earlier run.
	if defaults := Default().Server; c.Server.Port == 0 || c.Server.Port == defaults.Port && c.Server.Host == defaults.Host {
		url, _ = readLine(c.urlFile()) // on error, the configured address is used
	}
	if key = c.Server.AdminKey; key == "" {
		if key, err = readLine(c.AdminKeyFile()); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	return cmp.Or(url, c.Server.URL(c.Server.Port)), key, err
}

// URL returns the URL at which a local client reaches the server when it listens on port.
func (s Server) URL(port int) string {
	scheme, host := "http", s.Host
	if s.TLSCert != "" {
		scheme = "https"
	}
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return scheme + "://" + net.JoinHostPort(host, strconv.Itoa(port))
}

func readOrGenerateKey(path string) (string, error) {
	key, err := readLine(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	// Unlike Rename, Link fails if another process has already created the file.
	if err := writeFileAtomically(path, rand.Text()+rand.Text(), os.Link); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync() // unsupported and unnecessary on Windows
		dir.Close()
	}
	return readLine(path)
}

// writeFileAtomically writes line to a temporary file with mode 0600, and calls move to put it at path.
func writeFileAtomically(path, line string, move func(from, to string) error) error {
	tempFile, err := os.CreateTemp(filepath.Dir(path), ".tmp-*")
	if err != nil {
		return err
	}
	defer os.Remove(tempFile.Name())
	_, err = tempFile.WriteString(line + "\n")
	if err := errors.Join(err, tempFile.Sync(), tempFile.Close()); err != nil {
		return err
	}
	return move(tempFile.Name(), path)
}

func readLine(path string) (string, error) {
	data, err := os.ReadFile(path)
	line := ParseKeyFile(data)
	if err == nil && line == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	return line, err
}

// ParseKeyFile returns content without a byte order mark and surrounding white space, which an editor may have added.
func ParseKeyFile(content []byte) string {
	return strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
}
