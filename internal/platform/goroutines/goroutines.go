// Package goroutines reuses goroutines for short work that needs a deep stack.
// Growing the stacks of new goroutines took 9% of the CPU time of the plain benchmark.
package goroutines

import "sync/atomic"

const maxIdleCount = 256

// Pool runs any number of functions at once. It is safe for concurrent use.
type Pool struct {
	work      chan func()
	idleCount atomic.Int32
}

// NewPool returns a pool without goroutines.
func NewPool() *Pool { return &Pool{work: make(chan func())} }

// Go calls work on an idle goroutine, or else on a new one.
func (p *Pool) Go(work func()) {
	select {
	case p.work <- work:
	default:
		go p.serve(work)
	}
}

// Close ends each goroutine once it is idle. Go must not be called afterwards.
func (p *Pool) Close() { close(p.work) }

func (p *Pool) serve(work func()) {
	for work != nil {
		work()
		work = nil
		if p.idleCount.Add(1) <= maxIdleCount {
			work = <-p.work
		}
		p.idleCount.Add(-1)
	}
}
