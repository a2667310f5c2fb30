package store

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/uptrace/bun"

	"github.com/tidings/tidings/internal/message"
)

// maxCountedNames is the number of event names that one source can add to log_routes. Senders choose event
// names, so without a limit, a name that contains an order number would add a route and its counters per event.
//
// A further name is indexed instead: the route of its records has no event, and log_event_names lists the records.
// A name is never both counted and indexed, because it keeps its class for as long as either table contains it.
const maxCountedNames = 128

// route is the set of filterable fields that many log records share.
type route struct {
	source, event, rule, channel, team string
	channelID                          int64
}

func newRoute(record *message.LogRecord) route {
	return route{record.Source, record.Event, record.Rule, record.Channel, record.Team, record.ChannelID}
}

// id is a hash of the route, so that all writers agree on it.
func (r route) id() int64 {
	// The team is appended, so that a route without one keeps its stored ID.
	sum := sha256.Sum256([]byte(message.Hash(r.source, r.event, r.rule, r.channel, strconv.FormatInt(r.channelID, 10)) + r.team))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

// storedRoute is the row of log_routes that a route is stored as.
type storedRoute struct {
	id            int64
	isNameIndexed bool // the row has no event name
}

// routeResolver maps routes to rows of log_routes during one transaction.
type routeResolver struct {
	store    *Store
	resolved map[route]storedRoute
	// isNameIndexed has the class of each event name that was looked up, or classified by this transaction.
	isNameIndexed map[string]bool
}

// resolve adds the routes of records to r.resolved, and inserts those that log_routes lacks.
func (r *routeResolver) resolve(ctx context.Context, tx bun.Tx, records []*message.LogRecord) error {
	var unresolved []route
	for _, record := range records {
		key := newRoute(record)
		if _, isResolved := r.resolved[key]; !isResolved {
			r.resolved[key], unresolved = storedRoute{id: key.id()}, append(unresolved, key)
		}
	}
	for routes := range slices.Chunk(unresolved, idBatchSize) {
		ids := make([]int64, len(routes))
		for i, key := range routes {
			ids[i] = r.resolved[key].id
		}
		var storedIDs []int64
		if err := tx.NewRaw("SELECT id FROM log_routes WHERE id IN ?", bun.Tuple(ids)).Scan(ctx, &storedIDs); err != nil {
			return err
		}
		if len(storedIDs) == len(routes) {
			continue
		}
		missing := slices.DeleteFunc(routes, func(key route) bool { return slices.Contains(storedIDs, r.resolved[key].id) })
		if err := r.insertRoutes(ctx, tx, missing); err != nil {
			return err
		}
	}
	return nil
}

func (r *routeResolver) insertRoutes(ctx context.Context, tx bun.Tx, routes []route) error {
	if err := r.classifyNames(ctx, tx, routes); err != nil {
		return err
	}
	insert := r.store.newBulkInsert(ctx, tx, r.store.insertIgnoreSQL()+" log_routes (id, source, event, rule, channel, channel_id, team)", "")
	insertedIDs := map[int64]bool{}
	for _, key := range routes {
		row := key
		if r.isNameIndexed[key.event] {
			row.event = ""
			r.resolved[key] = storedRoute{id: row.id(), isNameIndexed: true}
		}
		if id := r.resolved[key].id; !insertedIDs[id] {
			insertedIDs[id] = true
			insert.add(id, []byte(row.source), []byte(row.event), []byte(row.rule), []byte(row.channel), row.channelID, []byte(row.team))
		}
	}
	return insert.finish()
}

// classifyNames adds the event names of routes to r.isNameIndexed.
func (r *routeResolver) classifyNames(ctx context.Context, tx bun.Tx, routes []route) error {
	names := make([][]byte, len(routes))
	for i, key := range routes {
		names[i] = []byte(key.event)
	}
	var countedNames []string
	if err := tx.NewRaw("SELECT DISTINCT event FROM log_routes WHERE event IN ?", bun.Tuple(names)).Scan(ctx, &countedNames); err != nil {
		return err
	}
	for _, name := range countedNames {
		r.isNameIndexed[name] = false
	}
	nameCounts := map[string]int{} // by source
	for _, key := range routes {
		if _, isClassified := r.isNameIndexed[key.event]; isClassified || key.event == "" {
			continue
		}
		nameCount, isKnown := nameCounts[key.source]
		if !isKnown {
			err := tx.NewRaw("SELECT COUNT(*) FROM (SELECT DISTINCT event FROM log_routes WHERE source = ? AND LENGTH(event) > 0 LIMIT ?) AS names",
				[]byte(key.source), maxCountedNames).Scan(ctx, &nameCount)
			if err != nil {
				return err
			}
		}
		isIndexed := nameCount >= maxCountedNames
		if !isIndexed {
			var err error
			if isIndexed, err = hasIndexedName(ctx, tx, key.event); err != nil {
				return err
			}
		}
		if !isIndexed {
			nameCount++
		}
		r.isNameIndexed[key.event], nameCounts[key.source] = isIndexed, nameCount
	}
	return nil
}

// hasIndexedName reports whether log_event_names lists any record with the event name.
func hasIndexedName(ctx context.Context, db bun.IDB, name string) (bool, error) {
	return db.NewSelect().Table("log_event_names").Column("id").Where("name_key = ?", encodeIndexKey(name)).Exists(ctx)
}
