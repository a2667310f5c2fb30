package heartbeat

import (
	"flag"
	"testing"
)

// TestMain fixes the seed. Run with -rapid.seed=0 to try new inputs.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}
