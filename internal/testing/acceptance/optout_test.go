package acceptance

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/testing/apptest"
)

const formContentType = "application/x-www-form-urlencoded"

var unsubscribeURLPattern = regexp.MustCompile(`http://[\w.:/]+/unsubscribe/[\w-]+`)

// optOutCatalog takes the configs of a mail and an SMS channel.
const optOutCatalog = `
sources: [{name: shop, api_key: shop}]
contacts: [{name: anna, addresses: {email: anna@example.com, phone: "+4915100000042"}}]
templates: [{name: note, title: Stock, content: "Low on {{.sku}}. [Unsubscribe]({{.UnsubscribeURL}})"}]
channels: [{name: mail, type: email, config: %s}, {name: sms, type: twilio, config: %s}]
rules:
  - {source_name: shop, event: contact, contact: anna, category: stock-alerts, template_name: note, channels: [mail, sms]}
  - {source_name: shop, event: raw, category: stock-alerts, template_name: note, channels: [{name: mail, to: "{{.to}}"}]}
  - {source_name: shop, event: invoice, contact: anna, template_name: note, channels: [mail]}
`

func (s *server) expectSilenced(body string) {
	s.t.Helper()
	if got := s.postEvent("shop", body); got.jsonField("reason") != message.ReasonSilenced {
		s.t.Errorf("%s returned %d %s", body, got.status, got.body)
	}
}

func (s *server) expectOptOutCount(expected int) {
	s.t.Helper()
	if page, err := s.Client.ListOptOuts(s.t.Context(), api.Subscription{}, 0, 0); err != nil || page.Total != expected {
		s.t.Errorf("the opt-outs are %+v, expected %d (%v)", page.Data, expected, err)
	}
}

func expectStatus(t *testing.T, expected int, method, url, body string) httpResponse {
	t.Helper()
	got := sendRequest(t.Context(), method, url, "", body, "Content-Type", formContentType)
	if got.status != expected {
		t.Errorf("%s %s %s returned %d, expected %d: %.200s", method, url, body, got.status, expected, got.body)
	}
	return got
}

func startMockMail(t *testing.T, options mock.MailOptions) *mock.MailServer {
	mail, err := mock.StartMail(options)
	requireNoError(t, err)
	t.Cleanup(mail.Close)
	return mail
}

func waitForMails(t *testing.T, server *mock.MailServer, n int) []mock.Mail {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	mails, err := server.WaitForDeliveries(ctx, n)
	requireNoError(t, err)
	return mails
}

func TestOneClickUnsubscribeFromMailpit(t *testing.T) {
	s, _ := startProxiedServer(t)
	smtp, mailbox := reserveAddress(t), reserveAddress(t)
	channeltest.RunProgram(t, []string{smtp, mailbox}, "mailpit", "--smtp", smtp, "--listen", mailbox,
		"--database", filepath.Join(s.Dir, "mail.db"), "--smtp-disable-rdns", "--disable-version-check")
	host, port, _ := net.SplitHostPort(smtp)
	s.applyCatalog(optOutCatalog, map[string]any{
		"host": host, "port": port, "tls": "none", "from": "shop@example.com", "headers": map[string]string{"list-unsubscribe": "<mailto:stop@example.com>"},
	}, startMockProvider(t, *mock.Twilio).Config())
	readLatestMail := func(suffix string) httpResponse {
		return sendRequest(t.Context(), http.MethodGet, "http://"+mailbox+"/api/v1/message/latest"+suffix, "", "")
	}

	s.postAccepted("shop", `{"event": "contact", "sku": "cups", "UnsubscribeURL": "http://127.0.0.1/forged"}`)
	s.waitForRecords(2, api.Filter{}, message.Success)
	mail, headers := readLatestMail(""), readLatestMail("/headers")
	link := mail.jsonField("ListUnsubscribe.Links.0")
	if headers.jsonField("List-Unsubscribe.#") != "1" || mail.jsonField("ListUnsubscribe.Errors") != "" || unsubscribeURLPattern.FindString(link) != link ||
		headers.jsonField("List-Unsubscribe.0") != "<"+link+">" || headers.jsonField("List-Unsubscribe-Post.0") != "List-Unsubscribe=One-Click" {
		t.Fatalf("the headers are %s, and Mailpit read %s", headers.body, mail.jsonField("ListUnsubscribe"))
	}
	assertContains(t, mail.jsonField("HTML"), `href="`+link+`"`)

	expectStatus(t, http.StatusOK, http.MethodGet, link+"?action=unsubscribe", "") // as by a mail scanner
	expectStatus(t, http.StatusOK, http.MethodHead, link, "")
	expectStatus(t, http.StatusNotFound, http.MethodPost, link[:len(link)-1], "List-Unsubscribe=One-Click")
	expectStatus(t, http.StatusBadRequest, http.MethodPost, link, "action=delete")
	s.expectOptOutCount(0)

	expectStatus(t, http.StatusOK, http.MethodPost, link, "List-Unsubscribe=One-Click")
	s.killAndRestart()
	s.expectOptOutCount(1)
	s.expectSilenced(`{"event": "contact"}`)
	s.expectSilenced(`{"event": "raw", "to": "Anna <ANNA@example.com>"}`)
	for _, record := range s.waitForRecords(3, api.Filter{}, message.Silenced) {
		assertContains(t, record.ErrorMsg, `opted out of category "stock-alerts"`)
	}

	s.postAccepted("shop", `{"event": "invoice"}`)
	s.waitForRecords(1, api.Filter{Event: "invoice"}, message.Success)
	if headers := readLatestMail("/headers"); headers.jsonField("List-Unsubscribe.0") != "<mailto:stop@example.com>" || headers.jsonField("List-Unsubscribe-Post") != "" {
		t.Errorf("without a category, the headers are %s", headers.body)
	}

	multipart := "--b\r\nContent-Disposition: form-data; name=\"action\"\r\n\r\nsubscribe\r\n--b--\r\n"
	unstrippedLink := s.URL + "/tidings/unsubscribe/" + path.Base(link)
	sendRequest(t.Context(), http.MethodPost, unstrippedLink, "", multipart, "Content-Type", "multipart/form-data; boundary=b")
	s.expectOptOutCount(0)
}

