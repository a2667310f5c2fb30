package embedded

import (
	"errors"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tidings/tidings/bus/client"
)

const (
	// replySubjects are where a service replies to a request from another account.
	replySubjects = "_R_.>"
	// replyTimeout is how long a subscriber's reply is still forwarded: the maximum timeout of a channel.
	replyTimeout = 10 * time.Minute
)

// Principal is an external client: a source that publishes, or the subscriber of a nats channel.
//
// Each has its own account, which shares one subject with the internal account. Permissions alone
// would not isolate it, since Tidings replies on whatever subject a request names.
type Principal struct {
	Name         string
	IsSubscriber bool
}

// CredentialLookup returns the [secret.HashKey] of a principal's password, or "" if it may not connect.
type CredentialLookup func(Principal) string

func (p Principal) listSubjects() []string {
	if p.IsSubscriber {
		return []string{client.OutPrefix + p.Name}
	}
	return []string{client.InPrefix + p.Name, client.InPrefix + p.Name + ".>"}
}

// linkAccounts connects the principal's account to the internal one. Clients cannot add imports themselves.
func (p Principal) linkAccounts(own, internal *server.Account) (err error) {
	for _, subject := range p.listSubjects() {
		if p.IsSubscriber {
			err = errors.Join(err,
				own.AddServiceExport(subject, []*server.Account{internal}),
				own.SetServiceExportResponseThreshold(subject, replyTimeout),
				internal.AddServiceImport(own, subject, subject))
		} else {
			err = errors.Join(err, own.AddServiceImport(internal, subject, subject))
		}
	}
	return err
}

// buildPermissions makes a wrong subject an error that the client sees. The account alone would drop the message silently.
func (p Principal) buildPermissions() *server.Permissions {
	own := &server.SubjectPermission{Allow: p.listSubjects()}
	if p.IsSubscriber {
		return &server.Permissions{Subscribe: own, Publish: &server.SubjectPermission{Allow: []string{replySubjects}}}
	}
	return &server.Permissions{Publish: own}
}
