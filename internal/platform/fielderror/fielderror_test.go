package fielderror

import (
	"errors"
	"io"
	"testing"
)

func TestWrapPrefixesFieldPathAndKeepsCause(t *testing.T) {
	err := Wrap("caps", Wrap("[0]", Wrap("limit", io.EOF)))
	if expected := "caps[0].limit: EOF"; err.Error() != expected || !errors.Is(err, io.EOF) {
		t.Errorf("got %v, expected %q wrapping io.EOF", err, expected)
	}
	if err := Wrap("caps", nil); err != nil {
		t.Errorf("Wrap(nil) = %v, expected nil", err)
	}
}
