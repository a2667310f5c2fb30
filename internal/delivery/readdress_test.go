package delivery_test

import (
	"strings"
	"testing"

	"github.com/tidings/tidings/channels/all"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/snapshot"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/delivery"
	"github.com/tidings/tidings/internal/message"
)

func TestDueDeliveryFollowsItsContact(t *testing.T) {
	snap, err := snapshot.New(snapshot.Env{Types: all.Types(all.Env{})}).With(1, []catalog.Object{&catalog.Channel{
		ID: 1, Name: "mail", Type: "email", Status: catalog.Enabled, Config: map[string]any{"host": "127.0.0.1", "from": "shop@example.com"},
	}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	newContact := func(name, email string) *contact.Contact {
		return &contact.Contact{Name: name, Addresses: map[contact.AddressKind]string{contact.Email: email}}
	}
	directory := contact.NewMemory(newContact("moved", "new@example.com"), &contact.Contact{Name: "unreachable"})
	for name, expected := range map[string]struct{ to, reason string }{
		"moved": {"new@example.com", ""}, "unreachable": {"old@example.com", "no longer has an address"}, "deleted": {"old@example.com", "was deleted"},
	} {
		d := &message.Delivery{
			Record:   message.LogRecord{ChannelID: 1, To: "old@example.com", Contact: name, IsToContact: true},
			Contacts: delivery.CopyAddresses(newContact(name, "old@example.com")),
		}
		err := delivery.UpdateAddresses(t.Context(), snap, directory, []*message.Delivery{d})
		if err != nil || d.Record.To != expected.to || !strings.Contains(d.CancelReason, expected.reason) || (d.CancelReason == "") != (expected.reason == "") {
			t.Errorf("%s: got %q, %q and %v, expected %+v", name, d.Record.To, d.CancelReason, err, expected)
		}
	}
}
