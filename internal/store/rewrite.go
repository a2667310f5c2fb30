package store

import (
	"bytes"
	"context"
	"fmt"

	"github.com/uptrace/bun"

	"github.com/tidings/tidings/internal/catalog"
)

// RewriteDocuments replaces the document of each source and channel, and of their earlier versions in the audit log,
// with the result of rewrite. It returns how many changed.
func (tx *CatalogTx) RewriteDocuments(ctx context.Context, rewrite func(doc []byte) ([]byte, error)) (changedCount int, err error) {
	for _, kind := range []catalog.Kind{catalog.Sources, catalog.Channels} {
		for table, column := range map[bun.Ident]bun.Ident{"catalog_objects": "doc", "audit_logs": "revert_doc"} {
			var rows []struct {
				ID  int64
				Doc []byte
			}
			kindValue := any(kind)
			if table == "audit_logs" {
				kindValue = []byte(kind) // the column is a BLOB
			}
			if err := tx.db.NewRaw("SELECT id, ?0 AS doc FROM ?1 WHERE kind = ?2 AND ?0 IS NOT NULL", column, table, kindValue).Scan(ctx, &rows); err != nil {
				return 0, err
			}
			for _, row := range rows {
				doc, err := rewrite(row.Doc)
				if err == nil && !bytes.Equal(doc, row.Doc) {
					changedCount++
					_, err = tx.db.ExecContext(ctx, "UPDATE ? SET ? = ? WHERE kind = ? AND id = ?", table, column, doc, kindValue, row.ID)
				}
				if err != nil {
					return 0, fmt.Errorf("%s %d in %s: %w", kind.Singular(), row.ID, table, err)
				}
			}
		}
	}
	return changedCount, nil
}
