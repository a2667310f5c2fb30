package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/message"
)

func TestFallbackAndResendFindContactAddress(t *testing.T) {
	s := startServer(t)
	mail, sms := startMockMail(t, mock.MailOptions{}), startMockProvider(t, *mock.Twilio)
	smsConfig := sms.Config()
	smsConfig["to"] = "+15550009999"
	s.applyCatalog(`
sources: [{name: shop, api_key: shop}]
templates: [{name: t, content: "Hello {{.Contact.name}}"}]
channels: [{name: mail, type: email, config: %s, fallback: sms}, {name: sms, type: twilio, config: %s}]
contacts: [{name: anna, addresses: {email: anna@example.com, phone: "+4915100000042"}}, {name: jo, addresses: {email: jo@example.com}}]
rules:
  - {source_name: shop, event: contact, contact: "{{.who}}", template_name: t, channels: [mail]}
  - {source_name: shop, event: address, template_name: t, channels: [{name: mail, to: "{{.who}}"}]}
`, mail.Config(), smsConfig)
	postRejected := func(event, who string) {
		mail.RejectNextRecipient(550, "no such user")
		id := s.postAccepted("shop", fmt.Sprintf(`{"event":%q,"data":{"who":%q}}`, event, who))
		s.waitForRecords(2, api.Filter{EventID: id}, message.Success, message.Failed)
	}

	postRejected("contact", "anna")
	s.waitForRecords(1, api.Filter{Contact: "anna", To: "+4915100000042"}, message.Success)

	postRejected("contact", "jo")
	assertContains(t, s.waitForRecords(1, api.Filter{Contact: "jo", Channel: "sms"}, message.Failed)[0].ErrorMsg, `contact "jo" has no phone address`)
	failed := s.waitForRecords(1, api.Filter{Contact: "jo", Channel: "mail"}, message.Failed)[0]
	_, err := s.Client.Resend(t.Context(), failed.ID, "sms")
	assertContains(t, fmt.Sprint(err), `contact "jo" has no phone address`)

	_, err = s.Client.PutContact(t.Context(), &contact.Contact{Name: "jo", Addresses: map[contact.AddressKind]string{"email": "jo@example.org", "phone": "+14155550123"}})
	requireNoError(t, err)
	for _, channel := range []string{"sms", ""} {
		_, err = s.Client.Resend(t.Context(), failed.ID, channel)
		requireNoError(t, err)
	}
	s.waitForRecords(1, api.Filter{Contact: "jo", To: "+14155550123"}, message.Success)
	s.waitForRecords(1, api.Filter{Contact: "jo", To: "jo@example.org"}, message.Success)

	postRejected("address", `"Doe, Sam" <sam@example.com>`)
	failed = s.waitForRecords(1, api.Filter{To: "sam@example.com", Channel: "mail"}, message.Failed)[0]
	assertContains(t, failed.ErrorMsg, "no such user")
	_, err = s.Client.Resend(t.Context(), failed.ID, "sms")
	assertContains(t, fmt.Sprint(err), "has no address for a channel of type twilio")
	if count := len(sms.Delivered()); count != 2 {
		t.Errorf("%d SMS were sent, expected one each to anna and jo", count)
	}
}

func TestRecordOfUnknownContactIsSentAfterContactIsCreated(t *testing.T) {
	s := startServer(t)
	mail := startMockMail(t, mock.MailOptions{})
	s.applyCatalog(`
sources: [{name: shop, api_key: shop}]
templates: [{name: t, content: "Hello {{.Contact.display_name}}"}]
channels: [{name: mail, type: email, config: %s}]
rules: [{source_name: shop, event: "*", contact: "{{.who}}", template_name: t, channels: [mail]}]
`, mail.Config())
	assertContains(t, s.postEvent("shop", `{"who":"li"}`).body, `unknown contact \"li\"`)
	failed := s.waitForRecords(1, api.Filter{Contact: "li"}, message.Failed)[0]
	_, err := s.Client.PutContact(t.Context(), &contact.Contact{Name: "li", DisplayName: "Li", Addresses: map[contact.AddressKind]string{"email": "li@example.com"}})
	requireNoError(t, err)
	_, err = s.Client.Resend(t.Context(), failed.ID, "")
	requireNoError(t, err)
	if got := s.waitForRecords(1, api.Filter{}, message.Success)[0]; got.ID != failed.ID || got.To != "li@example.com" || got.Content != "Hello Li" {
		t.Errorf("got %+v, expected the same record, rendered for the contact", got)
	}
}

func TestBroadcastSharesItsBodyAndSurvivesKill(t *testing.T) {
	forEachDatabase(t, func(t *testing.T, s *server) {
		const memberCount = 520 // more than a page
		var contacts []any
		for i := range memberCount {
			contacts = append(contacts, map[string]any{"name": fmt.Sprint("c", i), "tags": []string{"all"}, "addresses": map[string]any{"email": fmt.Sprint("c", i, "@example.com")}})
		}
		mail := startMockMail(t, mock.MailOptions{})
		s.applyCatalog(`
sources: [{name: shop, api_key: shop}]
templates: [{name: t, format: text, title: News, content: "Dear {{.Contact.name}}, {{.text}} Bye, {{.Contact.name}}."}]
channels: [{name: mail, type: email, concurrency: 16, config: %s}]
contacts: %s
rules: [{source_name: shop, event: "*", template_name: t, channels: [{name: mail, to: "tag:all"}]}]
`, mail.Config(), contacts)
		text := strings.Repeat("We are closed on Monday. ", 100) + "Sorry."
		formatText := func(name string) string { return fmt.Sprintf("Dear %s, %s Bye, %[1]s.", name, text) }
		s.postAccepted("shop", encodeJSON(map[string]any{"text": text}))
		waitForMails(t, mail, 1)
		s.killAndRestart()

		records := s.waitForRecords(memberCount, api.Filter{}, message.Success)
		if record := records[0]; record.Content != formatText(record.Contact) {
			t.Errorf("the log has the content %q for %s", record.Content, record.Contact)
		}
		var names []string
		for _, sent := range mail.Delivered() {
			name := strings.TrimSuffix(sent.To[0], "@example.com")
			names = append(names, name)
			if strings.TrimSpace(sent.Text) != formatText(name) {
				t.Fatalf("%s got %q", name, sent.Text)
			}
		}
		slices.Sort(names)
		if count := len(slices.Compact(names)); count != memberCount {
			t.Errorf("%d contacts got the mail, expected %d", count, memberCount)
		}
	})
}
