package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/contact/importer"
	"github.com/tidings/tidings/internal/contact/replica"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/store/storetest"
	"github.com/tidings/tidings/internal/testing/harness"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

func startService(t testing.TB, p *pipelinetest.Pipeline, db *store.Store) *Contacts {
	t.Helper()
	s := New(db, p.Contacts, p.Server.Log)
	bustest.Must(t, s.Reconcile(t.Context()))
	return s
}

// formatCSV returns count contacts with the tag merchants, every thousandth of which also has the tag vip.
func formatCSV(count int) []byte {
	file := []byte("name,display_name,email,phone,timezone,locale,tags,attributes.tier\n")
	for i := range count {
		tags := "merchants"
		if i%1000 == 0 {
			tags += ";vip"
		}
		file = fmt.Appendf(file, "merchant-%[1]d,Anna Müller %[1]d,anna.%[1]d@example.com,+49151%08[1]d,Europe/Berlin,de,%s,gold\n", i, tags)
	}
	return file
}

func importFile(t testing.TB, s *Contacts, file []byte) {
	t.Helper()
	rows, err := importer.Parse(file, "")
	bustest.Must(t, err)
	_, err = s.Import(t.Context(), rows, ImportOptions{})
	bustest.Must(t, err)
}

// listMembers returns the sorted names of a tag's members, and calls afterPage between pages.
func listMembers(ctx context.Context, directory contact.Directory, tag string, limit int, afterPage func()) (names []string, err error) {
	for page := (contact.Page{}); ; afterPage() {
		if page, err = directory.ListByTag(ctx, tag, page.NextCursor, limit); err != nil {
			return nil, err
		}
		for _, c := range page.Contacts {
			names = append(names, c.Name)
		}
		if page.NextCursor == "" {
			return slices.Sorted(slices.Values(names)), nil
		}
	}
}

func expectNames(t *testing.T, directory contact.Directory, tag string, expected ...string) {
	t.Helper()
	if actual, err := listMembers(t.Context(), directory, tag, 100, func() {}); err != nil || !slices.Equal(actual, expected) {
		t.Errorf("the tag %s has the members %q (error %v), expected %q", tag, actual, err, expected)
	}
}

func TestAnotherProcessSeesEachChangeAtOnce(t *testing.T) {
	t.Parallel()
	p := pipelinetest.New(t)
	s, directory := startService(t, p, storetest.New(t)), p.Join().Contacts
	ctx, model := t.Context(), contact.Memory{}
	names := []string{"a", "b", "c", "李雷"}
	rapid.Check(t, func(t *rapid.T) {
		// More changes than the head lists make the reader drop its cache.
		for range rapid.SampledFrom([]int{1, 1, 1, 1, 1, 1, 1, 2, 9}).Draw(t, "change count") {
			c := &contact.Contact{
				Name:      rapid.SampledFrom(names).Draw(t, "name"),
				Tags:      rapid.SliceOfN(rapid.SampledFrom([]string{"x", "y"}), 0, 2).Draw(t, "tags"),
				Addresses: map[contact.AddressKind]string{contact.Discord: rapid.StringMatching(`\d{0,3}`).Draw(t, "address")},
			}
			var err error
			if model[c.Name] != nil && rapid.Bool().Draw(t, "deletes") {
				delete(model, c.Name)
				err = s.Delete(ctx, Key{Name: c.Name})
			} else {
				model[c.Name], err = c, s.Put(ctx, c)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		found, err := directory.Lookup(ctx, names...)
		if err != nil || !maps.EqualFunc(found, model, (*contact.Contact).Equal) {
			t.Fatalf("Lookup returned %v (error %v), expected %v", found, err, model)
		}
		expected, _ := listMembers(ctx, model, "x", 1, func() {})
		if actual, err := listMembers(ctx, directory, "x", 1, func() {}); err != nil || !slices.Equal(actual, expected) {
			t.Fatalf("ListByTag returned %q (error %v), expected %q", actual, err, expected)
		}
	})
}

func TestCursorOutlastsChanges(t *testing.T) {
	t.Parallel()
	p := pipelinetest.New(t)
	s := startService(t, p, storetest.New(t))
	importFile(t, s, formatCSV(2000))
	expectNames(t, p.Contacts, "vip", "merchant-0", "merchant-1000")

	addedCount := 0
	names, err := listMembers(t.Context(), p.Contacts, "merchants", 333, func() {
		addedCount++
		bustest.Must(t, s.Put(t.Context(), &contact.Contact{Name: fmt.Sprint("new-", addedCount), Tags: []string{"merchants"}}))
	})
	bustest.Must(t, err)
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "new-") })
	if listedCount := len(names); listedCount != 2000 || len(slices.Compact(names)) != 2000 {
		t.Errorf("the pages have %d members, expected each of 2000 once", listedCount)
	}
	stored, err := p.ContactBucket.List(t.Context(), ">")
	bustest.Must(t, err)
	for key, entry := range stored {
		if bytes.Contains(entry.Value, []byte("example.com")) {
			t.Fatalf("the key %s has an unencrypted address", key)
		}
	}
}

