// Package acceptance contains end-to-end tests of the tidings binary. Each applies a catalog, posts events,
// and checks the mock receiver and the message log. They are skipped with -short.
package acceptance
