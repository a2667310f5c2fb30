package circuit

import (
	"testing"
	"time"
)

func TestLaggingWatchDoesNotReopenClosedCircuit(t *testing.T) {
	b, open := New(nil, nil), State{OpenedAt: time.Now()}
	b.setLocal(1, State{ClosedAt: time.Now()}, 6)
	if b.setLocal(1, open, 5); b.Get(1).IsOpen() {
		t.Error("revision 5 replaced revision 6")
	}
	if b.setLocal(1, open, 7); !b.Get(1).IsOpen() {
		t.Error("revision 7 was ignored")
	}
}
