package bus

import (
	"errors"
	"fmt"
)

// FormatVersion is the first byte of every frame and stored value.
const FormatVersion = 1

// Item is a type with generated MessagePack methods.
type Item interface {
	MarshalMsg([]byte) ([]byte, error)
	UnmarshalMsg([]byte) ([]byte, error)
	Msgsize() int
}

// Marshal encodes one item after the format version. It does not compress, so that the
// server's byte limit on a read also bounds the memory of what was read.
func Marshal(item Item) []byte {
	data, _ := item.MarshalMsg(append(make([]byte, 0, 1+item.Msgsize()), FormatVersion)) // generated code never fails for our field types
	return data
}

// Unmarshal decodes the result of Marshal. The item may refer to data's memory.
func Unmarshal(data []byte, item Item) error {
	data, err := StripVersion(data)
	if err == nil {
		_, err = item.UnmarshalMsg(data)
	}
	if err != nil {
		return fmt.Errorf("decode %T: %w", item, err)
	}
	return nil
}

// StripVersion checks the format version of a frame or value, and returns what follows it.
func StripVersion(data []byte) ([]byte, error) {
	switch {
	case len(data) == 0:
		return nil, errors.New("the value is empty")
	case data[0] != FormatVersion:
		return nil, fmt.Errorf("the value has format version %d, and this release reads version %d", data[0], FormatVersion)
	}
	return data[1:], nil
}
