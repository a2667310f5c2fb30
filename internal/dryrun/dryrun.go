// Package dryrun runs events through the pipeline's parse, match and render functions without a bus, so nothing is
// stored or sent: [Preview] for one event, [Simulator] for a sequence, and [RunTests] for the tests of a catalog file.
package dryrun

import "github.com/tidings/tidings/internal/message"

// collectRecords returns the final state of each log record in out, in order of first appearance.
func collectRecords(out *message.Outbox) []message.LogRecord {
	var records []message.LogRecord
	index := map[string]int{}
	for _, entry := range out.Journal {
		if entry.Record == nil {
			continue
		}
		if existing, seen := index[entry.Record.ID]; seen {
			records[existing].Merge(entry.Record)
		} else {
			index[entry.Record.ID], records = len(records), append(records, *entry.Record)
		}
	}
	return records
}
