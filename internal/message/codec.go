package message

import "github.com/tinylib/msgp/msgp"

//go:generate go tool msgp -file=. -o=codec_gen.go -io=false -tests=false
//go:generate gofmt -w -r "msgp.ReadStringBytes -> readString" codec_gen.go

// readString reads a string without copying it, which saves some forty allocations per event.
// A decoded value therefore shares its input buffer: never reuse the buffer, and clone strings that are kept for long.
func readString(data []byte) (text string, rest []byte, err error) {
	view, rest, err := msgp.ReadStringZC(data)
	return msgp.UnsafeString(view), rest, err
}
