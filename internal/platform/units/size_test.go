package units

import "testing"

func TestSizeParsesAndFormats(t *testing.T) {
	for text, expected := range map[string]string{
		"4MiB": "4MiB", " 10 gib ": "10GiB", "1.5MiB": "1536KiB", "65536": "64KiB", "1MB": "1000000B", "0": "0B", "2048TiB": "2048TiB",
	} {
		if size, err := ParseSize(text); err != nil || size.String() != expected {
			t.Errorf("%q gives %v (%v), expected %s", text, size, err, expected)
		}
	}
	for _, text := range []string{"", "MiB", "-1", "4 parsecs", "9EiB", "1,5MiB"} {
		if size, err := ParseSize(text); err == nil {
			t.Errorf("%q gives %v, expected an error", text, size)
		}
	}
}
