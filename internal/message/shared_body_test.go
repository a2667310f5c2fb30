package message

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestUnpackRestoresAnyContent(t *testing.T) {
	parts := rapid.SliceOf(rapid.SampledFrom([]string{"a", "é", strings.Repeat("a", 40), strings.Repeat("news ", 15), "The shop is closed on the first of May.\n"}))
	rapid.Check(t, func(t *rapid.T) {
		body := &SharedBody{ID: "id", Text: strings.Join(parts.Draw(t, "body"), "")}
		content := Content{Format: Plain, Title: "title", Text: strings.Join(parts.Draw(t, "text"), "")}
		if got := body.Unpack(NewBodyEncoder(body).Pack(content)); !reflect.DeepEqual(got, content) {
			t.Fatalf("got %+v, expected %+v", got, content)
		}
	})
}

func TestPackKeepsOnlyPersonalParts(t *testing.T) {
	var news strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&news, "Item %d is on sale.\n", i)
	}
	render := func(name string) Content {
		return Content{
			Text:        "Dear " + name + ",\n" + news.String() + "Unsubscribe at https://example.com/" + name,
			Attachments: []Attachment{{Name: "terms.txt", Data: bytes.Repeat([]byte("terms"), 1000)}, {Name: "card.txt", Data: []byte("for " + name)}},
		}
	}
	body, content := NewSharedBody(&Event{ID: "id"}, new(render(""))), render("Anna")
	packed := NewBodyEncoder(body).Pack(content)
	if encoded, _ := packed.MarshalMsg(nil); len(encoded) > 150 {
		t.Errorf("the packed content has %d bytes: %+v", len(encoded), packed)
	}
	if got := body.Unpack(packed); !reflect.DeepEqual(got, content) {
		t.Error("the unpacked content differs from the original")
	}
}
