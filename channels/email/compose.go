package email

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"html"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	gomail "github.com/wneessen/go-mail"

	"github.com/tidings/tidings/channels"
	"github.com/tidings/tidings/channels/markup"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/text"
)

const maxSubjectRunes = 500

// partLimit keeps the encoded text and HTML parts together below the 10 MB that small servers accept.
var partLimit = markup.Limit{Max: 1 << 20, Unit: markup.Bytes}

func (s *sender) encodeMail(m *channels.Message) (encodedMail, error) {
	mailMessage, err := s.composeMail(m)
	if err != nil {
		return encodedMail{}, err
	}
	var data bytes.Buffer
	data.Grow(min(len(m.Text), partLimit.Max)*9/4 + 2048) // two parts and the headers
	_, writeErr := mailMessage.WriteTo(&data)
	from, fromErr := mailMessage.GetSender(false)
	to, toErr := mailMessage.GetRecipients()
	if err := cmp.Or(writeErr, fromErr, toErr); err != nil {
		return encodedMail{}, err
	}
	return encodedMail{from: from, to: to[0], data: data.Bytes()}, nil
}

func (s *sender) composeMail(m *channels.Message) (*gomail.Msg, error) {
	mailMessage := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	mailMessage.FromMailAddress(s.from)
	if s.replyTo != nil {
		mailMessage.ReplyToMailAddress(s.replyTo)
	}
	if err := mailMessage.To(m.To[0]); err != nil {
		return nil, err
	}
	_, domain := splitAddress(s.from)
	mailMessage.SetMessageIDWithValue(m.IdempotencyID() + "@" + domain)
	mailMessage.Subject(encodeSubject(m.Title))
	mailMessage.SetGenHeader("Auto-Submitted", "auto-generated") // suppresses out-of-office replies
	for name, value := range s.headers {
		if m.UnsubscribeURL == "" || !isUnsubscribeHeader(name) {
			mailMessage.SetGenHeader(gomail.Header(name), value)
		}
	}
	if m.UnsubscribeURL != "" { // RFC 8058
		mailMessage.SetGenHeaderPreformatted(gomail.HeaderListUnsubscribe, "<"+m.UnsubscribeURL+">")
		mailMessage.SetListUnsubscribePost()
	}
	attachFiles(mailMessage, m.Attachments)

	text, scope := renderPlainBody(m)
	mailMessage.SetBodyString(gomail.TypeTextPlain, text)

	switch m.Format {
	case message.Plain, message.JSON:
	case message.HTML:
		mailMessage.AddAlternativeString(gomail.TypeTextHTML, m.Text)
	default:
		htmlBody, _ := markup.HTML.Render(scope, partLimit, m.Content)
		if link := html.EscapeString(m.Link); link != "" && scope != markup.ScopeFull {
			htmlBody += "\n<p><a href=\"" + link + "\">" + link + "</a></p>"
		}
		mailMessage.AddAlternativeString(gomail.TypeTextHTML, htmlBody)
	}
	return mailMessage, nil
}

// attachFiles numbers files that have the same name, so that saving them overwrites none.
func attachFiles(mailMessage *gomail.Msg, files []message.Attachment) {
	isTaken := map[string]bool{}
	for _, file := range files {
		name, extension := file.Name, path.Ext(file.Name)
		for number := 2; isTaken[strings.ToLower(name)]; number++ {
			name = fmt.Sprintf("%s (%d)%s", strings.TrimSuffix(file.Name, extension), number, extension)
		}
		isTaken[strings.ToLower(name)] = true
		mailMessage.AttachReadSeeker(name, bytes.NewReader(file.Data))
	}
}

// renderPlainBody returns the text part of a mail and the scope that it covers. The title is omitted unless it exceeds
// maxSubjectRunes. A first line that serves as the title is omitted unless it is the only line or the format is HTML.
func renderPlainBody(m *channels.Message) (string, markup.Scope) {
	scope := markup.ScopeBody
	if utf8.RuneCountInString(m.Title) > maxSubjectRunes {
		scope = markup.ScopeFull
	} else if m.Format == message.HTML {
		scope = markup.ScopeText
	}
	text, _ := markup.Plain.Render(scope, partLimit, m.Content)
	if text == "" {
		scope = markup.ScopeText
		text, _ = markup.Plain.Render(scope, partLimit, m.Content)
	}
	if m.Link != "" && scope != markup.ScopeFull {
		text += "\n\n" + m.Link
	}
	return text, scope
}

func renderPreview(m *channels.Message) string {
	text, _ := renderPlainBody(m)
	return "Subject: " + m.Title + "\n\n" + text
}

// encodeSubject encodes title as foldable RFC 2047 words where needed. mime.WordEncoder would leave two kinds of ASCII
// unencoded: a word longer than a header line, and a word that already looks encoded.
func encodeSubject(title string) string {
	const maxWord, bytesPerWord = 60, 36
	title = text.TruncateRunes(text.SanitizeLine(title), maxSubjectRunes)
	tooLong := func(word string) bool { return len(word) > maxWord }
	if isPrintableASCII(title) && !strings.Contains(title, "=?") && !slices.ContainsFunc(strings.Fields(title), tooLong) {
		return title
	}
	var encodedWords []string
	for title != "" {
		end := min(len(title), bytesPerWord)
		for end < len(title) && end > 1 && !utf8.RuneStart(title[end]) {
			end--
		}
		encodedWords = append(encodedWords, "=?UTF-8?b?"+base64.StdEncoding.EncodeToString([]byte(title[:end]))+"?=")
		title = title[end:]
	}
	return strings.Join(encodedWords, " ")
}

func isPrintableASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
