package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/catalog/file"
)

type catalogParser func(name string, data []byte, lookup func(string) (string, bool)) (*file.File, error)

// readCatalog reads the files and directories at paths as one catalog.
func readCatalog(ctx context.Context, paths []string, parse catalogParser) (*file.File, error) {
	paths, err := expandDirectories(paths)
	if err != nil {
		return nil, err
	}
	files := make([]*file.File, len(paths))
	for i, path := range paths {
		data, err := readInput(ctx, path)
		if err != nil {
			return nil, err
		}
		if path == "-" {
			path = "standard input"
		}
		if files[i], err = parse(path, data, os.LookupEnv); err != nil {
			return nil, err
		}
	}
	return file.Merge(files)
}

// limitGarbage lowers GOGC, unless the environment sets it, for a command that holds a whole catalog. The default would double its memory.
func limitGarbage() (restore func()) {
	const gcPercent = 30
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	previous := debug.SetGCPercent(gcPercent)
	return func() { debug.SetGCPercent(previous) }
}

// expandDirectories replaces each directory in paths with its YAML files. It omits a file that is already in the result,
// whose unnamed rules would otherwise send every message twice.
func expandDirectories(paths []string) (expanded []string, err error) {
	for _, path := range paths {
		files := []string{path}
		if isDirectory(path) {
			if files, err = listYAMLFiles(path); err != nil {
				return nil, err
			}
		}
		if len(files) == 0 {
			return nil, fmt.Errorf("%s contains no .yaml or .yml file", path)
		}
		for _, name := range files {
			if !slices.ContainsFunc(expanded, func(earlier string) bool { return filepath.Clean(earlier) == filepath.Clean(name) }) {
				expanded = append(expanded, name)
			}
		}
	}
	return expanded, nil
}

// listYAMLFiles returns the YAML files in directory and below it, sorted by name. It follows symbolic links, and skips hidden entries.
func listYAMLFiles(directory string) (files []string, err error) {
	entries, err := os.ReadDir(directory)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		switch path := filepath.Join(directory, entry.Name()); {
		case strings.HasPrefix(entry.Name(), "."):
		case isDirectory(path):
			nested, err := listYAMLFiles(path)
			if err != nil {
				return nil, err
			}
			files = append(files, nested...)
		case slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path))):
			files = append(files, path)
		}
	}
	return files, nil
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return path != "-" && err == nil && info.IsDir()
}
