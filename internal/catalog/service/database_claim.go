package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidings/tidings/bus/cluster"
	"github.com/tidings/tidings/internal/platform/retry"
)

// ErrOtherDatabase reports that two databases would overwrite each other's catalog in NATS.
var ErrOtherDatabase = errors.New("another admin process on this NATS server uses a different database")

// discoveryDelay is how long a new process listens for the heartbeats of its peers.
const discoveryDelay = 3 * cluster.HeartbeatInterval

// claimDatabase announces this process's database, and fails if a live process announced another one earlier.
// The claim ends with the process, so a new or restored database can replace the old one.
func (c *Catalog) claimDatabase(ctx context.Context) error {
	identity, err := c.db.ReadIdentity(ctx)
	if err != nil {
		return err
	}
	claimedAt := time.Now()
	c.membership.AddReporter(func(self *cluster.Peer) { self.Database, self.DatabaseClaimedAt = identity, claimedAt })
	// An embedded server has just started, so no process was connected to it before this one.
	if !c.isNATSEmbedded && !retry.Sleep(ctx, discoveryDelay) {
		return ctx.Err()
	}
	return c.checkDatabaseClaim()
}

// checkDatabaseClaim returns [ErrOtherDatabase] if a live process claimed another database no later than this one.
func (c *Catalog) checkDatabaseClaim() error {
	peers := c.membership.ListPeers()
	self := peers[0]
	for _, peer := range peers[1:] {
		if peer.Database != "" && peer.Database != self.Database && !peer.DatabaseClaimedAt.After(self.DatabaseClaimedAt) {
			return fmt.Errorf("%w, and each would overwrite the other's catalog: stop that process first, or give both the same MySQL database in database.host", ErrOtherDatabase)
		}
	}
	return nil
}
