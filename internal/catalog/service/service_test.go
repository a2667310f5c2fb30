package service_test

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/service"
	"github.com/tidings/tidings/internal/config"
	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/secret"
	"github.com/tidings/tidings/internal/report"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/store/storetest"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openCatalog(t testing.TB, db *store.Store, b *pipeline.Services, cipher *secret.Cipher) *service.Catalog {
	t.Helper()
	c, err := service.Open(t.Context(), db, service.Options{Replica: b.Catalog, Membership: b.Membership, Cipher: cipher, Log: slog.New(slog.DiscardHandler), IsNATSEmbedded: true})
	requireNoError(t, err)
	return c
}

func newLogChannel(name string) catalog.Object {
	return &catalog.Channel{Name: name, Type: "log", Status: catalog.Enabled}
}

func createChannels(t testing.TB, c *service.Catalog, names ...string) {
	t.Helper()
	for _, name := range names {
		_, err := c.Create(t.Context(), newLogChannel(name))
		requireNoError(t, err)
	}
}

func expectChannels(t *testing.T, b *pipeline.Services, expected string) {
	t.Helper()
	var got []string
	for _, c := range b.Catalog.Snapshot().Channels() {
		got = append(got, fmt.Sprint(c.Name, c.ID))
	}
	if strings.Join(got, " ") != expected {
		t.Errorf("the published channels are %v, expected %s", got, expected)
	}
}

func TestConcurrentEditsFromSeveralProcessesAreSerialized(t *testing.T) {
	storetest.ForEachDatabase(t, func(t *testing.T, db config.Database) {
		const processes, perProcess = 3, 10
		b, settings := pipelinetest.New(t), storetest.NewConfig(t, db)
		openCatalog(t, storetest.Open(t, settings), b.Services, b.Options.Cipher)
		first := b.Catalog.Snapshot().Revision
		var calls sync.WaitGroup
		created := make(chan string, processes*perProcess)
		for process := range processes {
			processBus := b.Join()
			c := openCatalog(t, storetest.Open(t, settings), processBus, b.Options.Cipher)
			calls.Go(func() {
				for i := range perProcess {
					name := fmt.Sprint(process, "-", i)
					if _, err := c.Create(t.Context(), newLogChannel(name)); err != nil || processBus.Catalog.Snapshot().ChannelNamed(name) == nil {
						t.Errorf("%s is not in the snapshot when Create returns: %v", name, err)
					}
					if _, err := c.Create(t.Context(), newLogChannel(fmt.Sprint("shared", i))); err == nil {
						created <- name
					} else if errkind.Of(err) != errkind.KindConflict {
						t.Error(err)
					}
				}
			})
		}
		calls.Wait()
		const expected = processes*perProcess + perProcess
		if snap := b.Catalog.WaitForRevision(t.Context(), first+expected); len(created) != perProcess || len(snap.Channels()) != expected || snap.Revision != first+expected {
			t.Errorf("%d shared names were created, and revision %d has %d channels", len(created), snap.Revision, len(snap.Channels()))
		}
	})
}

func TestRestoredDatabaseOverwritesPublishedCatalog(t *testing.T) {
	for name, triggerReconcile := range map[string]func(*testing.T, *service.Catalog){
		"periodically":       func(t *testing.T, c *service.Catalog) { requireNoError(t, c.Reconcile(t.Context())) },
		"at the next change": func(t *testing.T, c *service.Catalog) { _, _ = c.Create(t.Context(), newLogChannel("")) },
	} {
		t.Run(name, func(t *testing.T) {
			b := pipelinetest.New(t)
			backup := openCatalog(t, storetest.New(t), b.Services, b.Options.Cipher)
			createChannels(t, backup, "a")
			createChannels(t, openCatalog(t, storetest.New(t), b.Services, b.Options.Cipher), "x", "y", "z")
			expectChannels(t, b.Services, "a1 x2 y3 z4")
			before := b.Catalog.Snapshot().Revision

			triggerReconcile(t, backup)
			if b.Catalog.WaitForRevision(t.Context(), before+1).Revision <= before {
				t.Error("the revision went back")
			}
			createChannels(t, backup, "b")
			expectChannels(t, b.Services, "a1 b5") // IDs are never reused, or b would inherit the queue of x
		})
	}
}

