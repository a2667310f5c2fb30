package embedded_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

const confFile = "../../nats.conf"

func TestNATSConfRequiresPasswordVariable(t *testing.T) {
	t.Setenv("TIDINGS_NATS_PASSWORD", "")
	os.Unsetenv("TIDINGS_NATS_PASSWORD")
	if _, err := server.ProcessConfigFile(confFile); err == nil || !strings.Contains(err.Error(), "TIDINGS_NATS_PASSWORD") {
		t.Errorf("without the variable: %v", err)
	}
	t.Setenv("TIDINGS_NATS_PASSWORD", "tidings-key")
	opts := must(server.ProcessConfigFile(confFile))
	if !opts.JetStream || !opts.SyncAlways || opts.MaxPayload != 8<<20 || opts.JetStreamLimits.DefaultMaxConsumers != -1 {
		t.Errorf("JetStream %t, sync %t, max_payload %d, limits %+v", opts.JetStream, opts.SyncAlways, opts.MaxPayload, opts.JetStreamLimits)
	}
}

func TestNATSConfIsolatesExamplePrincipals(t *testing.T) {
	for _, name := range []string{"tidings", "shop", "billing"} {
		t.Setenv(strings.ToUpper(name)+"_NATS_PASSWORD", name+"-key")
	}
	examples := regexp.MustCompile(`(?m)^( +)# (  |\{|\}|[A-Z]+ \{)`)
	opts := &server.Options{}
	if err := opts.ProcessConfigString(examples.ReplaceAllString(string(must(os.ReadFile(confFile))), "$1$2")); err != nil {
		t.Fatal(err)
	}
	opts.Host, opts.Port, opts.StoreDir, opts.NoSigs = "127.0.0.1", server.RANDOM_PORT, t.TempDir(), true
	natsServer := must(server.NewServer(opts))
	natsServer.Start()
	t.Cleanup(natsServer.Shutdown)
	checkIsolation(t, natsServer.ClientURL(), connectAs(t, natsServer.ClientURL(), "tidings"))
}
