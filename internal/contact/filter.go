package contact

// Filter selects contacts. An empty field matches all.
type Filter struct {
	Name string
	Tag  string
	Team string
	Text string // a part of the name, the display name or an address, in any letter case
}
