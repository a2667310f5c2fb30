package snapshot_test

import (
	"testing"
	"time"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/catalog/snapshot/snapshottest"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
)

func TestEventFindsRenamedSource(t *testing.T) {
	objects := snapshottest.Objects(t, `{
		"sources": [{"name": "store"}, {"name": "shop"}],
		"rules": [{"name": "orders", "source_name": "store", "event": "*"}],
		"silences": [{"name": "move", "source_name": "store"}]
	}`)
	objects[0].(*catalog.Source).LegacyName = "shop"
	snap, err := snapshot.New(snapshot.Env{}).With(1, objects, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		event                  message.Event
		expectedName, keyScope string
	}{
		{message.Event{Source: "shop", SourceID: 1}, "store", "shop"},
		{message.Event{Source: "shop"}, "store", "shop"}, // stored without an ID
		{message.Event{Source: "shop", SourceID: 2}, "shop", "id.2"},
		{message.Event{Source: "shop", SourceID: 9}, "shop", "id.2"}, // deleted and created again
		{message.Event{Source: "deleted", SourceID: 9}, "deleted", "deleted"},
	} {
		if name, scope := snap.ResolveSourceName(&c.event), snap.ResolveKeyScope(&c.event); name != c.expectedName || scope != c.keyScope {
			t.Errorf("%+v: name %q and key scope %q", c, name, scope)
		}
		set := fields.NewSet(&c.event)
		_, ruleCount := snap.Candidates(set, 10)
		isSilenced := snap.Silenced(set, "ops", time.Now()) != nil
		if expected := c.expectedName == "store"; (ruleCount == 1) != expected || isSilenced != expected {
			t.Errorf("%+v: %d rules, silenced: %t", c, ruleCount, isSilenced)
		}
	}
}