func TestOptOutStopsWaitingRecords(t *testing.T) {
	s, _ := startProxiedServer(t)
	mail := startMockMail(t, mock.MailOptions{GreylistPeriod: time.Hour}) // so the result is the same if a timer fires before the opt-out
	sms, chat := startMockProvider(t, *mock.Twilio), startMockProvider(t, *mock.Slack)
	s.applyCatalog(`
sources: [{name: shop, api_key: shop}]
contacts: [{name: anna, addresses: {email: anna@example.com, phone: "+4915100000042", slack: U012AB3CD}}]
templates: [{name: note, content: "Low on {{.sku}}"}]
channels:
  - {name: mail, type: email, config: %s, backoff: [2s, 2s, 4s, 8s, 16s, 32s]}
  - {name: sms, type: twilio, config: %s, rate_limit: 1/1h}
  - {name: chat, type: slack, config: %s, fallback: mail}
rules:
  - {source_name: shop, event: queued, contact: anna, category: news, template_name: note, channels: [sms]}
  - {source_name: shop, event: retry, contact: anna, category: news, template_name: note, channels: [mail]}
  - {source_name: shop, event: delayed, contact: anna, category: news, template_name: note, channels: [mail], delay: {duration: 2s}}
  - {source_name: shop, event: digest, contact: anna, category: news, template_name: note, channels: [mail], digest: {window: 2s}}
  - {source_name: shop, event: fallback, category: news, template_name: note, channels: [{name: chat, to: "contact:anna"}]}
`, mail.Config(), sms.Config(), chat.Config())
	s.postAccepted("shop", `{"event": "queued"}`)
	sent := s.waitForRecords(1, api.Filter{}, message.Success)[0]
	s.postAccepted("shop", `{"event": "queued"}`)

	for _, event := range []string{"retry", "delayed", "digest", "digest"} {
		s.postAccepted("shop", fmt.Sprintf(`{"event": %q}`, event))
	}
	s.waitForRecords(1, api.Filter{Event: "retry"}, message.Retrying)
	_, err := s.Client.CreateOptOut(t.Context(), api.Subscription{Category: "news", Contact: "anna"})
	requireNoError(t, err)
	for _, event := range []string{"queued", "retry", "delayed"} {
		s.waitForRecords(1, api.Filter{Event: event}, message.Silenced)
	}
	s.waitForRecords(0, api.Filter{}, message.Pending, message.Retrying)
	s.waitForRecords(0, api.Filter{Event: "digest"}, message.Success, message.Failed)

	chat.QueueResponses(mock.Slack.Rejected)
	s.postAccepted("shop", `{"event": "fallback"}`)
	s.waitForRecords(1, api.Filter{Event: "fallback", Channel: "mail"}, message.Silenced)
	_, err = s.Client.Resend(t.Context(), sent.ID, "mail")
	requireNoError(t, err)
	s.waitForRecords(1, api.Filter{Event: "queued", Channel: "mail"}, message.Silenced)
	_, err = s.Client.Resend(t.Context(), sent.ID, "")
	requireNoError(t, err)
	s.waitForRecords(2, api.Filter{Channel: "sms"}, message.Silenced)
}

