package queue

import (
	"strconv"
	"strings"

	"github.com/tidings/tidings/internal/message"
)

// Partition is one of a channel's queues, with a subject of its own.
// Channel IDs are never reused, so neither are partitions.
type Partition struct {
	ChannelID int64
	Priority  message.Priority
	// IsRetry marks the partitions for deliveries that return from a retry timer: one for high priority, and one
	// for the others. It keeps them from waiting behind a backlog of first attempts.
	IsRetry bool
}

// ListPartitions returns all partitions of a channel.
func ListPartitions(channelID int64) []Partition {
	partitions := []Partition{{ChannelID: channelID, Priority: message.High, IsRetry: true}, {ChannelID: channelID, IsRetry: true}}
	for _, priority := range message.Priorities {
		partitions = append(partitions, Partition{ChannelID: channelID, Priority: priority})
	}
	return partitions
}

// SelectPartition returns the partition in which d is to be stored.
func SelectPartition(d *message.Delivery) Partition {
	if d.Location == message.InRetryTimer {
		return Partition{ChannelID: d.Record.ChannelID, Priority: max(d.Priority, message.Normal), IsRetry: true}
	}
	return Partition{ChannelID: d.Record.ChannelID, Priority: d.Priority}
}

// String returns the name of the partition's consumer, which also ends its subject.
func (p Partition) String() string {
	name := strconv.FormatInt(p.ChannelID, 10)
	if p.Priority != message.Normal {
		name += "-" + p.Priority.String()
	}
	if p.IsRetry {
		name += "-retry"
	}
	return name
}

// ParsePartition reverses [Partition.String].
func ParsePartition(name string) (partition Partition, isValid bool) {
	channelID, err := ParseChannelID(name)
	if err != nil {
		return Partition{}, false
	}
	partition = Partition{ChannelID: channelID, IsRetry: strings.HasSuffix(name, "-retry")}
	for _, partition.Priority = range message.Priorities {
		if partition.String() == name {
			return partition, true
		}
	}
	return Partition{}, false
}

// ParseChannelID returns the channel in the name of a partition.
func ParseChannelID(partition string) (int64, error) {
	id, _, _ := strings.Cut(partition, "-")
	return strconv.ParseInt(id, 10, 64)
}
