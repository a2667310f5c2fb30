// Command release builds the archives of a release, and their checksums. Run it in the repository's root:
//
//	go run ./cmd/release
package main

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	program    = "./cmd/tidings"
	allTargets = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64"
)

// validVersion matches versions that are safe in a file name and in linker flags.
var validVersion = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+_-]*$`)

func main() {
	version := flag.String("version", "", "the version to stamp (default: the output of git describe)")
	targets := flag.String("targets", allTargets, "the systems to build for")
	dir := flag.String("out", "dist", "the `directory` for the archives")
	flag.Parse()
	if err := buildRelease(*version, strings.Split(*targets, ","), *dir); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func buildRelease(version string, targets []string, dir string) error {
	documents, err := readDocuments(os.DirFS("."))
	if err != nil {
		return fmt.Errorf("run this in the repository's root: %w", err)
	}
	if version == "" {
		if version, err = runCommand(nil, "git", "describe", "--tags", "--always", "--dirty"); err != nil {
			return fmt.Errorf("set the version with -version: %w", err)
		}
	}
	if !validVersion.MatchString(version) {
		return fmt.Errorf("%q is not a version such as v1.2.0", version)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var checksums []byte
	for _, name := range targets {
		system, arch, ok := strings.Cut(name, "/")
		if !ok {
			return fmt.Errorf("%q is not a target such as linux/amd64", name)
		}
		t := target{system, arch}
		built, err := t.build(version)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		file, archive, err := t.buildArchive(version, append(built, documents...))
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if err := os.WriteFile(filepath.Join(dir, file), archive, 0o644); err != nil {
			return err
		}
		checksums = fmt.Appendf(checksums, "%x  %s\n", sha256.Sum256(archive), file)
		fmt.Printf("%5.1f MB  %s\n", float64(len(archive))/1e6, filepath.Join(dir, file))
	}
	return os.WriteFile(filepath.Join(dir, "SHA256SUMS"), checksums, 0o644)
}

// runCommand runs a program with env added to the environment, and returns its standard output.
func runCommand(env []string, name string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(name, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", name, args[0], err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}
