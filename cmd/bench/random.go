package main

import (
	"encoding/base64"
	"encoding/binary"
	"math/rand/v2"
)

// encoding lacks the letter q, so that random text never contains markPrefix.
var encoding = base64.NewEncoding("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnop.rstuvwxyz0123456789+/").WithPadding(base64.NoPadding)

// newRandomText returns length characters that need no escaping in JSON and that Snappy cannot compress.
// The same seed gives the same text.
func newRandomText(seed, length int) string {
	random := rand.NewPCG(uint64(seed), 0)
	data := make([]byte, 0, length+8)
	for len(data)*4/3 < length {
		data = binary.LittleEndian.AppendUint64(data, random.Uint64())
	}
	return encoding.EncodeToString(data)[:length]
}
