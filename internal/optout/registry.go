package optout

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/tidings/tidings/bus/kv"
	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/platform/secret"
)

// restoredKey says that the bucket has the opt-outs that are in SQL.
const restoredKey = "restored"

// ErrNotRestored means that the bucket is new or was lost. Until it is restored, nothing that has a category may be sent.
var ErrNotRestored = errors.New("the opt-outs have not been loaded: no process with the admin role has published them yet")

// Registry reads and changes opt-outs. A change is on disk when its call returns. It is safe for concurrent use.
type Registry struct {
	Bucket   *kv.Bucket
	Contacts contact.Directory
	// GetKey returns the installation key of the current snapshot.
	GetKey func() secret.InstallationKey
	Now    func() time.Time

	beforeWrite func() error // may be nil
}

// WithBeforeWrite returns a copy of r that calls hook before it stores a change, and stores nothing if that fails.
func (r *Registry) WithBeforeWrite(hook func() error) *Registry {
	hooked := *r
	hooked.beforeWrite = hook
	return &hooked
}

// FindOptedOut implements [Finder].
func (r *Registry) FindOptedOut(ctx context.Context, subscriptions ...Subscription) (map[Subscription]bool, error) {
	if len(subscriptions) == 0 {
		return nil, nil
	}
	key, subscriptionsByID := r.GetKey(), map[string][]Subscription{}
	for _, s := range subscriptions {
		for _, identity := range s.listIdentities() {
			id := formatID(key, identity, s.Category)
			subscriptionsByID[id] = append(subscriptionsByID[id], s)
		}
	}
	stored, err := r.Bucket.Get(ctx, slices.AppendSeq([]string{restoredKey}, maps.Keys(subscriptionsByID))...)
	if err != nil {
		return nil, err
	}
	if stored[restoredKey].Value == nil {
		return nil, ErrNotRestored
	}
	delete(stored, restoredKey)
	optedOut := map[Subscription]bool{}
	for id := range stored {
		entry, err := DecodeEntry(stored[id].Value)
		for _, s := range subscriptionsByID[id] {
			optedOut[s] = optedOut[s] || err != nil || entry.IsOptedOut() // an unreadable entry must not block other recipients
		}
	}
	return optedOut, nil
}

// Add opts a recipient out: an address, or a contact with all the addresses that it has now. Repeating it changes nothing.
// For a contact that no longer exists, it stores only hashes, because the contact may have been erased.
func (r *Registry) Add(ctx context.Context, s Subscription, origin Origin) (optOut OptOut, isNew bool, err error) {
	c, err := r.findContact(ctx, s.Contact)
	if err != nil {
		return optOut, false, err
	}
	key, identities := r.GetKey(), listAllIdentities(s.Recipient, c)
	ids := formatIDs(key, identities, s.Category)
	var primary *Entry
	err = r.update(ctx, ids, func(entries map[string]*Entry) {
		primary = entries[ids[0]]
		isNew = !primary.IsOptedOut()
		for i, id := range ids {
			entry := entries[id]
			if entry.IsOptedOut() {
				continue
			}
			*entry = Entry{OptedOutAt: r.Now().UTC().Truncate(time.Millisecond), Category: s.Category, Origin: origin, IsImplied: i > 0}
			if c != nil || s.Contact == "" {
				entry.EncryptedRecipient = encryptRecipient(key, identities[i])
			}
			if entry.IsImplied && !slices.Contains(primary.AddressIDs, id) {
				primary.AddressIDs = append(primary.AddressIDs, id)
			}
		}
	})
	if err != nil {
		return optOut, false, err
	}
	optOut, err = primary.Decrypt(ids[0], key)
	return optOut, isNew, err
}

// Remove subscribes a recipient again, and reports whether it had opted out.
// For a contact, that includes the addresses that it has now and those that it had when it opted out.
func (r *Registry) Remove(ctx context.Context, s Subscription) (wasOptedOut bool, err error) {
	c, err := r.findContact(ctx, s.Contact)
	if err != nil {
		return false, err
	}
	return r.RemoveByID(ctx, formatIDs(r.GetKey(), listAllIdentities(s.Recipient, c), s.Category)...)
}

// RemoveByID removes opt-outs with the entries that they imply, and reports whether any existed.
func (r *Registry) RemoveByID(ctx context.Context, ids ...string) (existed bool, err error) {
	err = r.update(ctx, slices.DeleteFunc(ids, func(id string) bool { return !IsID(id) }), func(entries map[string]*Entry) {
		for _, entry := range entries {
			existed = existed || entry.IsOptedOut()
			*entry = Entry{}
		}
	})
	return existed, err
}

