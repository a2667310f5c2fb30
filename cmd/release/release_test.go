package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTarballContainsExecutableProgram(t *testing.T) {
	if _, err := exec.LookPath("tar"); err != nil || runtime.GOOS == "windows" {
		t.Skip("this needs tar and a shell")
	}
	name, archive, err := target{"linux", "arm64"}.buildArchive("v1.2.0", []file{
		{"tidings", 0o755, []byte("#!/bin/sh\ncat docs/examples/a.yaml")}, {"docs/examples/a.yaml", 0o644, []byte("rules: []")},
	})
	if err != nil || name != "tidings_v1.2.0_linux_arm64.tar.gz" {
		t.Fatalf("packed %s: %v", name, err)
	}
	cmd := exec.Command("sh", "-c", "tar -xzf - && cd tidings_v1.2.0_linux_arm64 && ./tidings")
	cmd.Dir, cmd.Stdin = t.TempDir(), bytes.NewReader(archive)
	if stdout, err := cmd.CombinedOutput(); err != nil || string(stdout) != "rules: []" {
		t.Errorf("the program printed %q: %v", stdout, err)
	}
}

func TestWindowsArchiveIsZip(t *testing.T) {
	name, archive, err := target{"windows", "amd64"}.buildArchive("v1.2.0", []file{{"tidings.exe", 0o755, []byte("MZ")}})
	if err != nil || name != "tidings_v1.2.0_windows_amd64.zip" {
		t.Fatalf("packed %s: %v", name, err)
	}
	unpacked := must(zip.NewReader(bytes.NewReader(archive), int64(len(archive))))
	if data, err := fs.ReadFile(unpacked, "tidings_v1.2.0_windows_amd64/tidings.exe"); string(data) != "MZ" {
		t.Errorf("the program is %q: %v", data, err)
	}
}

func TestArchiveContainsFilesReferencedByDocs(t *testing.T) {
	documents := must(readDocuments(os.DirFS("../..")))
	needed := []string{"LICENSE"}
	for _, page := range []string{"README.md", "docs/install.md"} {
		text := must(os.ReadFile(filepath.Join("../..", page)))
		needed = append(needed, regexp.MustCompile(`docs/[\w/-]+\.\w+`).FindAllString(string(text), -1)...)
	}
	for _, name := range needed {
		if !slices.ContainsFunc(documents, func(f file) bool { return f.name == name && len(f.data) > 0 }) {
			t.Errorf("the archive is missing %s", name)
		}
	}
}

func TestNoticesContainEachLicenceOnce(t *testing.T) {
	notices := string(must(target{runtime.GOOS, runtime.GOARCH}.collectNotices("../../bus/client")))
	if n := strings.Count(notices, "==== github.com/nats-io/nats.go: LICENSE\n"); n != 1 || !strings.Contains(notices, "Apache License") {
		t.Errorf("nats.go's licence is there %d times in %d bytes", n, len(notices))
	}
}

func TestReleaseRejectsInvalidArguments(t *testing.T) {
	t.Chdir("../..")
	for _, c := range []struct{ version, target, expected string }{
		{"1.0 beta", "linux/amd64", `"1.0 beta" is not a version`},
		{"v1.0.0", "linux", `"linux" is not a target`},
	} {
		if err := buildRelease(c.version, []string{c.target}, t.TempDir()); err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("error = %v, expected %s", err, c.expected)
		}
	}
}
