package config

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/platform/units"
)

func loadYAML(t *testing.T, text string) (*Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tidings.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestLoadReturnsDefaultsWhenNothingIsSet(t *testing.T) {
	for _, text := range []string{"", "# empty\n", "server:\ndatabase:\n  host:\n"} {
		if got, err := loadYAML(t, text); err != nil || !reflect.DeepEqual(got, Default()) {
			t.Errorf("%q gives %+v (%v)", text, got, err)
		}
	}
	if got, err := Load(""); err != nil || !reflect.DeepEqual(got, Default()) {
		t.Errorf("no file gives %+v (%v)", got, err)
	}
}

func TestLoad(t *testing.T) {
	t.Setenv("SECRET", "p#ss: word")
	t.Setenv("TIDINGS_SERVER_PORT", "0")
	t.Setenv("TIDINGS_SMTP_HOST", "")
	t.Setenv("TIDINGS_SERVER_PROT", "1")
	t.Setenv("TIDINGS_URL", "http://127.0.0.1:1")
	got, err := loadYAML(t, "\uFEFF"+strings.ReplaceAll(`data_dir: ./数据
timezone: Asia/Shanghai
secret_key: ${SECRET}
redis: {host: cache}
server:
  port: 9000
  admin_key: 1e3
  verdict_timeout: 2s
  max_body: 1MiB
nats: {url: "nats://a:4222,nats://b:4222", replicas: 3, max_bytes: 2GiB, creds: a.creds}
database: {host: mysql, user: notify, password: 007, database: notification}
smtp: {host: smtp.example.com, port: "587", password: "${SECRET}", tls: STARTTLS}
rate_limit: {default: 0}
retry: {backoff: [2s, 1m]}
message_log: {retention: 7d}
`, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	expected := &Config{
		DataDir: "./数据", Zone: got.Zone, SecretKey: "p#ss: word", Warnings: got.Warnings,
		Server:     Server{Host: "127.0.0.1", AdminKey: "1e3", VerdictTimeout: 2 * time.Second, MaxBody: units.MiB},
		NATS:       NATS{URL: "nats://a:4222,nats://b:4222", Host: "127.0.0.1", Port: 4222, Replicas: 3, MaxBytes: 2 * units.GiB, Creds: "a.creds"},
		Database:   Database{Host: "mysql", Port: 3306, User: "notify", Password: "007", Database: "notification"},
		SMTP:       SMTP{Host: "smtp.example.com", Port: 587, Password: "p#ss: word", TLS: "starttls"},
		Retry:      Retry{Backoff: []time.Duration{2 * time.Second, time.Minute}},
		MessageLog: MessageLog{Retention: 7 * units.Day},
		AuditLog:   AuditLog{Retention: 365 * units.Day},
		Storage:    Storage{MinFreeBytes: 128 * units.MiB},
	}
	if !reflect.DeepEqual(got, expected) || got.Zone.String() != "Asia/Shanghai" {
		t.Errorf("got  %+v\nexpected %+v", got, expected)
	}
	if warnings := strings.Join(got.Warnings, "\n"); !regexp.MustCompile(`^.*line 4: redis.*NATS.*\nTIDINGS_SERVER_PROT.*$`).MatchString(warnings) {
		t.Errorf("warnings = %q", warnings)
	}
	mail := map[string]any{"host": "smtp.example.com", "port": 587, "password": "p#ss: word", "tls": "starttls"}
	if !reflect.DeepEqual(got.SMTP.ChannelDefaults(), mail) {
		t.Errorf("the defaults of mail are %v", got.SMTP.ChannelDefaults())
	}
}

func TestBackoffFromTheEnvironment(t *testing.T) {
	for text, expected := range map[string][]time.Duration{"1s,2s": {time.Second, 2 * time.Second}, "[3s]": {3 * time.Second}, "[]": {}} {
		t.Setenv("TIDINGS_RETRY_BACKOFF", text)
		if got, err := Load(""); err != nil || !reflect.DeepEqual(got.Retry.Backoff, expected) {
			t.Errorf("%q gives %+v (%v)", text, got, err)
		}
	}
}

func TestLoadErrorNamesLocationAndOmitsValue(t *testing.T) {
	for text, expected := range map[string]string{
		"server:\n  port：80":                              "line 2 has a full-width colon",
		"server:\n  port：80\n  host: a":                   "line 2 has a full-width colon",
		"sever: {}":                                       `line 1: unknown key "sever"; the keys here are audit_log, data_dir, database,`,
		"server:\n  prot: CANARY":                         `line 2: unknown key "server.prot"`,
		"server.port: 1":                                  `line 1: unknown key "server.port"`,
		"smtp: {password: abc,CANARY}":                    "line 1: between { and }",
		"smtp: {password:CANARY}":                         "line 1: between { and }",
		"CANARY":                                          "line 1: expected keys",
		"\ndatabase: mysql://u:CANARY@h/db":               "line 2: expected keys",
		"server:\n  port: CANARY":                         "line 2: server.port must be a whole number",
		"server:\n  port: 65536":                          "line 2: server.port must be",
		"server: {host: ''}":                              "server.host must not be empty",
		"server: {public_url: CANARY.example.com}":        "server.public_url must be an http or https URL",
		"server: {public_url: 'https://a:CANARY@b'}":      "server.public_url must be an http or https URL",
		"server: {max_body: CANARY}":                      "server.max_body must be a size",
		"server: {verdict_timeout: 800}":                  "server.verdict_timeout must be a duration",
		"server: {verdict_timeout: 0s}":                   "server.verdict_timeout must be at least",
		"timezone: Asia/CANARY":                           "timezone must be a time zone",
		"smtp: {tls: CANARY}":                             "smtp.tls must be one of",
		"smtp: {password: [CANARY]}":                      "smtp.password must be a single value",
		"retry: {backoff: [1s, CANARY]}":                  "retry.backoff must be a list",
		"secret_key: ${TIDINGS_TEST_UNSET}":               "line 1: the environment variable TIDINGS_TEST_UNSET is not set",
		"nats:\n  url: nats://u:CANARY@a":                 "line 2: nats.url requires secret_key",
		"nats: {token: CANARY}":                           "nats.token requires nats.url",
		"nats: {replicas: 3}":                             "nats.replicas requires nats.url",
		"server: {tls_cert: a.pem}":                       "server.tls_cert requires server.tls_key",
		"database: {password: CANARY}":                    "line 1: database requires database.host",
		"database: {host: mysql, user: me}":               "requires database.database",
		"server: {admin_key: CANARY, viewer_key: CANARY}": "server.viewer_key must differ",
	} {
		if _, err := loadYAML(t, text); err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "CANARY") {
			t.Errorf("%q: error = %v, expected %q", text, err, expected)
		}
	}
	t.Setenv("TIDINGS_NATS_PORT", "CANARY")
	if _, err := Load(""); err == nil || !strings.HasPrefix(err.Error(), "TIDINGS_NATS_PORT: ") || strings.Contains(err.Error(), "CANARY") {
		t.Errorf("error = %v, expected the variable's name", err)
	}
}

func TestLoadIgnoresServiceLinkVariables(t *testing.T) {
	t.Setenv("TIDINGS_NATS_PORT", "tcp://10.96.0.7:4222")
	c, err := Load("")
	if err != nil || c.NATS.Port != Default().NATS.Port || len(c.Warnings) != 1 {
		t.Errorf("got %+v, %v; expected the default port and a warning", c, err)
	}
}

func TestDocsListEveryKeyAndHaveValidExample(t *testing.T) {
	reference, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	for key := range Default().newSetters() {
		if !strings.Contains(string(reference), "`"+key+"`") {
			t.Errorf("docs/configuration.md does not list %s", key)
		}
	}
	example := regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindSubmatch(reference)[1]
	if _, err := loadYAML(t, os.Expand(string(example), strings.ToLower)); err != nil {
		t.Error(err)
	}
}

func TestPrepareDataDirGeneratesSameKeysWhenConcurrent(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "data")
	configs := make([]Config, 8)
	var group sync.WaitGroup
	for i := range configs {
		group.Go(func() {
			configs[i].DataDir = dir
			if err := configs[i].PrepareDataDir(); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	for _, c := range configs {
		if !reflect.DeepEqual(c, configs[0]) || len(c.SecretKey) < 32 || len(c.Server.AdminKey) < 32 || c.SecretKey == c.Server.AdminKey {
			t.Errorf("got %+v, expected %+v", c, configs[0])
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 2 {
		t.Errorf("the directory contains %v", entries)
	}
	for name, mode := range map[string]os.FileMode{".": 0o700, "admin.key": 0o600, "secret.key": 0o600} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm() != mode && runtime.GOOS != "windows" {
			t.Errorf("%s: %v (%v), expected the mode %v", name, info, err, mode)
		}
	}
}

func TestPrepareDataDirKeepsConfiguredKeysAndRejectsEmptyKeyFile(t *testing.T) {
	c := Config{DataDir: t.TempDir(), SecretKey: "s", Server: Server{AdminKey: "a"}}
	err := c.PrepareDataDir()
	if entries, _ := os.ReadDir(c.DataDir); err != nil || len(entries) > 0 || c.SecretKey != "s" || c.Server.AdminKey != "a" {
		t.Errorf("got %+v and the files %v (%v)", c, entries, err)
	}
	if err := os.WriteFile(c.AdminKeyFile(), []byte("\uFEFF\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	c.Server.AdminKey = ""
	if err := c.PrepareDataDir(); err == nil || !strings.Contains(err.Error(), "admin.key is empty") {
		t.Errorf("error = %v", err)
	}
}

func TestResolveLocalServer(t *testing.T) {
	server, client := Default(), Default()
	server.DataDir = filepath.Join(t.TempDir(), "data")
	client.DataDir = server.DataDir
	expect := func(expectedURL, expectedKey string) {
		t.Helper()
		if url, key, err := client.ResolveLocalServer(); err != nil || url != expectedURL || key != expectedKey {
			t.Errorf("got %s and %q (%v), expected %s and %q", url, key, err, expectedURL, expectedKey)
		}
	}
	expect("http://127.0.0.1:8080", "")
	if _, err := os.Stat(client.DataDir); err == nil {
		t.Error("ResolveLocalServer created the data directory")
	}

	server.Server.Host, server.Server.TLSCert = "0.0.0.0", "cert.pem"
	if err := server.PrepareDataDir(); err != nil {
		t.Fatal(err)
	}
	if err := server.WriteURLFile(server.Server.URL(40123)); err != nil {
		t.Fatal(err)
	}
	expect("https://127.0.0.1:40123", server.Server.AdminKey)

	client.Server.Host, client.Server.Port, client.Server.AdminKey = "::1", 9000, "given"
	expect("http://[::1]:9000", "given")
}
