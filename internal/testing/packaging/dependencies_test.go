package packaging

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const modulePath = "github.com/tidings/tidings"

// testOnlyPackage matches package testing, internal/testing/..., and this module's helper packages such as bustest.
var testOnlyPackage = regexp.MustCompile(`^(testing$|` + regexp.QuoteMeta(modulePath) + `/(internal/testing/|.*test$))`)

func TestBinaryDoesNotLinkTestPackages(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "go", "list", "-deps", "./cmd/tidings")
	cmd.Dir = repository
	output, err := cmd.Output()
	requireNoError(t, err)
	dependencies := strings.Fields(string(output))
	if !slices.Contains(dependencies, modulePath+"/internal/cli") {
		t.Fatalf("go list did not report internal/cli:\n%s", output)
	}
	for _, dependency := range dependencies {
		if testOnlyPackage.MatchString(dependency) {
			t.Errorf("cmd/tidings depends on the test-only package %s", dependency)
		}
	}
}
