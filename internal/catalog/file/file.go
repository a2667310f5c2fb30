// Package file reads and writes catalog files: the catalog as code, with its tests.
//
// A file is YAML with the admin API's fields. It is only converted to the API's JSON, so the meaning of
// a field is defined in one place. [File.LocateError] maps any field error back to its line.
package file

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/platform/yamlfile"
)

const (
	testsKey = "tests"
	// anchorsPrefix marks top-level keys that only hold YAML anchors.
	anchorsPrefix = "x-"
)

// File is a catalog file whose fields have the right names and types.
type File struct {
	// Document is the catalog as the server applies it. It holds credentials.
	Document json.RawMessage
	Tests    []Test
	Contacts []*contact.Contact // validated
	// AssumedShared describes the objects that a team's file refers to and does not define. [File.ValidateObjects] sets it.
	AssumedShared []string

	name    string
	root    *yamlfile.Node
	objects catalog.Document
	// itemFiles has the file name of each object and test of a merged file.
	itemFiles map[*yamlfile.Node]string
}

// Parse decodes a catalog file, whose YAML documents form one catalog; name is used in errors. lookup resolves variables, as os.LookupEnv does.
func Parse(name string, data []byte, lookup func(string) (string, bool)) (*File, error) {
	documents, err := yamlfile.ParseDocuments(data, lookup)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	files := make([]*File, len(documents))
	for i, root := range documents {
		files[i] = &File{name: name, root: root}
		if err := files[i].decode(); err != nil {
			return nil, root.AddHint(files[i].LocateError(err))
		}
	}
	return Merge(files)
}

func (f *File) decode() (err error) {
	// Reject a truncated file: applying an empty catalog with prune would delete every object.
	if len(f.root.Fields) == 0 {
		return yamlfile.Errorf(f.root.Line, "expected the lists of a catalog, such as sources, templates, channels and rules")
	}
	lists, tests := yamlfile.Node{Kind: yamlfile.Map}, yamlfile.Node{Kind: yamlfile.Map}
	for _, field := range f.root.Fields {
		if field.Key == testsKey {
			tests.Fields = append(tests.Fields, field)
		} else if !strings.HasPrefix(field.Key, anchorsPrefix) {
			lists.Fields = append(lists.Fields, field)
		}
	}
	if f.Document, err = toJSON(&lists); err != nil {
		return err
	}
	f.Document = bytes.Clone(f.Document) // the buffer may have twice the size
	if f.objects, err = catalog.DecodeDocument(f.Document); err != nil {
		return err
	}
	if f.Contacts, err = contact.DecodeList(f.Document); err != nil {
		return err
	}
	if err := f.checkSigningSecrets(); err != nil {
		return err
	}
	f.Tests, err = decodeTests(&tests)
	return err
}

// DiscardObjects frees the decoded objects, which only [File.ValidateObjects] needs.
func (f *File) DiscardObjects() { f.objects = nil }

// checkSigningSecrets rejects an empty secret, which would disable signature verification.
// The usual causes are an empty variable and a value that YAML reads as a comment.
func (f *File) checkSigningSecrets() error {
	var sources struct {
		Sources []struct{ Secret json.RawMessage }
	}
	_ = json.Unmarshal(f.Document, &sources) // DecodeDocument has validated it
	for i, source := range sources.Sources {
		if secret := string(source.Secret); secret == `""` || secret == "null" {
			return fielderror.Wrap(catalog.ObjectPath(catalog.Sources, i)+".secret", errors.New("is empty: omit the field to accept unsigned requests"))
		}
	}
	return nil
}

// remoteError is an error response of the admin API.
type remoteError interface {
	error
	FieldPath() string
}

// LocateError prefixes the file name and line number to a local or admin API error that has a field path.
// It returns other errors unchanged.
func (f *File) LocateError(err error) error {
	var path string
	if _, ok := errors.AsType[*yamlfile.Error](err); ok {
		return fmt.Errorf("%s: %w", f.name, err)
	} else if remote, ok := errors.AsType[remoteError](err); ok {
		path = remote.FieldPath()
	} else if local, ok := errors.AsType[*fielderror.Error](err); ok {
		path = local.Field
	}
	if path == "" {
		return err
	}
	name, line := f.Locate(path)
	return fmt.Errorf("%s: line %d: %w", name, line, err)
}

// Locate returns the file name and line number of a field path such as rules[3].caps[0].limit, or of its longest prefix in the file.
func (f *File) Locate(path string) (name string, line int) {
	name, line = f.name, f.root.Line
	for node := f.root; ; {
		name, node = cmp.Or(f.itemFiles[node], name), node.Unpack()
		var next *yamlfile.Node
		var segment string
		if digits, _, found := strings.Cut(path, "]"); found && path[0] == '[' {
			if i, err := strconv.Atoi(digits[1:]); err == nil && i >= 0 && i < len(node.Items) {
				next, segment, line = node.Items[i], digits+"]", node.Items[i].Line
			}
		}
		for _, field := range node.Fields {
			// A key may contain dots, so the longest matching key wins.
			rest, hasPrefix := strings.CutPrefix(path, field.Key)
			if hasPrefix && len(field.Key) > len(segment) && (rest == "" || rest[0] == '.' || rest[0] == '[') {
				next, segment, line = field.Value, field.Key, field.Line
			}
		}
		if next == nil {
			return name, line
		}
		node, path = next, strings.TrimPrefix(path[len(segment):], ".")
	}
}
