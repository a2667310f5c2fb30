// Package erasure removes a person from the contacts, the message log, the waiting deliveries and the opt-outs,
// and then from the files that held them. An erasure that fails can be repeated.
package erasure

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/audit"
	"github.com/tidings/tidings/internal/catalog"
	"github.com/tidings/tidings/internal/catalog/replica"
	"github.com/tidings/tidings/internal/contact"
	contactservice "github.com/tidings/tidings/internal/contact/service"
	"github.com/tidings/tidings/internal/incidents"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/messagelog"
	"github.com/tidings/tidings/internal/optout"
	"github.com/tidings/tidings/internal/optout/archive"
	"github.com/tidings/tidings/internal/pipeline"
	"github.com/tidings/tidings/internal/platform/errkind"
	"github.com/tidings/tidings/internal/platform/fielderror"
	"github.com/tidings/tidings/internal/report"
	"github.com/tidings/tidings/internal/store"
)

// Service erases people. It is safe for concurrent use.
type Service struct {
	Store      *store.Store
	Catalog    *replica.Replica
	Contacts   *contactservice.Contacts
	Incidents  *incidents.Client
	MessageLog *messagelog.Service
	OptOuts    *archive.Archive
	Topology   *pipeline.Topology
	Journal    *pipeline.JournalWriter
	Log        *slog.Logger
}

// Erase removes the subject of request. The files are compacted later, by [Service.Run].
func (s *Service) Erase(ctx context.Context, request report.ErasureRequest, dryRun bool) (report.Erasure, error) {
	p, err := s.findPerson(ctx, request)
	if err != nil {
		return report.Erasure{}, err
	}
	if err := s.Contacts.CheckDeletable(ctx, p.contacts...); err != nil {
		return report.Erasure{}, err
	}
	e := newLogEraser(s, p, dryRun)
	if dryRun {
		err = e.eraseRecords(ctx, time.Time{})
		return e.result, err
	}
	startedAt := time.Now()
	if err := e.eraseRecords(ctx, time.Time{}); err != nil {
		return report.Erasure{}, err
	}
	if err := s.OptOuts.Anonymize(ctx, p.listRecipients()...); err != nil {
		return report.Erasure{}, err
	}
	if err := s.deleteContacts(ctx, p); err != nil {
		return report.Erasure{}, err
	}
	// Events that arrived in the meantime could still reach the contacts.
	if err := e.eraseRecords(ctx, startedAt.Add(-time.Minute)); err != nil {
		return report.Erasure{}, err
	}
	if err := s.Store.RequestCompaction(ctx); err != nil {
		return report.Erasure{}, err
	}
	return e.result, s.auditErasure(ctx, e.result)
}

// deleteContacts comes after the rest of an erasure, because a repeated one needs the contacts' addresses.
func (s *Service) deleteContacts(ctx context.Context, p *person) error {
	var addresses []string
	for _, recipient := range p.addresses {
		addresses = append(addresses, listSpellings(recipient.Address)...)
	}
	canAccess := access.FromContext(ctx).CanAccess
	if err := s.Store.EraseFromAuditLog(ctx, "", addresses, canAccess); err != nil {
		return err
	}
	for _, name := range p.names {
		if err := s.eraseFromIncidents(ctx, name); err != nil {
			return fmt.Errorf("erase the contact from incidents: %w", err)
		}
		if err := s.Contacts.Delete(ctx, contactservice.Key{Name: name}); err != nil && errkind.Of(err) != errkind.KindNotFound {
			return err
		}
		if err := s.Store.EraseFromAuditLog(ctx, name, nil, canAccess); err != nil { // which now has the deletion too
			return err
		}
	}
	return nil
}

func (s *Service) eraseFromIncidents(ctx context.Context, contactName string) error {
	erased, err := s.Incidents.EraseContact(ctx, contactName)
	if err != nil {
		return err
	}
	// Timeline entries with the name may still be on their way to SQL, which ignores those that it already has.
	for _, detail := range erased {
		if err := s.Store.Write(ctx, []*message.JournalEntry{{Incident: detail}}); err != nil {
			return err
		}
	}
	return s.Store.EraseFromIncidents(ctx, contactName)
}

// auditErasure records who erased how much, but not whom.
func (s *Service) auditErasure(ctx context.Context, result report.Erasure) error {
	entry := audit.NewEntry(ctx, audit.Erase, string(catalog.Contacts), "", "")
	entry.Details = map[string]any{"contacts": len(result.Contacts), "records": result.Records, "redacted": result.Redacted}
	return s.Store.UpdateLog(ctx, func(tx store.LogTx) error { return tx.SaveAuditEntries(ctx, entry) })
}

// findPerson returns the contacts and addresses that request identifies.
func (s *Service) findPerson(ctx context.Context, request report.ErasureRequest) (p *person, err error) {
	if err := validateRequest(request); err != nil {
		return nil, errkind.Invalid(err)
	}
	p = &person{request: request}
	switch {
	case request.Contact != "":
		p.names = []string{request.Contact} // its records outlast a deleted contact
		p.contacts, err = s.Store.Contacts().FindByNames(ctx, request.Contact)
	case request.Address != "":
		p.addAddress(parseAddress(request.Address))
		p.contacts, err = s.findOwners(ctx, p.addresses[0].Address)
		p.names = p.listContactNames()
	}
	if err != nil {
		return nil, err
	}
	for _, c := range p.contacts {
		for _, recipient := range optout.ListAddresses(c) {
			owners, err := s.findOwners(ctx, recipient.Address)
			if err != nil {
				return nil, err
			}
			// An address that another contact has too, such as a team's mailbox, is not the person's own.
			if !slices.ContainsFunc(owners, func(owner *contact.Contact) bool { return !slices.Contains(p.names, owner.Name) }) {
				p.addAddress(recipient)
			}
		}
	}
	return p, nil
}

func validateRequest(request report.ErasureRequest) error {
	values := slices.DeleteFunc([]string{request.Contact, request.Address, request.Ref}, func(value string) bool { return value == "" })
	if len(values) != 1 {
		return errors.New("exactly one of contact, address and ref is required")
	}
	if request.Address != "" && strings.TrimSpace(request.Address) == "" {
		return fielderror.Wrap("address", errors.New("is blank"))
	}
	return nil
}

// findOwners returns the contacts that have the address, in any of its spellings.
func (s *Service) findOwners(ctx context.Context, address string) (owners []*contact.Contact, err error) {
	for _, spelling := range listSpellings(address) {
		candidates, err := s.Store.Contacts().FindByAddress(ctx, spelling)
		if err != nil {
			return nil, err
		}
		for _, c := range candidates {
			if slices.ContainsFunc(c.ListAddresses(), func(own string) bool { return strings.EqualFold(own, spelling) }) {
				owners = append(owners, c)
			}
		}
	}
	return owners, nil
}
