package store

import "github.com/uptrace/bun"

// DB lets tests read and modify the tables directly.
func (s *Store) DB() *bun.DB { return s.db }

// WithQueryHook returns a copy of s that reports its queries to hook.
func (s *Store) WithQueryHook(hook bun.QueryHook) *Store {
	return &Store{db: s.db.WithQueryHook(hook), reader: s.reader.WithQueryHook(hook), maxDocumentBytes: s.maxDocumentBytes, scans: s.scans}
}

// SetScanSizes overrides the records per task of a range scan, and the most records for which Search counts every match.
func (s *Store) SetScanSizes(rangeSize, exactTotalLimit int) {
	s.scans.rangeSize, s.scans.exactTotalLimit = rangeSize, exactTotalLimit
}

// SetMaxDocumentBytes overrides the document size limit.
func (s *Store) SetMaxDocumentBytes(size int) { s.maxDocumentBytes = size }
