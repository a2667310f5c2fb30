// Package report defines the results that the services compute and the admin API returns unchanged.
// Their JSON encoding is part of the API.
package report

import "github.com/tidings/tidings/bus/client"

// SubmittedEvent is the response to a replay or a test event. It has ID, ReplayOf,
// Errors and Channels, which is empty if the ingest result did not arrive in time.
type SubmittedEvent = client.Receipt

// BulkResult is the result of a bulk resend, ignore or delete, which count records, or of a bulk replay, which counts events.
type BulkResult struct {
	Count    int            `json:"count"`
	Channels map[string]int `json:"channels"`          // Count by channel name
	Skipped  int            `json:"skipped,omitempty"` // records that matched the filter but were not eligible
	Reason   string         `json:"reason,omitempty"`  // why the first skipped record was not eligible
	DryRun   bool           `json:"dry_run,omitempty"`
}

// SilenceMatches counts the recent events that a draft silence would have matched.
type SilenceMatches struct {
	Matched  int    `json:"matched"`
	Examined int    `json:"examined"` // the most recent events, up to a limit
	Window   string `json:"window"`   // lookback period, such as 24h
}