func TestOpenPublishesCatalogWhenNATSIsEmpty(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, db *store.Store) {
		lost, fresh := pipelinetest.New(t), pipelinetest.New(t)
		createChannels(t, openCatalog(t, db, lost.Services, lost.Options.Cipher), "a", "b")
		openCatalog(t, db, fresh.Services, fresh.Options.Cipher)
		expectChannels(t, fresh.Services, "a1 b2")
	})
}

func TestOpenImportsPublishedCatalogWhenDatabaseIsNew(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, fresh *store.Store) {
		b := pipelinetest.New(t)
		createChannels(t, openCatalog(t, storetest.New(t), b.Services, b.Options.Cipher), "a", "b")
		if _, err := service.Open(t.Context(), fresh, service.Options{Replica: b.Catalog, Membership: b.Membership, Cipher: secret.NewCipher("another"), Log: slog.New(slog.DiscardHandler), IsNATSEmbedded: true}); !errors.Is(err, secret.ErrWrongKey) {
			t.Errorf("with a wrong key: %v", err)
		}
		c := openCatalog(t, fresh, b.Services, b.Options.Cipher)
		createChannels(t, c, "c")
		expectChannels(t, b.Services, "a1 b2 c3")
		if _, stored, err := c.List(t.Context(), catalog.Channels, 0, 1); err != nil || stored != 3 {
			t.Errorf("the database has %d channels, %v", stored, err)
		}
	})
}

func TestApplyRejectsStreamSourceOnEmbeddedServer(t *testing.T) {
	b := pipelinetest.New(t)
	_, err := openCatalog(t, storetest.New(t), b.Services, b.Options.Cipher).
		Apply(t.Context(), []byte(`{"sources": [{"name": "orders", "stream": {"name": "ORDERS"}}]}`), report.ApplyOptions{})
	if errkind.Of(err) != errkind.KindInvalid || !strings.HasPrefix(err.Error(), "sources[0].stream: needs nats.url") {
		t.Errorf("err = %v", err)
	}
}

func TestOpenChangesNothingWhenSecretKeyIsWrong(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, db *store.Store) {
		b := pipelinetest.New(t)
		createChannels(t, openCatalog(t, db, b.Services, b.Options.Cipher), "a")
		before, err := db.Catalog().ReadState(t.Context())
		requireNoError(t, err)
		if _, err := service.Open(t.Context(), db, service.Options{Replica: b.Catalog, Membership: b.Membership, Cipher: secret.NewCipher("another"), Log: slog.New(slog.DiscardHandler), IsNATSEmbedded: true}); !errors.Is(err, secret.ErrWrongKey) {
			t.Errorf("err = %v", err)
		}
		openCatalog(t, db, b.Services, b.Options.Cipher)
		if after, err := db.Catalog().ReadState(t.Context()); err != nil || !reflect.DeepEqual(before, after) {
			t.Errorf("the state went from %+v to %+v, %v", before, after, err)
		}
		expectChannels(t, b.Services, "a1")
	})
}

// buildSilencesDocument returns a catalog document with count silences, each with extraFields appended.
func buildSilencesDocument(count int, extraFields string) []byte {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(`{"conditions": [{"field": "merchant", "op": "eq", "value": %d}]%s}`, i, extraFields)
	}
	return []byte(`{"silences": [` + strings.Join(items, ",") + "]}")
}

func TestDeleteEndedSilencesKeepsThoseAfterCutoff(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, db *store.Store) {
		b := pipelinetest.New(t)
		c := openCatalog(t, db, b.Services, b.Options.Cipher)
		for _, document := range [][]byte{
			buildSilencesDocument(150, `, "until": "2020-01-01T00:00:00Z"`), buildSilencesDocument(2, `, "until": "2022-01-01T00:00:00Z"`), buildSilencesDocument(1, ""),
		} {
			_, err := c.Apply(t.Context(), document, report.ApplyOptions{})
			requireNoError(t, err)
		}
		requireNoError(t, c.DeleteEndedSilences(t.Context(), time.Date(2021, 1, 1, 0, 0, 0, 0, time.UTC)))
		_, stored, err := c.List(t.Context(), catalog.Silences, 0, 1)
		requireNoError(t, err)
		if published, err := b.Catalog.ListDocuments(t.Context()); err != nil || stored != 3 || len(published) != 3 {
			t.Errorf("%d silences are stored and %d published, %v", stored, len(published), err)
		}
	})
}

