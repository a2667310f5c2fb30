package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Size is a number of bytes.
type Size int64

// The binary multiples of a byte.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
)

// ParseSize parses a size such as 4MiB, 1.5 GB or 65536.
func ParseSize(text string) (Size, error) {
	bytes, err := humanize.ParseBytes(strings.TrimSpace(text))
	if err != nil || bytes > math.MaxInt64 || strings.Contains(text, ",") { // 1,5 would be read as 15
		return 0, fmt.Errorf("%q is not a size such as 512KiB, 4MiB or 10GiB", text)
	}
	return Size(bytes), nil
}

// String formats s exactly, in the largest unit that divides it.
func (s Size) String() string {
	names := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for s != 0 && s%KiB == 0 && len(names) > 1 {
		s, names = s/KiB, names[1:]
	}
	return strconv.FormatInt(int64(s), 10) + names[0]
}
