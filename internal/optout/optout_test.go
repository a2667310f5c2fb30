package optout_test

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tidings/tidings/bus/bustest"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/optout"
	"github.com/tidings/tidings/internal/optout/archive"
	"github.com/tidings/tidings/internal/platform/secret"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/store/storetest"
	"github.com/tidings/tidings/internal/testing/pipelinetest"
)

var (
	key  = secret.InstallationKey{1}
	anna = &contact.Contact{Name: "anna", Addresses: map[contact.AddressKind]string{contact.Email: "anna@example.com", contact.Phone: "+8613800000000"}}

	annaByMail = optout.NewSubscription("news", "anna", "email", "anna@example.com")
	annaBySMS  = optout.NewSubscription("news", "anna", "aliyun_sms", "13800000000")
	rawMail    = optout.NewSubscription("news", "", "email", "anna@example.com")
	rawPhone   = optout.NewSubscription("news", "", "twilio", "+8613800000000")
)

// newRegistry returns a registry on a new NATS server. It is not marked as restored.
func newRegistry(t *testing.T, contacts contact.Memory) *optout.Registry {
	return &optout.Registry{Bucket: pipelinetest.New(t).OptOutBucket, Contacts: contacts, GetKey: func() secret.InstallationKey { return key }, Now: time.Now}
}

func newRestoredRegistry(t *testing.T, contacts contact.Memory) *optout.Registry {
	registry := newRegistry(t, contacts)
	bustest.Must(t, registry.MarkRestored(t.Context()))
	return registry
}

func addOptOut(t *testing.T, registry *optout.Registry, s optout.Subscription) {
	t.Helper()
	_, _, err := registry.Add(t.Context(), s, optout.FromLink)
	bustest.Must(t, err)
}

func removeOptOut(t *testing.T, registry *optout.Registry, s optout.Subscription) {
	t.Helper()
	_, err := registry.Remove(t.Context(), s)
	bustest.Must(t, err)
}

func expectOptedOut(t *testing.T, finder optout.Finder, expected bool, subscriptions ...optout.Subscription) {
	t.Helper()
	optedOut, err := finder.FindOptedOut(t.Context(), subscriptions...)
	bustest.Must(t, err)
	for _, s := range subscriptions {
		if optedOut[s] != expected {
			t.Errorf("%+v: opted out is %t, expected %t", s, optedOut[s], expected)
		}
	}
}

func TestSpellingsOfAnAddressHaveOneHash(t *testing.T) {
	groups := [][]string{
		{"email anna@example.com", "email ANNA@Example.COM", "email Anna Müller <anna@example.com>", "email  anna@example.com "},
		{"email anna+shop@example.com"},
		{"email li@bücher.example", "email li@xn--bcher-kva.example", "email li@BÜCHER.example"},
		{"aliyun_sms 13800000000", "aliyun_sms 8613800000000", "aliyun_sms 008613800000000", "twilio +86 138-0000-0000"},
		{"twilio +13800000000", "twilio +1 (380) 000.0000"},
		{"twilio +4930123456", "twilio +49 (0)30 123456", "aliyun_sms 4930123456"},
		{"bark abc"}, {"bark ABC"}, {"wechat abc"},
	}
	groupsByHash := map[string]int{}
	for groupIndex, group := range groups {
		for i, text := range group {
			channelType, address, _ := strings.Cut(text, " ")
			hash := optout.NewSubscription("news", "", channelType, address).Hash(key)
			if index, isKnown := groupsByHash[hash]; isKnown != (i > 0) || isKnown && index != groupIndex {
				t.Errorf("%q has the wrong hash", text)
			}
			groupsByHash[hash] = groupIndex
		}
	}
}

// Stored opt-outs have only these hashes, so a change would subscribe everybody again.
func TestHashesAreStable(t *testing.T) {
	registry := newRestoredRegistry(t, contact.NewMemory(anna))
	optOut, _, err := registry.Add(t.Context(), annaByMail, optout.FromAPI)
	const expected = "N-kd0ayhoZUM_Q3Z.V3wA2NQohRMQh8Lo o3iFBI2CmEKmqXuF 3P9xRgPcFaRDtcOP"
	if actual := fmt.Sprint(optOut.ID, " ", rawMail.Hash(key), " ", rawPhone.Hash(key)); err != nil || actual != expected {
		t.Errorf("hashes are %s, expected %s (%v)", actual, expected, err)
	}
}

func TestContactOptOutAppliesToAllAddresses(t *testing.T) {
	contacts := contact.NewMemory(anna)
	registry := newRestoredRegistry(t, contacts)
	addOptOut(t, registry, annaByMail)
	newAddress := optout.NewSubscription("news", "anna", "email", "new@example.com")
	expectOptedOut(t, registry, true, annaByMail, annaBySMS, rawMail, rawPhone, newAddress, optout.NewSubscription("news", "renamed", "email", "anna@example.com"))
	expectOptedOut(t, registry, false, optout.NewSubscription("invoices", "anna", "email", "anna@example.com"), optout.NewSubscription("news", "li", "email", "li@example.com"))

	contacts["anna"] = &contact.Contact{Name: "anna", Addresses: map[contact.AddressKind]string{contact.Email: "new@example.com"}}
	removeOptOut(t, registry, newAddress)
	expectOptedOut(t, registry, false, annaByMail, annaBySMS, rawMail, rawPhone, newAddress)
}

