package template

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/platform/text"
)

const (
	maxAttachments    = 10
	maxFileNameBytes  = 150
	maxExtensionBytes = 16
)

// The encodings of an attachment's rendered content.
const (
	EncodingText   = "text"
	EncodingBase64 = "base64"
)

// AttachmentSpec is an uncompiled attachment. Name and Content are templates.
type AttachmentSpec struct {
	Name     string `json:"name"`
	Content  string `json:"content"`
	Encoding string `json:"encoding,omitempty"` // EncodingText if empty
}

type attachment struct {
	name, content *Line
	isBase64      bool
}

// formatsByExtension selects the escaping of values in a text attachment. Other files are rendered as plain text.
var formatsByExtension = map[string]message.Format{".html": message.HTML, ".htm": message.HTML, ".json": message.JSON}

// compileAttachments passes each template to compileField, which records its error. It returns any other error.
func compileAttachments(specs []AttachmentSpec, compileField func(field, text string) *Line) ([]attachment, error) {
	if len(specs) > maxAttachments {
		return nil, fmt.Errorf("has %d files, but the limit is %d", len(specs), maxAttachments)
	}
	var attachments []attachment
	for i, spec := range specs {
		if err := spec.validate(); err != nil {
			return nil, fielderror.Wrap(fmt.Sprintf("[%d]", i), err)
		}
		field := fmt.Sprintf("attachments[%d].", i)
		attachments = append(attachments, attachment{
			name: compileField(field+"name", spec.Name), content: compileField(field+"content", spec.Content),
			isBase64: spec.Encoding == EncodingBase64,
		})
	}
	return attachments, nil
}

func (spec AttachmentSpec) validate() error {
	switch {
	case strings.TrimSpace(spec.Name) == "":
		return fielderror.Wrap("name", errors.New("is required"))
	case strings.TrimSpace(spec.Content) == "":
		return fielderror.Wrap("content", errors.New("is empty"))
	case spec.Encoding != "" && spec.Encoding != EncodingText && spec.Encoding != EncodingBase64:
		return fielderror.Wrap("encoding", fmt.Errorf("%q is not text or base64", spec.Encoding))
	case spec.Encoding == EncodingBase64 && !strings.Contains(spec.Content, "{{"):
		_, err := decodeFileData(spec.Content)
		return fielderror.Wrap("content", err)
	}
	return nil
}

// renderAttachments omits an attachment whose content renders as blank.
func (r *renderer) renderAttachments(attachments []attachment) (files []message.Attachment, err error) {
	totalBytes := 0
	for i, a := range attachments {
		name, err := r.renderLine(a.name, message.Plain)
		if err != nil {
			return nil, fmt.Errorf("attachments[%d].name: %w", i, err)
		}
		file := message.Attachment{Name: sanitizeFileName(name)}
		if file.Data, err = r.renderFileData(a, file.Name); err != nil {
			return nil, fmt.Errorf("attachments[%d].content: %w", i, err)
		}
		if totalBytes += len(file.Data); totalBytes > message.MaxAttachmentBytes {
			return nil, fmt.Errorf("attachments[%d].content: the attachments together are larger than %d MiB", i, message.MaxAttachmentBytes>>20)
		}
		if len(file.Data) > 0 {
			files = append(files, file)
		}
	}
	return files, nil
}

func (r *renderer) renderFileData(a attachment, name string) ([]byte, error) {
	extension := strings.ToLower(path.Ext(name))
	format := cmp.Or(formatsByExtension[extension], message.Plain)
	if a.isBase64 {
		format = formatBase64
	}
	rendered, err := r.renderLine(a.content, format)
	switch {
	case err != nil || strings.TrimSpace(rendered) == "":
		return nil, err
	case a.isBase64:
		return decodeFileData(rendered)
	case extension == ".csv" || extension == ".tsv":
		return escapeCSV(rendered, r.out.spans), nil
	}
	return []byte(rendered), nil
}

// base64Normalizer converts the URL-safe alphabet to the standard one, and removes whitespace.
var base64Normalizer = strings.NewReplacer("-", "+", "_", "/", " ", "", "\t", "", "\r", "", "\n", "")

func decodeFileData(encoded string) ([]byte, error) {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(base64Normalizer.Replace(encoded), "="))
	if err != nil {
		return nil, fmt.Errorf("is not base64: %w", err)
	}
	return data, nil
}

// sanitizeFileName returns a name without directories, and without characters that are invisible or that a file system
// rejects. It shortens a long name before its extension.
func sanitizeFileName(name string) string {
	name = strings.Map(func(r rune) rune {
		if text.IsControl(r) || r == unicode.ReplacementChar || strings.ContainsRune(`/\:*?"<>|`, r) {
			return '_'
		}
		return r
	}, strings.TrimSpace(name))
	name = strings.TrimRight(name, ". ")
	extension := path.Ext(name)
	if len(extension) > maxExtensionBytes {
		extension = ""
	}
	base := strings.TrimLeft(strings.TrimSuffix(name, extension), ". ")
	return text.TakeBytes(cmp.Or(base, "attachment"), maxFileNameBytes-len(extension)) + extension
}
