package contact

import (
	"fmt"

	"github.com/tidings/tidings/channels"
)

// DescribeUnknown returns the reason of a log record whose contact does not exist.
func DescribeUnknown(name string) string { return fmt.Sprintf("unknown contact %.200q", name) }

// DescribeMissingAddress returns the reason of a log record for which [Contact.FindAddress] found nothing.
func (c *Contact) DescribeMissingAddress(t *channels.Type) string {
	kinds := ListAddressKinds(t.Name)
	switch {
	case len(kinds) == 0:
		return fmt.Sprintf("contact %q has no address for a channel of type %s", c.Name, t.Name)
	case c.Addresses[kinds[0]] != "":
		return fmt.Sprintf("contact %q has no %s address that a channel of type %s accepts", c.Name, kinds[0], t.Name)
	}
	return fmt.Sprintf("contact %q has no %s address", c.Name, kinds[0])
}
