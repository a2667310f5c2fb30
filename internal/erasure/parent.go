package erasure

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/store"
)

// removeFromParent removes a part's item from the body that was split, unless the part still has a record.
func (e *logEraser) removeFromParent(ctx context.Context, tx store.LogTx, part *message.Event) error {
	if remaining, err := tx.FindEvent(ctx, part.ID); err != nil || remaining != nil {
		return err
	}
	parent, err := tx.FindEvent(ctx, message.RootID(part.ID))
	if err != nil || parent == nil {
		return err
	}
	var splitPath string
	if source := e.Catalog.Snapshot().FindSource(parent); source != nil {
		splitPath = source.Split
	}
	return tx.ReplaceEvent(ctx, removeItem(parent, part, splitPath))
}

// removeItem returns parent with null in place of the part's item, so that the other items keep their indexes.
// If the item cannot be located with certainty, it removes the whole body, of which every other part has its own share.
func removeItem(parent, part *message.Event, splitPath string) *message.Event {
	body, fieldsAt := parent.Text(), parent.FieldsAt
	edited := new(*parent)
	if len(parent.Extracted) > 0 {
		body, fieldsAt, edited.ContentType = parent.Extracted, message.Span{End: len(parent.Extracted)}, "application/json"
	}
	edited.Payload, edited.Charset, edited.FieldsAt, edited.Extracted, edited.HasErasedParts = nil, "", message.Span{}, nil, true
	if item, found := locateItem(body[fieldsAt.Start:fieldsAt.End], part, splitPath); found {
		const null = "null"
		edited.Payload = slices.Concat(body[:fieldsAt.Start+item.Start], []byte(null), body[fieldsAt.Start+item.End:])
		edited.FieldsAt = message.Span{Start: fieldsAt.Start, End: fieldsAt.End - (item.End - item.Start) + len(null)}
	}
	return edited
}

// locateItem returns the range of the part's item in the JSON fields of its parent.
func locateItem(fields []byte, part *message.Event, splitPath string) (span message.Span, found bool) {
	list := gjson.ParseBytes(fields)
	if !list.IsArray() {
		// In the part, the list that was split has one item. Otherwise the source's settings have changed since.
		splitPath = strings.TrimPrefix(splitPath, "Data.")
		if gjson.GetBytes(part.Payload, splitPath+".#").Int() != 1 {
			return span, false
		}
		list = list.Get(splitPath)
	} else if strings.Contains(splitPath, ".") {
		return span, false
	}
	index, _ := strconv.Atoi(strings.TrimPrefix(part.ID, message.RootID(part.ID)+"_"))
	item := list.Get(strconv.Itoa(index))
	span = message.Span{Start: item.Index, End: item.Index + len(item.Raw)}
	return span, list.Get("#").Int() == int64(part.Parts) && item.Exists() && span.End <= len(fields) && string(fields[span.Start:span.End]) == item.Raw
}
