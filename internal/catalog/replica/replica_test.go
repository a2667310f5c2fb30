package replica_test

import (
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/platform/secret"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

func TestCatalogChangesReplicateToPeer(t *testing.T) {
	p := pipelinetest.New(t)
	channel := &catalog.Channel{Name: "ops", Type: "log", Status: catalog.Enabled}
	p.Put(channel)
	peer := p.Join()
	if peer.Catalog.WaitForRevision(t.Context(), p.Catalog.Snapshot().Revision).ChannelNamed("ops") == nil {
		t.Fatal("the peer's snapshot lacks the new channel")
	}
	p.Remove(channel)
	if peer.Catalog.WaitForRevision(t.Context(), p.Catalog.Snapshot().Revision).ChannelNamed("ops") != nil {
		t.Fatal("the peer's snapshot still has the deleted channel")
	}
	if docs, err := p.Catalog.ListDocuments(t.Context()); err != nil || len(docs) != 0 {
		t.Errorf("documents: %v, %v", docs, err)
	}
}

func TestLoadFailsWithWrongSecretKey(t *testing.T) {
	p := pipelinetest.New(t)
	p.Put(&catalog.Channel{Name: "ops", Type: "webhook", Config: map[string]any{"url": "http://127.0.0.1:1/"}})
	p.Options.Cipher = secret.NewCipher("another key")
	peer := p.Join()
	if err := peer.Catalog.Load(t.Context()); err == nil || !strings.Contains(err.Error(), "secret_key") || peer.Catalog.Snapshot() != nil {
		t.Errorf("error = %v, snapshot = %v", err, peer.Catalog.Snapshot())
	}
}