func BenchmarkSaveSilence(b *testing.B) {
	for _, silenceCount := range []int{10, 50_000} {
		b.Run(fmt.Sprint("among ", silenceCount), func(b *testing.B) {
			shared := pipelinetest.New(b)
			c := openCatalog(b, storetest.New(b), shared.Services, shared.Options.Cipher)
			_, err := c.Apply(b.Context(), buildSilencesDocument(silenceCount, ""), report.ApplyOptions{})
			requireNoError(b, err)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				_, err := c.Put(b.Context(), &catalog.Silence{
					Name:       "one",
					Conditions: []catalog.Condition{{Field: "merchant", Op: "eq", Value: fmt.Sprint("m", i)}},
				})
				requireNoError(b, err)
			}
		})
	}
}

func TestOpenRejectsOtherDatabaseWhileFirstProcessIsAlive(t *testing.T) {
	b, settings := pipelinetest.New(t), storetest.NewConfig(t, config.Default().Database)
	createChannels(t, openCatalog(t, storetest.Open(t, settings), b.Services, b.Options.Cipher), "a")
	openSecond := func(db *store.Store) error {
		process := b.Join()
		bustest.WaitUntil(t, "the first process's heartbeat", func() bool {
			return slices.ContainsFunc(process.Membership.ListPeers(), func(peer cluster.Peer) bool { return peer.Database != "" })
		})
		_, err := service.Open(t.Context(), db, service.Options{
			Replica: process.Catalog, Membership: process.Membership, Cipher: b.Options.Cipher, Log: slog.New(slog.DiscardHandler),
		})
		return err
	}
	requireNoError(t, openSecond(storetest.Open(t, settings)))
	if err := openSecond(storetest.New(t)); !errors.Is(err, service.ErrOtherDatabase) {
		t.Errorf("error = %v, expected ErrOtherDatabase", err)
	}
	expectChannels(t, b.Services, "a1")
}

func TestTemplateIncludesAreValidatedAndFollowChanges(t *testing.T) {
	b := pipelinetest.New(t)
	c := openCatalog(t, storetest.New(t), b.Services, b.Options.Cipher)
	apply := func(templates string, prune bool) error {
		_, err := c.Apply(t.Context(), []byte(`{"templates":[`+templates+`]}`), report.ApplyOptions{Prune: prune})
		return err
	}
	const order = `{"name":"order","content":"<{{template \"layout\" .}}>"}`
	requireNoError(t, apply(order+`,{"name":"layout","content":"old"}`, false))
	orderKey, layoutKey := catalog.Key{Kind: catalog.Templates, ID: 1}, catalog.Key{Kind: catalog.Templates, ID: 2}
	updateLayout := func(patch string) error {
		_, err := c.Update(t.Context(), layoutKey, []byte(patch))
		return err
	}

	const inUse = `template "layout" is used by template "order" in content`
	const cycle = `content: templates cannot include each other in a cycle: "layout" includes "order" includes "layout"`
	for expected, err := range map[string]error{
		inUse:                                c.Delete(t.Context(), layoutKey),
		"name: cannot change while " + inUse: updateLayout(`{"name":"frame"}`),
		cycle:                                updateLayout(`{"content":"{{template \"order\"}}"}`),
		"templates[0]." + cycle:              apply(`{"name":"layout","content":"{{template \"order\"}}"}`, false),

		`title: there is no template named "none"`:                  updateLayout(`{"title":"{{template \"none\"}}"}`),
		`link: there is no template named "preset:none"`:            updateLayout(`{"link":"{{template \"preset:none\"}}"}`),
		`templates[0].content: there is no template named "layout"`: apply(order, true),
	} {
		if err == nil || err.Error() != expected {
			t.Errorf("got %v, expected %s", err, expected)
		}
	}

	requireNoError(t, updateLayout(`{"content":"new"}`))
	content, err := b.Catalog.Snapshot().RenderTemplate("order", fields.NewSet(&message.Event{}))
	if err != nil || content.Text != "<new>" {
		t.Errorf("got %q, %v, expected <new>", content.Text, err)
	}
	requireNoError(t, c.Delete(t.Context(), orderKey))
	requireNoError(t, c.Delete(t.Context(), layoutKey))
}
