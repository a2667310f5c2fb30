package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/channels/all"
	"github.com/tidings/tidings/internal/app"
	"github.com/tidings/tidings/internal/catalog/file"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/dryrun"
)

var (
	yamlBlock   = regexp.MustCompile("(?s)```yaml\r?\n(.*?)```")
	catalogList = regexp.MustCompile(`(?m)^(sources|templates|channels|rules|silences):`)
	// missingReference matches the error for a valid catalog that refers to an object defined elsewhere.
	missingReference = regexp.MustCompile(`the file has no (source|template|channel) named "(.*)"`)
	stubObjects      = map[string]string{"source": "{name: %s}", "template": "{name: %s, content: x}", "channel": "{name: %s, type: log}"}
)

func TestDocumentedCatalogsAreValidAndPassTheirTests(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	cfg := config.Default()
	cfg.SMTP = config.SMTP{Host: "smtp.example.com", From: "tidings@example.com"}
	catalogCount := 0
	for _, page := range append(pages, "../../README.md", "../../README.zh-CN.md") {
		text, _ := os.ReadFile(page)
		for _, block := range yamlBlock.FindAllStringSubmatch(string(text), -1) {
			if catalogList.MatchString(block[1]) {
				catalogCount++
				checkCatalog(t, page, block[1], cfg)
			}
		}
	}
	if catalogCount < 20 {
		t.Errorf("found only %d catalogs in the docs", catalogCount)
	}
}

func checkCatalog(t *testing.T, page, text string, cfg *config.Config) {
	parsed, err := file.ParseForTest(page, []byte(text), func(string) (string, bool) { return "", false })
	var results []dryrun.TestResult
	if err == nil {
		results, err = dryrun.RunTests(parsed, app.NewEnv(cfg, all.Env{Log: io.Discard}))
	}
	if err != nil {
		missing := missingReference.FindStringSubmatch(err.Error())
		if missing == nil || strings.Contains(text, "\ntests:") {
			t.Errorf("%v in:\n%s", err, text)
			return
		}
		list := missing[1] + "s:\n"
		if !strings.Contains("\n"+text, "\n"+list) {
			text += list
		}
		entry := "  - " + fmt.Sprintf(stubObjects[missing[1]], missing[2]) + "\n"
		checkCatalog(t, page, strings.Replace("\n"+text, "\n"+list, "\n"+list+entry, 1), cfg)
	}
	for _, result := range results {
		if !result.Passed {
			t.Errorf("%s: %s: %+v", page, result.Name, result.Failure)
		}
	}
}

var (
	codeText     = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	relativeLink = regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation  = regexp.MustCompile(`[^\w -]`)
)

func TestDocumentationLinksResolve(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	rootPages, _ := filepath.Glob("../../*.md")
	for _, page := range append(pages, rootPages...) {
		text, _ := os.ReadFile(page)
		for _, link := range relativeLink.FindAllStringSubmatch(codeText.ReplaceAllString(string(text), ""), -1) {
			path, anchor := cmp.Or(link[1], filepath.Base(page)), link[2]
			target, err := os.ReadFile(filepath.Join(filepath.Dir(page), path))
			if err != nil || anchor != "" && !slices.Contains(listAnchors(string(target)), anchor) {
				t.Errorf("%s has a broken link to %s#%s", page, path, anchor)
			}
		}
	}
}

// listAnchors returns the anchors that GitHub generates for the headings of a Markdown page.
func listAnchors(page string) (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}

func TestEveryCommandHasExampleAndIsDocumented(t *testing.T) {
	reference, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, cmd := range newRootCommand().Commands() {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) || !strings.Contains(string(reference), "`"+cmd.Name()) {
			t.Errorf("%s has no example, or is missing from docs/commands.md", cmd.Name())
		}
	}
}
