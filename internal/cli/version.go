package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// version is set by the release build.
var version string

// currentVersion returns the release version, or else the module version from the build info.
func currentVersion() string {
	var module string
	if build, ok := debug.ReadBuildInfo(); ok {
		module = strings.TrimPrefix(build.Main.Version, "(devel)")
	}
	return cmp.Or(version, module, "dev")
}

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version", Example: "  tidings version --json", Args: cobra.NoArgs}
	out := newOutput(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		return out.printResult(map[string]string{"version": currentVersion(), "go": runtime.Version(), "platform": platform}, func() {
			out.printLinef("tidings %s (%s, %s)", currentVersion(), runtime.Version(), platform)
		})
	}
	return cmd
}