func TestBroadcastSkipsOptOutsAndLinksEachRecipient(t *testing.T) {
	const contactCount = 70 // more than a tag that is resolved with its event
	s, _ := startProxiedServer(t)
	mail := startMockMail(t, mock.MailOptions{})
	var contacts []any
	for i := range contactCount {
		contacts = append(contacts, map[string]any{"name": fmt.Sprint("c", i), "tags": []string{"all"}, "addresses": map[string]any{"email": fmt.Sprintf("c%d@example.com", i)}})
	}
	s.applyCatalog(`
sources: [{name: shop, api_key: shop}]
contacts: %s
templates: [{name: letter, title: News, content: "{{.text}} {{.UnsubscribeURL}}"}]
channels: [{name: mail, type: email, config: %s}]
rules: [{source_name: shop, event: "*", category: news, template_name: letter, channels: [{name: mail, to: "tag:all"}]}]
`, contacts, mail.Config())
	body := encodeJSON(map[string]string{"text": strings.Repeat("A text that is long enough to be shared. ", 100)})
	s.postAccepted("shop", body)
	chosen := waitForMails(t, mail, contactCount)[contactCount/2]
	expectStatus(t, http.StatusOK, http.MethodPost, unsubscribeURLPattern.FindString(chosen.Text), "")

	eventID := s.postAccepted("shop", body)
	s.waitForRecords(contactCount-1, api.Filter{EventID: eventID}, message.Success)
	if silenced := s.waitForRecords(1, api.Filter{EventID: eventID}, message.Silenced)[0]; silenced.To != chosen.To[0] {
		t.Errorf("%s was silenced, expected %s", silenced.To, chosen.To[0])
	}
}

func TestUnsubscribePageOnPhone(t *testing.T) {
	s, requestedPaths := startProxiedServer(t)
	p, mail := startPhone(t), startMockMail(t, mock.MailOptions{})
	s.applyCatalog(optOutCatalog, mail.Config(), startMockProvider(t, *mock.Twilio).Config())
	s.postAccepted("shop", `{"event": "raw", "to": "li@example.com"}`)
	link := unsubscribeURLPattern.FindString(waitForMails(t, mail, 1)[0].Text)

	p.open(link)
	p.expectPage("unsubscribe", "Unsubscribe?", "stock-alerts")
	s.expectOptOutCount(0)
	p.click("button")
	p.expectPage("unsubscribed", "You are unsubscribed")
	s.expectSilenced(`{"event": "raw", "to": "li@example.com"}`)

	p.configure("zh-CN,en", "dark")
	p.open(link)
	p.expectPage("unsubscribed-zh", "您已退订", "重新订阅")
	p.click("footer a")
	p.click("button")
	p.expectPage("resubscribed", "You are subscribed again")
	s.postAccepted("shop", `{"event": "raw", "to": "li@example.com"}`)

	p.configure("de", "light")
	p.open(link + "x")
	p.expectPage("invalid-link", "This link is not valid")
	expectOnlyPages(t, requestedPaths, "/tidings/unsubscribe/")
}

func TestPreviewShowsOptOutsAndNoValidLink(t *testing.T) {
	s, _ := startProxiedServer(t)
	s.applyCatalog(optOutCatalog, startMockMail(t, mock.MailOptions{}).Config(), startMockProvider(t, *mock.Twilio).Config())
	_, err := s.Client.CreateOptOut(t.Context(), api.Subscription{Category: "stock-alerts", Address: "anna@example.com"})
	requireNoError(t, err)
	preview, err := s.Client.Preview(t.Context(), api.PreviewRequest{SourceName: "shop", Event: "contact", Body: "{}"})
	requireNoError(t, err)
	messages := preview.Events[0].Rules[0].Messages
	if len(messages) != 2 || messages[0].Status != message.Silenced || messages[1].Status != message.Pending {
		t.Fatalf("the preview is %+v", messages)
	}

	response, err := apptest.SendRequest(t.Context(), http.MethodPost, unsubscribeURLPattern.FindString(messages[1].Content), "", "")
	requireNoError(t, err)
	defer response.Body.Close()
	if header := response.Header; response.StatusCode != http.StatusNotFound || header.Get("Cache-Control") != "no-store" ||
		header.Get("Referrer-Policy") != "no-referrer" || !strings.HasPrefix(header.Get("Content-Security-Policy"), "default-src 'none'") {
		t.Errorf("the link of a preview returned %d %v", response.StatusCode, header)
	}
}
