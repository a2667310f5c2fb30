package replica

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/snappy"
	"github.com/tinylib/msgp/msgp"

	"github.com/tidings/tidings/internal/contact"
	"github.com/tidings/tidings/internal/platform/secret"
)

// shard is a sequence of MessagePack strings: the name and the encoded fields of each contact, in order of name.
// It stays encoded in the cache, where a contact then takes about 120 bytes and holds no pointers.
// Shards are authenticated by their encryption, so decoding does not check for malformed data.
type shard []byte

func formatShardKey(index int) string { return "shard." + strconv.Itoa(index) }

// encryptShard returns the KV value of a shard. It sorts contacts.
func encryptShard(contacts []*contact.Contact, cipher *secret.Cipher) []byte {
	slices.SortFunc(contacts, func(a, b *contact.Contact) int { return strings.Compare(a.Name, b.Name) })
	var data, encoded []byte
	for _, c := range contacts {
		encoded = appendFields(encoded[:0], c)
		data = msgp.AppendStringFromBytes(msgp.AppendString(data, c.Name), encoded)
	}
	return cipher.Encrypt(snappy.Encode(nil, data))
}

func decryptShard(value []byte, cipher *secret.Cipher) (shard, error) {
	if value == nil {
		return nil, nil
	}
	compressed, err := cipher.Decrypt(value)
	if err != nil {
		return nil, fmt.Errorf("decrypt contacts: %w", err)
	}
	return snappy.Decode(nil, compressed)
}

// iterateEntries yields the name and the encoded fields of each contact.
func (s shard) iterateEntries() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, encoded []byte) bool) {
		for r := reader(s); len(r) > 0; {
			if !yield(r.readBytes(), r.readBytes()) {
				return
			}
		}
	}
}

func (s shard) findContact(name string) *contact.Contact {
	for entryName, encoded := range s.iterateEntries() {
		if string(entryName) == name {
			return decodeContact(name, encoded)
		}
	}
	return nil
}

// appendFields puts the tags first, so that a listing reads them without decoding the rest.
func appendFields(data []byte, c *contact.Contact) []byte {
	data = msgp.AppendInt(data, len(c.Tags))
	for _, tag := range c.Tags {
		data = msgp.AppendString(data, tag)
	}
	data = msgp.AppendInt(data, len(c.Addresses))
	for kind, address := range c.Addresses {
		data = msgp.AppendString(msgp.AppendString(data, string(kind)), address)
	}
	for _, text := range []string{c.Team, c.DisplayName, c.Timezone, c.Locale, string(c.Attributes)} {
		data = msgp.AppendString(data, text)
	}
	return data
}

func decodeContact(name string, r reader) *contact.Contact {
	c := &contact.Contact{Name: name}
	for range r.readInt() {
		c.Tags = append(c.Tags, r.readString())
	}
	if addressCount := r.readInt(); addressCount > 0 {
		c.Addresses = make(map[contact.AddressKind]string, addressCount)
		for range addressCount {
			kind := contact.AddressKind(r.readString())
			c.Addresses[kind] = r.readString()
		}
	}
	c.Team, c.DisplayName, c.Timezone, c.Locale = r.readString(), r.readString(), r.readString(), r.readString()
	if attributes := r.readBytes(); len(attributes) > 0 {
		c.Attributes = bytes.Clone(attributes)
	}
	return c
}

func hasTag(r reader, tag string) bool {
	for range r.readInt() {
		if string(r.readBytes()) == tag {
			return true
		}
	}
	return false
}

// reader is the unread rest of MessagePack data.
type reader []byte

func (r *reader) readInt() (value int) {
	value, *r, _ = msgp.ReadIntBytes(*r)
	return value
}

func (r *reader) readBytes() (value []byte) {
	value, *r, _ = msgp.ReadStringZC(*r)
	return value
}

func (r *reader) readString() string { return string(r.readBytes()) }

// tagFilter is a Bloom filter of the tags in a shard, with which the listing of a small tag reads few shards.
type tagFilter [8]uint64

var tagSeed = maphash.MakeSeed()

func (s shard) buildTagFilter() *tagFilter {
	filter := new(tagFilter)
	for _, encoded := range s.iterateEntries() {
		r := reader(encoded)
		for range r.readInt() {
			filter.add(r.readBytes())
		}
	}
	return filter
}

// add sets two of the 512 bits.
func (f *tagFilter) add(tag []byte) {
	hash := maphash.Bytes(tagSeed, tag)
	for _, bit := range []uint64{hash % 512, hash >> 32 % 512} {
		f[bit/64] |= 1 << (bit % 64)
	}
}

func (f *tagFilter) contains(other *tagFilter) bool {
	for i := range f {
		if f[i]&other[i] != other[i] {
			return false
		}
	}
	return true
}
