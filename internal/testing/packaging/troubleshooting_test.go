package packaging

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var (
	errorTable  = regexp.MustCompile(`(?m)^\| Error text \|.*\n\|[-|]+\r?\n((?:\|.*\n)+)`)
	quotedError = regexp.MustCompile("^\\| `([^`]+)` \\|")
)

// readStringLiterals returns the string literals of the server and the command line, excluding tests and mocks.
func readStringLiterals(t *testing.T) (literals []string) {
	t.Helper()
	visit := func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains([]string{"testing", "testdata", "mock"}, entry.Name()) {
			return fs.SkipDir
		}
		if filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		for node := range ast.Preorder(must(parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution))) {
			if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				literals = append(literals, must(strconv.Unquote(literal.Value)))
			}
		}
		return nil
	}
	for _, directory := range []string{"bus", "channels", "internal", "stages"} {
		if err := filepath.WalkDir(filepath.Join(repository, directory), visit); err != nil {
			t.Fatal(err)
		}
	}
	return literals
}

func TestTroubleshootingPageQuotesErrorsThatOccurInSource(t *testing.T) {
	literals := readStringLiterals(t)
	tables := errorTable.FindAllStringSubmatch(readRepositoryFile("docs/troubleshooting.md"), -1)
	if len(tables) == 0 {
		t.Fatal(`docs/troubleshooting.md has no table with an "Error text" column`)
	}
	for _, table := range tables {
		for row := range strings.Lines(table[1]) {
			quoted := quotedError.FindStringSubmatch(row)
			if quoted == nil {
				t.Errorf("expected one code span in the first cell of %q", row)
				continue
			}
			// An ellipsis in the page matches any text in the literal, such as a format verb.
			pattern := regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(quoted[1]), "…", ".*"))
			if !slices.ContainsFunc(literals, pattern.MatchString) {
				t.Errorf("docs/troubleshooting.md quotes %q, which occurs in no string literal of the source", quoted[1])
			}
		}
	}
}