// Anonymize removes the names and addresses from the opt-outs of recipients, in all categories. The opt-outs stay in effect.
func (r *Registry) Anonymize(ctx context.Context, recipients ...Recipient) error {
	for _, recipient := range recipients {
		stored, err := r.Bucket.List(ctx, recipient.Hash(r.GetKey())+".*")
		if err != nil {
			return err
		}
		for id := range stored {
			err := r.update(ctx, []string{id}, func(entries map[string]*Entry) {
				for _, entry := range entries {
					entry.EncryptedRecipient = nil
				}
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Restore writes those of entries, by ID, that are later than the stored ones.
func (r *Registry) Restore(ctx context.Context, entries map[string]*Entry) error {
	for {
		stored, err := r.Bucket.Get(ctx, slices.Collect(maps.Keys(entries))...)
		if err != nil {
			return err
		}
		var writes []kv.Write
		for id, entry := range entries {
			if current, err := DecodeEntry(stored[id].Value); err != nil || entry.ChangedAt.After(current.ChangedAt) {
				writes = append(writes, kv.Write{Key: id, Value: entry.encode(), Revision: stored[id].Revision})
			}
		}
		if err := r.Bucket.Commit(ctx, writes...); !errors.Is(err, kv.ErrConflict) {
			return err
		}
	}
}

// MarkRestored ends [ErrNotRestored].
func (r *Registry) MarkRestored(ctx context.Context) error {
	return r.Bucket.Update(ctx, restoredKey, func(old []byte) ([]byte, time.Duration, error) {
		if old != nil {
			return nil, 0, nil
		}
		return []byte("true"), 0, nil
	})
}

// update calls change with the entries of ids and those that they imply, and stores the result atomically.
// After a concurrent write it calls change again.
func (r *Registry) update(ctx context.Context, ids []string, change func(entriesByID map[string]*Entry)) error {
	for {
		stored, entries, err := r.readEntries(ctx, ids)
		if err != nil {
			return err
		}
		previous := map[string]Entry{}
		for id, entry := range entries {
			previous[id] = *entry
		}
		change(entries)
		var writes []kv.Write
		for id, entry := range entries {
			entry.ChangedAt = previous[id].ChangedAt
			if !reflect.DeepEqual(*entry, previous[id]) {
				entry.ChangedAt = computeChangeTime(entry.ChangedAt, r.Now())
				writes = append(writes, kv.Write{Key: id, Value: entry.encode(), Revision: stored[id].Revision})
			}
		}
		if len(writes) > 0 && r.beforeWrite != nil {
			if err := r.beforeWrite(); err != nil {
				return err
			}
		}
		if err := r.Bucket.Commit(ctx, writes...); !errors.Is(err, kv.ErrConflict) {
			return err
		}
	}
}

func (r *Registry) readEntries(ctx context.Context, ids []string) (stored map[string]kv.Entry, entries map[string]*Entry, err error) {
	stored, entries = map[string]kv.Entry{}, map[string]*Entry{}
	for len(ids) > 0 {
		values, err := r.Bucket.Get(ctx, slices.Compact(slices.Sorted(slices.Values(ids)))...)
		if err != nil {
			return nil, nil, err
		}
		var impliedIDs []string
		for _, id := range ids {
			if entries[id], err = DecodeEntry(values[id].Value); err != nil {
				return nil, nil, err
			}
			stored[id], impliedIDs = values[id], append(impliedIDs, entries[id].AddressIDs...)
		}
		ids = impliedIDs
	}
	return stored, entries, nil
}

// computeChangeTime returns now, unless a process whose clock is ahead made the previous change.
func computeChangeTime(previous, now time.Time) time.Time {
	return time.UnixMilli(max(now.UnixMilli(), previous.UnixMilli()+1)).UTC()
}

func (r *Registry) findContact(ctx context.Context, name string) (*contact.Contact, error) {
	if name == "" {
		return nil, nil
	}
	found, err := r.Contacts.Lookup(ctx, name)
	return found[name], err
}

func formatIDs(key secret.InstallationKey, identities []Recipient, category string) []string {
	ids := make([]string, len(identities))
	for i, identity := range identities {
		ids[i] = formatID(key, identity, category)
	}
	return ids
}