func TestReconcileRepairsEitherCopy(t *testing.T) {
	t.Parallel()
	storetest.ForEachStore(t, func(t *testing.T, db *store.Store) {
		p, ctx := pipelinetest.New(t), t.Context()
		s := startService(t, p, db)
		storeWithoutPublishing := func(name string) {
			bustest.Must(t, db.EditContacts(ctx, func(tx *store.ContactTx) error { return tx.Put(ctx, &contact.Contact{Name: name, Tags: []string{"x"}}) }))
		}

		storeWithoutPublishing("a") // as by a process that fails between its two writes
		expectNames(t, p.Contacts, "x")
		bustest.Must(t, s.Reconcile(ctx))
		expectNames(t, p.Contacts, "x", "a")

		storeWithoutPublishing("b")
		storeWithoutPublishing("c")
		bustest.Must(t, s.Delete(ctx, Key{Name: "a"}))
		expectNames(t, p.Contacts, "x", "b", "c")

		newNATS := pipelinetest.New(t)
		if _, err := newNATS.Contacts.Lookup(ctx, "b"); !errors.Is(err, replica.ErrNotPublished) {
			t.Errorf("a lookup in an empty bucket returned %v, expected %v", err, replica.ErrNotPublished)
		}
		startService(t, newNATS, db)
		expectNames(t, newNATS.Contacts, "x", "b", "c")

		withNewDatabase := startService(t, p, storetest.New(t))
		expectNames(t, p.Contacts, "x", "b", "c")
		if _, total, err := withNewDatabase.List(ctx, contact.Filter{}, 0, 1); total != 2 {
			t.Errorf("the new database has %d contacts (error %v), expected 2", total, err)
		}
	})
}

// BenchmarkImport imports 100,000 contacts into a real server with SQLite and embedded NATS.
// It reports by how much the server's resident memory grows at its peak, which it reads from /proc.
func BenchmarkImport(b *testing.B) {
	program, err := harness.BuildTidings(b.Context(), b.TempDir())
	bustest.Must(b, err)
	file := formatCSV(100_000)
	for b.Loop() {
		b.StopTimer()
		server, err := harness.StartTidings(b.Context(), program, b.TempDir(), nil)
		bustest.Must(b, err)
		b.Cleanup(server.Kill)
		before, _ := server.Memory()
		b.StartTimer()
		_, err = server.Client.ImportContacts(b.Context(), file, api.ImportOptions{})
		bustest.Must(b, err)
		_, peak := server.Memory()
		b.ReportMetric(float64(peak-before), "peak-MB")
	}
}

// BenchmarkLookup looks up batches of 100 among 100,000 cached contacts.
func BenchmarkLookup(b *testing.B) {
	const contactCount, batchSize = 100_000, 100
	p := pipelinetest.New(b)
	importFile(b, startService(b, p, storetest.New(b)), formatCSV(contactCount))
	_, err := p.Contacts.ListByTag(b.Context(), "none", "", 1)
	bustest.Must(b, err)
	names := make([]string, contactCount)
	for i := range names {
		names[i] = fmt.Sprint("merchant-", i)
	}
	for offset := 0; b.Loop(); offset = (offset + batchSize) % contactCount {
		if found, err := p.Contacts.Lookup(b.Context(), names[offset:offset+batchSize]...); len(found) != batchSize {
			b.Fatalf("found %d contacts (error %v), expected %d", len(found), err, batchSize)
		}
	}
}