func TestConcurrentOptOutsCreateOne(t *testing.T) {
	registry := newRestoredRegistry(t, contact.NewMemory(anna))
	results := make([]bool, 8)
	var calls sync.WaitGroup
	for i := range results {
		calls.Go(func() {
			var err error
			if _, results[i], err = registry.Add(t.Context(), annaByMail, optout.FromLink); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	if newCount := len(slices.DeleteFunc(results, func(isNew bool) bool { return !isNew })); newCount != 1 {
		t.Errorf("%d calls created an opt-out, expected 1", newCount)
	}
}

func TestRegistryAgreesWithMemory(t *testing.T) {
	contacts := contact.NewMemory(anna)
	registry := newRestoredRegistry(t, contacts)
	runCount := 0
	rapid.Check(t, func(rt *rapid.T) {
		runCount++
		memory, subscriptions := optout.Memory{}, []optout.Subscription{annaByMail, annaBySMS, rawMail, rawPhone}
		for i := range subscriptions {
			subscriptions[i].Category = fmt.Sprint("category ", runCount)
		}
		for range 4 {
			s := rapid.SampledFrom(subscriptions).Draw(rt, "subscription")
			if rapid.Bool().Draw(rt, "opts out") {
				addOptOut(t, registry, s)
				memory.Add(s, contacts[s.Contact])
			} else {
				removeOptOut(t, registry, s)
				memory.Remove(s, contacts[s.Contact])
			}
		}
		expected, _ := memory.FindOptedOut(t.Context(), subscriptions...)
		actual, err := registry.FindOptedOut(t.Context(), subscriptions...)
		for _, s := range subscriptions {
			if err != nil || actual[s] != expected[s] {
				rt.Fatalf("%+v: opted out is %t, expected %t (%v)", s, actual[s], expected[s], err)
			}
		}
	})
}

func newArchive(registry *optout.Registry, db *store.Store) *archive.Archive {
	return &archive.Archive{Registry: registry, Store: db, Log: slog.New(slog.DiscardHandler)}
}

func expectList(t *testing.T, a *archive.Archive, filter optout.Subscription, expected ...string) {
	t.Helper()
	optOuts, total, err := a.List(t.Context(), filter, 0, 10)
	var actual []string
	for _, o := range optOuts {
		actual = append(actual, o.Category+"/"+o.Contact+"/"+o.Address)
	}
	if slices.Sort(actual); err != nil || total != len(expected) || !slices.Equal(actual, expected) {
		t.Errorf("%+v lists %q of %d, expected %q (%v)", filter, actual, total, expected, err)
	}
}

func TestLostBucketIsRestoredFromDatabase(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, db *store.Store) {
		li, wei := optout.NewSubscription("news", "", "email", "li@example.com"), optout.NewSubscription("news", "", "email", "wei@example.com")
		lost := newRestoredRegistry(t, contact.NewMemory(anna))
		for _, s := range []optout.Subscription{annaByMail, li, wei} {
			addOptOut(t, lost, s)
		}
		expectList(t, newArchive(lost, db), optout.Subscription{}, "news//li@example.com", "news//wei@example.com", "news/anna/")
		removeOptOut(t, lost, li)
		removeOptOut(t, lost, wei)
		expectList(t, newArchive(lost, db), optout.Subscription{}, "news/anna/")

		fresh := newRegistry(t, contact.NewMemory(anna))
		if _, err := fresh.FindOptedOut(t.Context(), rawMail); !errors.Is(err, optout.ErrNotRestored) {
			t.Errorf("before the restore: %v", err)
		}
		fresh.Now = func() time.Time { return time.Now().Add(time.Second) }
		addOptOut(t, fresh, wei)
		bustest.Must(t, newArchive(fresh, db).Restore(t.Context()))
		expectOptedOut(t, fresh, true, annaBySMS, rawPhone, wei)
		expectOptedOut(t, fresh, false, li)
		expectList(t, newArchive(fresh, db), optout.Subscription{}, "news//wei@example.com", "news/anna/")
		expectList(t, newArchive(lost, db), wei, "news//wei@example.com") // an older copy does not overwrite it
	})
}

func TestErasureLeavesOnlyHashes(t *testing.T) {
	storetest.ForEachStore(t, func(t *testing.T, db *store.Store) {
		contacts := contact.NewMemory(anna)
		a := newArchive(newRestoredRegistry(t, contacts), db)
		addOptOut(t, a.Registry, annaByMail)
		addOptOut(t, a.Registry, optout.NewSubscription("offers", "", "email", "anna@example.com"))
		byAddress := optout.Subscription{Recipient: rawMail.Recipient}
		expectList(t, a, byAddress, "news/anna/anna@example.com", "offers//anna@example.com")

		delete(contacts, "anna")
		bustest.Must(t, a.Anonymize(t.Context(), append(optout.ListAddresses(anna), optout.Recipient{Contact: "anna"})...))
		addOptOut(t, a.Registry, optout.NewSubscription("tips", "anna", "email", "anna@example.com")) // from an old mail
		expectList(t, a, byAddress, "news//", "offers//", "tips//")
		expectList(t, a, optout.Subscription{Category: "news"}, "news//")
		expectOptedOut(t, a.Registry, true, annaByMail, annaBySMS, rawPhone)
	})
}
