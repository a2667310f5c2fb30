package service

import (
	"runtime"
	"runtime/debug"
)

// contactsPerCollection is the number of contacts whose garbage takes about 10 MB.
const contactsPerCollection = 2048

// garbageLimiter keeps a bulk operation from growing the process. The collector is tuned for
// the throughput of events, and would otherwise let the heap grow by 60 MB and keep that memory.
type garbageLimiter struct {
	contactCount int // since the last collection
	hasCollected bool
}

// add notes that contactCount contacts were processed.
func (g *garbageLimiter) add(contactCount int) {
	if g.contactCount += contactCount; g.contactCount >= contactsPerCollection {
		g.contactCount, g.hasCollected = 0, true
		runtime.GC()
	}
}

// release returns free memory to the operating system, if the operation was large.
func (g *garbageLimiter) release() {
	if g.hasCollected {
		debug.FreeOSMemory()
	}
}
