package signature

import "testing"

func TestSignatureVector(t *testing.T) {
	key, err := ParseSecret("whsec_ZXhhbXBsZS1rZXktb2YtMjQtYnl0ZXMh")
	if got := key.Sign("msg_0001", "1700000000", []byte(`{"type":"ping"}`)); got != "v1,JiqIGN3R88ZNTjaSS4iHxqsQzEeVTfIAoZlSt+FU39c=" {
		t.Errorf("got %s, %v", got, err)
	}
}
