package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// file is a member of an archive.
type file struct {
	name string // with slashes
	mode fs.FileMode
	data []byte
}

// readDocuments returns the files that every archive contains besides the binary. They keep
// their repository paths, so that the README's links and commands work after extraction.
func readDocuments(repository fs.FS) (files []file, err error) {
	for _, root := range []string{"LICENSE", "README.md", "README.zh-CN.md", "CHANGELOG.md", "CONTRIBUTING.md", "nats.conf", "docs"} {
		err := fs.WalkDir(repository, root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := fs.ReadFile(repository, name)
			files = append(files, file{name, 0o644, data})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// target is a GOOS and GOARCH pair.
type target struct{ system, arch string }

func (t target) isWindows() bool { return t.system == "windows" }

func (t target) runGo(args ...string) (string, error) {
	return runCommand([]string{"CGO_ENABLED=0", "GOOS=" + t.system, "GOARCH=" + t.arch}, "go", args...)
}

// build returns the static, stripped binary, and the licences of its dependencies.
func (t target) build(version string) ([]file, error) {
	tempDir, err := os.MkdirTemp("", "tidings-release")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(tempDir)
	binary := file{name: "tidings", mode: 0o755}
	if t.isWindows() {
		binary.name += ".exe"
	}
	path := filepath.Join(tempDir, binary.name)
	if _, err := t.runGo("build", "-trimpath", "-ldflags", "-s -w -X main.version="+version, "-o", path, program); err != nil {
		return nil, err
	}
	if binary.data, err = os.ReadFile(path); err != nil {
		return nil, err
	}
	notices, err := t.collectNotices(program)
	return []file{binary, {"THIRD-PARTY-NOTICES", 0o644, notices}}, err
}

var noticeName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)`)

// collectNotices returns the licences of the modules that pkg depends on, which must be distributed with the binary.
func (t target) collectNotices(pkg string) (text []byte, err error) {
	listed, err := t.runGo("list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", pkg)
	if err != nil {
		return nil, err
	}
	for _, line := range slices.Compact(slices.Sorted(strings.SplitSeq(listed, "\n"))) {
		module, dir, _ := strings.Cut(line, " ")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() || !noticeName.MatchString(entry.Name()) {
				continue
			}
			notice, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "==== %s: %s\n\n%s\n", module, entry.Name(), notice)
		}
	}
	return text, nil
}
