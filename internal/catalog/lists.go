package catalog

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"iter"
)

// RawList is an undecoded value of a document, which should be a list. Decoding all its items to maps at once would take ten times its size.
type RawList struct{ json.RawMessage }

// ParseLists returns the values of a JSON document by key, or the error that [ParseObject] would. They refer to data's memory.
func ParseLists(data []byte) (map[string]RawList, error) {
	data, err := checkObjectSyntax(data)
	if err != nil {
		return nil, err
	}
	// The decoder reads a bytes.Buffer without copying it. It accepts what checkObjectSyntax does, so no read fails.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	lists := map[string]RawList{}
	for _, _ = decoder.ReadToken(); decoder.PeekKind() == '"'; {
		token, _ := decoder.ReadToken()
		key := token.String()
		value, _ := decoder.ReadValue()
		end := int(decoder.InputOffset())
		lists[key] = RawList{data[end-len(value) : end]}
	}
	return lists, nil
}

// IsNull reports whether the value is null or absent.
func (l RawList) IsNull() bool { return l.RawMessage == nil || string(l.RawMessage) == "null" }

// IsList reports whether the value is a list.
func (l RawList) IsList() bool { return bytes.HasPrefix(l.RawMessage, []byte("[")) }

// DecodeItems yields the index and the value of each item of a list, as [Unmarshal] decodes it.
func (l RawList) DecodeItems() iter.Seq2[int, any] {
	return func(yield func(int, any) bool) {
		decoder := json.NewDecoder(bytes.NewReader(l.RawMessage))
		decoder.UseNumber()
		_, _ = decoder.Token() // ParseLists has checked the syntax
		for index := 0; l.IsList() && decoder.More(); index++ {
			var item any
			if decoder.Decode(&item) != nil || !yield(index, item) {
				return
			}
		}
	}
}
