package mock

import (
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"net/mail"
	"net/textproto"
	"strings"
	"unicode"
)

// Mail is a message that [MailServer] accepted.
type Mail struct {
	Helo string
	From string
	To   []string
	Data string // raw content of the DATA command

	Subject, Text, HTML string            // decoded
	Files               map[string]string // the decoded attachments, by name
}

// decode sets Subject, Text, HTML and Files from Data. It returns an error for mail that a strict server would reject.
func (m *Mail) decode() error {
	if strings.ContainsFunc(m.Data, func(r rune) bool { return r > unicode.MaxASCII }) {
		return errors.New("8-bit data")
	}
	parsed, err := mail.ReadMessage(strings.NewReader(m.Data))
	if err != nil {
		return err
	}
	for _, name := range []string{"Date", "From", "To", "Message-ID", "MIME-Version"} {
		if parsed.Header.Get(name) == "" {
			return errors.New("no " + name + " header")
		}
	}
	if m.Subject, err = new(mime.WordDecoder).DecodeHeader(parsed.Header.Get("Subject")); err != nil {
		return err
	}
	m.Files = map[string]string{}
	return m.decodePart(textproto.MIMEHeader(parsed.Header), parsed.Body)
}

func (m *Mail) decodePart(header textproto.MIMEHeader, body io.Reader) error {
	kind, params, err := mime.ParseMediaType(header.Get("Content-Type"))
	if err != nil {
		return err
	}
	if disposition, file, _ := mime.ParseMediaType(header.Get("Content-Disposition")); disposition == "attachment" {
		data, err := io.ReadAll(base64.NewDecoder(base64.StdEncoding, body))
		m.Files[file["filename"]] = string(data)
		return err
	}
	if !strings.HasPrefix(kind, "multipart/") {
		text, err := io.ReadAll(quotedprintable.NewReader(body))
		displayed := &m.Text
		if kind == "text/html" {
			displayed = &m.HTML
		}
		*displayed = strings.TrimSpace(strings.ReplaceAll(string(text), "\r\n", "\n"))
		return err
	}
	for parts := multipart.NewReader(body, params["boundary"]); ; {
		part, err := parts.NextRawPart()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if m.HTML != "" && kind == "multipart/alternative" {
			return errors.New("HTML is not the last alternative")
		}
		if err := m.decodePart(part.Header, part); err != nil {
			return err
		}
	}
}
