package template_test

import (
	"encoding/base64"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/expr/fields"
	"github.com/tidings/tidings/internal/expr/template"
	"github.com/tidings/tidings/internal/message"
)

func newAttachmentSpec(attachments ...template.AttachmentSpec) template.Spec {
	return template.Spec{Content: "text", Attachments: attachments}
}

func TestAttachmentsAreEscapedByExtensionOrDecoded(t *testing.T) {
	content := mustRender(t, newAttachmentSpec([]template.AttachmentSpec{
		{Name: "a.txt", Content: "{{.v}}\n"},
		{Name: "a.HTML", Content: "<p>{{.v}}"},
		{Name: "a.json", Content: `["{{.v}}"]`},
		{Name: "a.bin", Content: "{{.standard}}", Encoding: "base64"},
		{Name: "b.bin", Content: " {{.url}}\n", Encoding: "base64"},
		{Name: "omitted.txt", Content: "{{.none}}\n"},
	}...), `{"v":"<\"","standard":"+/8=","url":"-_8"}`)
	expected := []message.Attachment{
		{Name: "a.txt", Data: []byte("<\"\n")}, {Name: "a.HTML", Data: []byte("<p>&lt;&#34;")}, {Name: "a.json", Data: []byte(`["<\""]`)},
		{Name: "a.bin", Data: []byte("\xfb\xff")}, {Name: "b.bin", Data: []byte("\xfb\xff")},
	}
	encoded, _ := content.MarshalMsg(nil)
	var stored message.Content
	if _, err := stored.UnmarshalMsg(encoded); err != nil || !reflect.DeepEqual(stored.Attachments, expected) {
		t.Errorf("got %v, %v\nexpected %v", stored.Attachments, err, expected)
	}
}

func TestAttachmentNamesAreSanitized(t *testing.T) {
	for name, expected := range map[string]string{
		"发票 42.pdf":                       "发票 42.pdf",
		"../../etc/passwd":                "_.._etc_passwd",
		`C:\a.txt`:                        "C__a.txt",
		"a\"\r\nBcc: b.txt":               "a___Bcc_ b.txt",
		"a\u202efdp.exe":                  "a_fdp.exe",
		"a.txt. ":                         "a.txt",
		".pdf":                            "attachment.pdf",
		"..":                              "attachment",
		"":                                "attachment",
		strings.Repeat("票", 100) + ".pdf": strings.Repeat("票", 48) + ".pdf",
	} {
		content := mustRender(t, newAttachmentSpec(template.AttachmentSpec{Name: "{{.v}}", Content: "data"}), encodeValueEvent(name))
		if got := content.Attachments[0].Name; got != expected {
			t.Errorf("%q: got %q, expected %q", name, got, expected)
		}
	}
}

func TestAttachmentRenderingEnforcesSizeAndEncoding(t *testing.T) {
	file := template.AttachmentSpec{Name: "a.bin", Content: "{{.v}}", Encoding: "base64"}
	encodeZeros := func(size int) string { return base64.StdEncoding.EncodeToString(make([]byte, size)) }
	for _, c := range []struct {
		fileCount            int
		value, expectedError string
	}{
		{1, encodeZeros(message.MaxAttachmentBytes), ""},
		{1, encodeZeros(message.MaxAttachmentBytes + 1), "attachments[0].content: the attachments together are larger than 1 MiB"},
		{2, encodeZeros(message.MaxAttachmentBytes/2 + 1), "attachments[1].content: the attachments together are larger than 1 MiB"},
		{1, encodeZeros(2 * message.MaxAttachmentBytes), "attachments[0].content: line 1: the result is larger than 1 MiB"},
		{1, "%PDF", "attachments[0].content: is not base64: illegal base64 data at input byte 0"},
	} {
		m := mustCompile(t, newAttachmentSpec(slices.Repeat([]template.AttachmentSpec{file}, c.fileCount)...))
		_, err := m.Render(fields.NewSet(newEvent(encodeValueEvent(c.value))))
		if (err == nil) != (c.expectedError == "") || err != nil && err.Error() != c.expectedError {
			t.Errorf("got %v, expected %q", err, c.expectedError)
		}
	}
}

func TestCompileMessageRejectsInvalidAttachments(t *testing.T) {
	for expected, attachments := range map[string][]template.AttachmentSpec{
		"attachments[0].name: is required":      {{Content: "a"}},
		"attachments[0].content: is empty":      {{Name: "a"}},
		"attachments[1].name: line 1":           {{Name: "a", Content: "a"}, {Name: "{{", Content: "a"}},
		`attachments[0].encoding: "hex" is not`: {{Name: "a", Content: "a", Encoding: "hex"}},
		"attachments[0].content: is not base64": {{Name: "a", Content: "%", Encoding: "base64"}},
		"attachments: has 11 files":             make([]template.AttachmentSpec, 11),
	} {
		if _, err := template.CompileMessage(newAttachmentSpec(attachments...), nil); err == nil || !strings.HasPrefix(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}
