package email

import (
	"maps"
	"mime"
	"net/mail"
	"regexp"
	"strings"
	"testing"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/channeltest"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/message"
)

func startServer(t *testing.T, options mock.MailOptions) *mock.MailServer {
	server, err := mock.StartMail(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

func sendAndParse(t *testing.T, m *channels.Message) (mock.Mail, mail.Header) {
	t.Helper()
	server := startServer(t, mock.MailOptions{})
	config := server.Config()
	config["from"] = "通知中心 <bot@example.com>"
	channeltest.Send(t, channeltest.Open(t, Type, config), m)
	got := server.Delivered()[0]
	parsed, err := mail.ReadMessage(strings.NewReader(got.Data))
	if err != nil {
		t.Fatal(err)
	}
	return got, parsed.Header
}

func TestSubjectEncodingRoundTrips(t *testing.T) {
	for title, expected := range map[string]string{
		"库存预警：茶杯":                            "",
		strings.Repeat("警", 300):             "",
		strings.Repeat("x", 300):             "",
		strings.Repeat("word ", 60) + "end":  "",
		"=?UTF-8?b?Zm9yZ2Vk?=":               "",
		"Low\r\nBcc: everyone@example.com\n": "Low Bcc: everyone@example.com",
	} {
		m := channeltest.NewMessage("body")
		m.Title, m.TitleFromText = title, false
		got, header := sendAndParse(t, m)
		if expected == "" {
			expected = title
		}
		if got.Subject != expected || header.Get("Bcc") != "" {
			t.Errorf("got %q, expected %q", got.Subject, expected)
		}
		head, _, _ := strings.Cut(got.Data, "\r\n\r\n")
		for line := range strings.SplitSeq(head, "\r\n") {
			if len(line) > 78 {
				t.Errorf("not folded: %s", line)
			}
		}
	}
}

func TestBodyIncludesTitleWhenSubjectIsTruncated(t *testing.T) {
	long := strings.Repeat("警", maxSubjectRunes) + "end"
	titled, untitled := channeltest.NewMessage("rest"), channeltest.NewMessage(long+"\nrest")
	titled.Title, titled.TitleFromText = long, false
	untitled.Title = markup.ExtractHeadline(untitled.Content)
	for _, m := range []*channels.Message{titled, untitled} {
		m.Link = "https://a.example"
		got, _ := sendAndParse(t, m)
		if !strings.HasPrefix(got.Text, long+"\nrest") || !strings.Contains(got.HTML, long) || strings.Count(got.Text+got.HTML, m.Link) != 3 {
			t.Errorf("got %q and %q", got.Text, got.HTML)
		}
	}
}

func TestAddressesAndID(t *testing.T) {
	m := channeltest.NewMessage("hello")
	m.To = []string{"店主 <owner@茶杯.example>"}
	got, header := sendAndParse(t, m)
	from, err := header.AddressList("From")
	if err != nil || from[0].Name != "通知中心" || got.From != "bot@example.com" || len(got.To) != 1 || !strings.HasPrefix(got.To[0], "owner@xn--") {
		t.Errorf("from %v (%v), envelope %s to %s", from, err, got.From, got.To)
	}
	if id := header.Get("Message-ID"); id != "<"+m.ID+"@example.com>" {
		t.Errorf("Message-ID %s", id)
	}
}

func TestFormats(t *testing.T) {
	for _, c := range []struct {
		format           message.Format
		source           string
		spans            []message.Span
		text, insideHTML string
	}{
		{message.Markdown, "Low\n**3** <b>left", []message.Span{{Start: 10, End: 17}}, "3 <b>left", "<strong>3</strong> &lt;b&gt;left"},
		{message.Markdown, "Low", nil, "Low", "Low"},
		{message.Plain, "Low\n**3**\n.\nleft", nil, "**3**\n.\nleft", ""},
		{message.HTML, "<h1>Low</h1>", nil, "Low", "<h1>Low</h1>"},
	} {
		m := channeltest.NewMessage(c.source)
		m.Format, m.Spans, m.Title, m.Link = c.format, c.spans, "Low", "https://shop.example/?a&b"
		got, _ := sendAndParse(t, m)
		if got.Text != c.text+"\n\n"+m.Link || !strings.HasPrefix(got.HTML, c.insideHTML) || (got.HTML == "") != (c.insideHTML == "") {
			t.Errorf("%q: got %q and %q", c.source, got.Text, got.HTML)
		}
	}
}

func TestDefaultCredentialsAreInheritedOnlyForSameHost(t *testing.T) {
	defaults := channels.Config{"host": "smtp.example.com", "port": 465, "user": "bot@example.com", "password": "shared", "from": "bot@example.com"}
	for _, c := range []struct {
		own      map[string]any
		expected server
	}{
		{nil, server{host: "smtp.example.com", address: "smtp.example.com:465", tls: implicitTLS, user: "bot@example.com", password: "shared"}},
		{map[string]any{"host": "SMTP.example.com", "port": 587}, server{host: "SMTP.example.com", address: "SMTP.example.com:587", tls: startTLS, user: "bot@example.com", password: "shared"}},
		{map[string]any{"host": "other.example"}, server{host: "other.example", address: "other.example:587", tls: startTLS, user: "", password: ""}},
		{map[string]any{"tls": "none", "port": 25}, server{host: "smtp.example.com", address: "smtp.example.com:25", tls: noTLS, user: "", password: ""}},
		{map[string]any{"user": "me", "password": "mine"}, server{host: "smtp.example.com", address: "smtp.example.com:465", tls: implicitTLS, user: "me", password: "mine"}},
	} {
		var got server
		typ := *Type
		typ.New = func(config channels.Config) (_ *channels.Notifier, err error) {
			got, err = parseServerConfig(config, nil)
			got.commandTimeout = 0
			return &channels.Notifier{}, err
		}
		if _, err := typ.Open(c.own, defaults); err != nil || got != c.expected {
			t.Errorf("%v: got %+v, %v", c.own, got, err)
		}
	}
	if _, err := Type.Open(map[string]any{"host": "other.example", "user": "bot@example.com"}, defaults); err == nil {
		t.Error("a channel with another host and the same user inherited the password")
	}
}

func TestOpenRejectsInvalidSettings(t *testing.T) {
	for _, c := range [][2]string{{"host", ""}, {"host", "smtp.example.com:587"}, {"host", "169.254.1.1"}, {"port", "70000"}, {"from", ""}, {"from", "nobody"}, {"to", "ops"}, {"reply_to", "help"}, {"helo", "a b"}, {"oauth2", "yes"}} {
		config := map[string]any{"host": "smtp.example.com", "from": "bot@example.com"}
		config[c[0]] = c[1]
		if _, err := Type.Open(config, nil); err == nil || !strings.HasPrefix(err.Error(), "config."+c[0]+":") {
			t.Errorf("%q: got %v", c, err)
		}
	}
}

func TestOpenRejectsInvalidHeaders(t *testing.T) {
	for expected, headers := range map[string]map[string]any{
		"config.headers.message-ID: is set by Tidings":    {"message-ID": "<a@example.com>"},
		"config.headers.Content-Type: is set by Tidings":  {"Content-Type": "text/html"},
		"config.headers.Reply-To: is set by the reply_to": {"Reply-To": "a@example.com"},
		"config.headers.Bcc: would deliver no copy":       {"Bcc": "a@example.com"},
		`config.headers: "X-A: b" is not a header name`:   {"X-A: b": "c"},
		"config.headers.X-A: contains a line break":       {"X-A": "b\r\nBcc: a@example.com"},
		"config.headers.X-A: cannot be a template":        {"X-A": "{{.id}}"},
		"config.headers.X-A: is longer than":              {"X-A": strings.Repeat("x", maxHeaderValueBytes+1)},
		"config.headers.X-A: is empty":                    {"X-A": ""},
		"config.headers.x-a: is listed twice":             {"X-A": "b", "x-a": "c"},
	} {
		_, err := Type.Open(map[string]any{"host": "smtp.example.com", "from": "bot@example.com", "headers": headers}, nil)
		if err == nil || !strings.HasPrefix(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestMailHasConfiguredHeadersAndNumberedAttachments(t *testing.T) {
	server := startServer(t, mock.MailOptions{})
	config := server.Config()
	headers := map[string]string{"X-Shop": strings.Repeat("茶", maxHeaderValueBytes/3), "X-Long": strings.Repeat("x", maxHeaderValueBytes)}
	config["reply_to"], config["headers"] = "help@example.com", headers
	m := channeltest.NewMessage("Invoice\n**attached**")
	longName := strings.Repeat("票", 48) + ".pdf"
	m.Attachments = []message.Attachment{{Name: "a.txt", Data: []byte("1\n")}, {Name: "A.txt", Data: []byte("2")}, {Name: longName, Data: []byte("\x00\xff")}}
	channeltest.Send(t, channeltest.Open(t, Type, config), m)

	got := server.Delivered()[0]
	if expected := map[string]string{"a.txt": "1\n", "A (2).txt": "2", longName: "\x00\xff"}; !maps.Equal(got.Files, expected) || got.Text != "attached" {
		t.Errorf("got the text %q and the files %q, expected the files %q", got.Text, got.Files, expected)
	}
	parsed, err := mail.ReadMessage(strings.NewReader(got.Data))
	if err != nil {
		t.Fatal(err)
	}
	expectedHeaders := maps.Clone(headers)
	expectedHeaders["Reply-To"] = "<help@example.com>"
	for name, expected := range expectedHeaders {
		if value, err := new(mime.WordDecoder).DecodeHeader(parsed.Header.Get(name)); value != expected {
			t.Errorf("%s: got %q, expected %q (%v)", name, value, expected, err)
		}
	}
}

func TestMarkdownTableBecomesHTMLTable(t *testing.T) {
	m := channeltest.NewMessage("| Host | Used |\n|---|--:|\n| **db** | a|<b> |\n\nEnd")
	start := strings.Index(m.Text, "a|<b>")
	m.Spans = []message.Span{{Start: start, End: start + len("a|<b>")}}
	delivered, _ := sendAndParse(t, m)
	got := regexp.MustCompile(` style="[^"]*"|\n`).ReplaceAllString(delivered.HTML, "")
	const expected = "<table><tr><th>Host</th><th>Used</th></tr><tbody><tr><td><strong>db</strong></td><td>a|&lt;b&gt;</td></tr></tbody></table><br><br>End"
	if got != expected || strings.Count(delivered.HTML, "text-align:right") != 2 {
		t.Errorf("got %s", delivered.HTML)
	}
}
