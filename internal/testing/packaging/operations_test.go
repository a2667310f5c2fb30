package packaging

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store/storetest"
	"github.com/tidings/tidings/internal/testing/apptest"
)

// readSection returns the text of the operations and monitoring pages from a heading to the next.
func readSection(t *testing.T, heading string) string {
	t.Helper()
	pages := readRepositoryFile("docs/operations.md") + "\n#" + readRepositoryFile("docs/monitoring.md")
	_, text, found := strings.Cut(strings.ReplaceAll(pages, "\r", ""), "# "+heading+"\n")
	if !found {
		t.Fatalf("there is no heading %q", heading)
	}
	text, _, _ = strings.Cut(text, "\n##")
	return text
}

// runDocumentedScript runs the shell block under heading, in dir.
func runDocumentedScript(t *testing.T, heading, dir string, variables map[string]string) {
	t.Helper()
	_, script, found := strings.Cut(readSection(t, heading), "```sh\n")
	script, _, _ = strings.Cut(script, "```")
	cmd := exec.Command("sh", "-euc", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), formatEnvironment(variables)...)
	if output, err := cmd.CombinedOutput(); err != nil || !found {
		t.Fatalf("%s: %v\n%s%s", heading, err, script, output)
	}
}

// specialText has characters that a dump with the wrong charset or escaping would corrupt.
const specialText = `磁盘 91% 'full' \ 🔥`

// startWithPendingRetry returns a server that has delivered one event, and is retrying another.
func startWithPendingRetry(t *testing.T, hook *receiver, adjust ...func(*config.Config)) *apptest.Server {
	s := apptest.Start(t, adjust...)
	must(s.Client.Apply(t.Context(), buildRelayCatalog(hook.config("/")), api.ApplyOptions{}))
	s.Notify(sourceKey, buildEventBody("a", specialText))
	s.WaitForRecords(1, api.Filter{}, message.Success)
	setChannelURL(t, s, hook.URL+"/down")
	s.Notify(sourceKey, buildEventBody("a", "waiting"))
	s.WaitForRecords(1, api.Filter{}, message.Retrying)
	return s
}

// setChannelURL changes the URL of the only channel, and keeps its encrypted token.
func setChannelURL(t *testing.T, s *apptest.Server, url string) {
	must(s.Client.Update(t.Context(), catalog.Channels, 1, object{"config": object{"url": url}}))
}

func checkRestored(t *testing.T, s *apptest.Server, hook *receiver) {
	s.WaitForRecords(2, api.Filter{}, message.Success)
	s.Notify(sourceKey, buildEventBody("a", "afterwards"))
	if records := s.WaitForRecords(3, api.Filter{}, message.Success); records[2].Payload != buildEventBody("a", specialText) || records[2].Content != specialText {
		t.Errorf("the oldest record was restored as %+v", records[2])
	}
	if got, expected := hook.received(), []string{specialText, "waiting", "afterwards"}; !slices.Equal(got, expected) {
		t.Errorf("delivered %q, expected %q", got, expected)
	}
}

func TestDataDirectoryIsRestoredAsDocumented(t *testing.T) {
	skipUnlessInstalled(t, "sh", "tar")
	hook, dir := newReceiver(t), t.TempDir()
	lost := startWithPendingRetry(t, hook)
	lost.Stop()
	runDocumentedScript(t, "Back up the data directory", dir, map[string]string{"DATA_DIR": lost.Config.DataDir})
	requireNoError(t, os.RemoveAll(lost.Config.DataDir))

	restored := filepath.Join(dir, "new data")
	runDocumentedScript(t, "Restore the data directory", dir, map[string]string{"DATA_DIR": restored})
	s := apptest.Start(t, func(cfg *config.Config) { cfg.DataDir = restored })
	setChannelURL(t, s, hook.URL)
	checkRestored(t, s, hook)
}

func TestMySQLIsRestoredAsDocumented(t *testing.T) {
	skipUnlessInstalled(t, "sh", "mysqldump", "mysql")
	variables := func(db config.Database) map[string]string {
		return map[string]string{
			"DB_HOST": db.Host, "DB_PORT": strconv.Itoa(db.Port), "DB_USER": db.User, "MYSQL_PWD": db.Password, "DB_NAME": db.Database,
		}
	}
	hook, dir, original, empty := newReceiver(t), t.TempDir(), storetest.CreateMySQLDatabase(t), storetest.CreateMySQLDatabase(t)
	lost := startWithPendingRetry(t, hook, func(cfg *config.Config) { cfg.Database = original })
	runDocumentedScript(t, "Back up MySQL", dir, variables(original))
	lost.Stop()

	// NATS is lost too, so the waiting delivery is queued again from its record.
	runDocumentedScript(t, "Restore MySQL", dir, variables(empty))
	s := apptest.Start(t, func(cfg *config.Config) { cfg.Database, cfg.SecretKey = empty, lost.Config.SecretKey })
	setChannelURL(t, s, hook.URL)
	checkRestored(t, s, hook)
}

