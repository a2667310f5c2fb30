package message

//msgp:ignore Priorities

// Priority orders the deliveries of one channel, and of channels that share a credential.
type Priority int8

// The priorities. The zero value is the default.
const (
	Low Priority = iota - 1
	Normal
	High
)

// Priorities lists every priority, highest first.
var Priorities = [...]Priority{High, Normal, Low}

// Index returns the position of p in Priorities.
func (p Priority) Index() int { return int(High - p) }

func (p Priority) String() string { return [...]string{"high", "normal", "low"}[p.Index()] }
