package schedule

import (
	"bytes"
	"slices"

	"github.com/tidings/tidings/internal/message"
)

// maxDigestAttachments bounds the number of files that a summary takes from its members.
const maxDigestAttachments = 100

// collectAttachments returns the distinct files of the first memberCount members: as many members as one mail has room
// for, and at least one.
func collectAttachments(members []*message.Delivery) (files []message.Attachment, memberCount int) {
	totalBytes := 0
	for i, member := range members {
		previousCount := len(files)
		for _, file := range member.FullContent().Attachments {
			isSameFile := func(other message.Attachment) bool {
				return other.Name == file.Name && bytes.Equal(other.Data, file.Data)
			}
			if !slices.ContainsFunc(files, isSameFile) {
				files = append(files, file)
				totalBytes += len(file.Data)
			}
		}
		if i > 0 && (totalBytes > message.MaxAttachmentBytes || len(files) > maxDigestAttachments) {
			return files[:previousCount], i
		}
	}
	return files, len(members)
}
