package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/testing/harness"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"tidings": func() { Main("") }}) }

// TestScripts runs the scripts in testdata against the real program. Each has a mock DingTalk server at $ROBOT,
// and a $PORT that stays reserved across server restarts.
func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../docs/examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			port, err := harness.FreePort()
			if err != nil {
				return err
			}
			robot := mock.Start(mock.DingTalkRobot("", ""))
			env.Defer(robot.Close)
			env.Setenv("ROBOT", robot.Config()["webhook_url"].(string))
			env.Setenv("EXAMPLES", examples)
			env.Setenv("PORT", strconv.Itoa(port))
			env.Setenv("TIDINGS_SERVER_PORT", "0")
			env.Setenv("TIDINGS_SERVER_VERDICT_TIMEOUT", "25s") // below sendTimeout
			env.Setenv("TIDINGS_NATS_PORT", "0")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"wait-for": waitForOutput, "capture": captureVariable},
	})
}

// waitForOutput implements "wait-for PATTERN COMMAND...", which repeats COMMAND until it succeeds and its output matches.
// The command "file NAME" reads that file.
func waitForOutput(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(bustest.Timeout); ; time.Sleep(50 * time.Millisecond) {
		if args[1] == "file" {
			if text, _ := os.ReadFile(ts.MkAbs(args[2])); pattern.Match(text) {
				return
			}
		} else if ts.Exec(args[1], args[2:]...) == nil && pattern.MatchString(ts.ReadFile("stdout")) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("timed out waiting for the output of %s to match %s", strings.Join(args[1:], " "), args[0])
		}
	}
}

// captureVariable implements "capture NAME PATTERN FILE", which sets a variable to the first group of PATTERN.
func captureVariable(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile(args[2]))
	if match == nil {
		ts.Fatalf("%s has no match for %s", args[2], args[1])
	}
	ts.Setenv(args[0], match[1])
}
