package log

import (
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/channels/channeltest"
)

func TestSendIndentsTextAndEscapesControlCharacters(t *testing.T) {
	var out strings.Builder
	m := channeltest.NewMessage("茶杯\x1b[2J\r\nleft\t3\rgone\u009b\u202e")
	m.Title, m.TitleFromText, m.Link, m.Event.Name = "Low stock", false, "https://shop.example/1", "low\nforged"
	channeltest.Send(t, channeltest.Open(t, Type(&out), nil), m)
	expected := ` [ops] shop/low\nforged
    Low stock
    茶杯\x1b[2J
    left	3\rgone\u009b\u202e
    https://shop.example/1
`
	if got := out.String()[len(time.DateTime):]; got != expected {
		t.Errorf("got\n%s\nexpected\n%s", got, expected)
	}
}
