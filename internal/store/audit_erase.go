package store

import (
	"context"
	"encoding/json/v2"
	"strings"

	"github.com/uptrace/bun"

	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/catalog"
)

// EraseFromAuditLog removes a person from the audit log: every version of the contacts that ever had contactName or one
// of addresses, and the mentions of either in other objects. contactName may be empty. Only the entries that canAccess accepts change.
func (s *Store) EraseFromAuditLog(ctx context.Context, contactName string, addresses []string, canAccess func(team string) bool) error {
	changed, contactIDs := map[int64]*audit.Entry{}, []int64{}
	erase := func(text string, eraseFrom func(*audit.Entry) bool) error {
		quoted, err := json.Marshal(text)
		if text == "" || err != nil { // no entry contains invalid UTF-8
			return nil //nolint:nilerr // there is nothing to erase
		}
		// Only ASCII is lowered, because that is all that SQLite's LOWER does.
		condition := s.dialectSQL("INSTR(LOWER(CAST(doc AS TEXT)), LOWER(?)) > 0", "INSTR(LOWER(CONVERT(doc USING utf8mb4)), LOWER(?)) > 0")
		entries, err := s.queryAuditEntries(ctx, condition, strings.Trim(string(quoted), `"`))
		for _, entry := range entries {
			if earlier := changed[entry.ID]; earlier != nil {
				entry = earlier
			}
			if !canAccess(entry.Team) || !eraseFrom(entry) {
				continue
			}
			changed[entry.ID] = entry
			if entry.Kind == string(catalog.Contacts) {
				contactIDs = append(contactIDs, entry.ObjectID)
			}
		}
		return err
	}
	inRecipients, inSchedules := audit.NewContactPattern(contactName, false), audit.NewContactPattern(contactName, true)
	err := erase(contactName, func(entry *audit.Entry) bool {
		switch catalog.Kind(entry.Kind) {
		case catalog.Contacts:
			return entry.Name == contactName
		case catalog.Schedules:
			return entry.EraseMentions(inSchedules)
		}
		return entry.EraseMentions(inRecipients)
	})
	for i := 0; err == nil && i < len(addresses); i++ {
		pattern := audit.NewAddressPattern(addresses[i])
		err = erase(addresses[i], func(entry *audit.Entry) bool { return entry.EraseMentions(pattern) })
	}
	if err == nil && len(contactIDs) > 0 {
		var versions []*audit.Entry
		versions, err = s.queryAuditEntries(ctx, "kind = ? AND object_id IN (?)", []byte(catalog.Contacts), bun.List(contactIDs))
		for _, entry := range versions {
			entry.EraseObject()
			changed[entry.ID] = entry
		}
	}
	if err != nil || len(changed) == 0 {
		return err
	}
	return s.runWriteTx(ctx, func(ctx context.Context, tx bun.Tx) error {
		for id, entry := range changed {
			_, err := tx.ExecContext(ctx, "UPDATE audit_logs SET actor = ?, name = ?, doc = ?, revert_doc = NULL WHERE id = ?",
				[]byte(entry.Actor), []byte(entry.Name), entry.Marshal(), id)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store) queryAuditEntries(ctx context.Context, condition string, args ...any) ([]*audit.Entry, error) {
	var rows []auditRow
	if err := s.reader.NewRaw("SELECT id, doc FROM audit_logs WHERE "+condition, args...).Scan(ctx, &rows); err != nil {
		return nil, err
	}
	return decodeAuditRows(rows)
}