func TestProfilesAreTakenAsDocumented(t *testing.T) {
	skipUnlessInstalled(t, "sh", "curl")
	s, dir := apptest.Start(t), t.TempDir()
	runDocumentedScript(t, "Profiles", dir, map[string]string{"TIDINGS_URL": s.URL, "TIDINGS_KEY": apptest.AdminKey, "no_proxy": "*"})
	for name, prefix := range map[string]string{"cpu.prof": "\x1f\x8b", "heap.prof": "\x1f\x8b", "goroutines.txt": "goroutine profile"} {
		if data := must(os.ReadFile(filepath.Join(dir, name))); !strings.HasPrefix(string(data), prefix) {
			t.Errorf("%s begins with %.40q", name, data)
		}
	}
}

var (
	selector   = regexp.MustCompile(`(tidings_\w+)(?:\{(\w+)!?=("\w+")\})?`)
	groupingBy = regexp.MustCompile(`by \(([^)]+)\)`)
)

// waitForMetrics returns /metrics once every stream has been measured and every series has a sample.
func waitForMetrics(t *testing.T) (metrics string) {
	hook, s := newReceiver(t), apptest.Start(t)
	must(s.Client.Apply(t.Context(), buildRelayCatalog(object{"url": hook.URL}), api.ApplyOptions{})) // without the token
	s.Notify(sourceKey, buildEventBody("a", "rejected"))
	s.WaitForRecords(1, api.Filter{}, message.Failed)
	bustest.WaitUntil(t, "the streams are measured", func() bool {
		metrics = s.Request(http.MethodGet, "/metrics", apptest.ViewerKey, "").Body
		return strings.Count(metrics, "\ntidings_stream_max_bytes{") >= len(readStreamShares(t))
	})
	return metrics
}

func TestAlertRulesUseExportedSeries(t *testing.T) {
	metrics := waitForMetrics(t)
	hasSeries := func(name, label string) bool {
		return regexp.MustCompile(`(?m)^` + name + `\b.*` + regexp.QuoteMeta(label)).MatchString(metrics)
	}
	expressions := regexp.MustCompile(`expr: .*`).FindAllString(readSection(t, "Alerts"), -1)
	if len(expressions) == 0 {
		t.Fatal("there are no rules")
	}
	for _, expression := range expressions {
		for _, found := range selector.FindAllStringSubmatch(expression, -1) {
			labels := []string{""}
			if found[2] != "" {
				labels = append(labels, found[2]+"="+found[3])
			}
			if grouping := groupingBy.FindStringSubmatch(expression); grouping != nil {
				for label := range strings.SplitSeq(grouping[1], ", ") {
					labels = append(labels, label+"=")
				}
			}
			for _, label := range labels {
				if !hasSeries(found[1], label) {
					t.Errorf("/metrics has no %s{%s}, for %s", found[1], label, expression)
				}
			}
		}
	}
	if roles := strings.Count(metrics, "\ntidings_processes{"); !strings.Contains(readSection(t, "Alerts"), "vector(0)) < "+strconv.Itoa(roles)+"\n") {
		t.Errorf("the rule on missing roles must expect %d", roles)
	}
}

// readStreamShares returns the percentages of the sizing table, by stream.
func readStreamShares(t *testing.T) map[string]int64 {
	shares := map[string]int64{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (\\d+)% ").FindAllStringSubmatch(readSection(t, "Sizing"), -1) {
		shares[row[1]] = must(strconv.ParseInt(row[2], 10, 64))
	}
	return shares
}

func TestSizingTableMatchesStreamLimits(t *testing.T) {
	metrics, total := waitForMetrics(t), int64(0)
	for stream, percent := range readStreamShares(t) {
		bytes := float64(int64(config.Default().NATS.MaxBytes) / 100 * percent)
		if expected := `tidings_stream_max_bytes{stream="` + stream + `"} ` + strconv.FormatFloat(bytes, 'g', -1, 64); !strings.Contains(metrics, expected) {
			t.Errorf("/metrics does not contain %s", expected)
		}
		total += percent
	}
	if total != 100 {
		t.Errorf("the shares add up to %d%%", total)
	}
}
