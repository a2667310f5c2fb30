package dryrun

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/catalog/snapshot/snapshottest"
	"github.com/tidings/tidings/internal/message"
)

const attachmentCatalog = `{
	"sources":[{"name":"shop"}],
	"templates":[{"name":"t","content":"Invoice {{.id}}","attachments":[
		{"name":"{{.id}}.txt","content":"{{repeat .size \"x\"}}"},{"name":"terms.txt","content":"terms"}]}],
	"channels":[{"name":"log","type":"log"},{"name":"mail","type":"email","config":{"host":"smtp.example.com","from":"a@example.com","to":"b@example.com"}}],
	"rules":[{"source_name":"shop","event":"*","template_name":"t","channels":["mail","log"],"digest":{"window":"5m"}}]}`

func TestMailDigestKeepsAttachmentsAndSplitsAtSizeLimit(t *testing.T) {
	s := NewSimulator(snapshottest.New(t, env, attachmentCatalog), noon)
	for id := range 4 {
		s.Post(message.Event{Source: "shop", Payload: fmt.Appendf(nil, `{"id":%d,"size":400000}`, id)})
	}
	sent := map[string][]string{}
	for _, record := range filterByStatus(s.Advance(5*time.Minute), message.Success) {
		sent[record.Channel] = append(sent[record.Channel], fmt.Sprint(record.Content.Title, api.DescribeAttachments(record.Content.Attachments)))
	}
	assertEqual(t, sent, map[string][]string{
		"log": {"4 events[]"},
		"mail": {
			"2 events[0.txt (400000 bytes) terms.txt (5 bytes) 1.txt (400000 bytes)]",
			"2 events[2.txt (400000 bytes) terms.txt (5 bytes) 3.txt (400000 bytes)]",
		},
	})
}

func TestPreviewListsAttachments(t *testing.T) {
	s := NewSimulator(snapshottest.New(t, env, attachmentCatalog), noon)
	event := previewSingleEvent(t, s, `{"source_name":"shop","body":{"id":7,"size":3}}`)
	assertEqual(t, event.Rules[0].Messages[0].Attachments, []api.Attachment{{Name: "7.txt", Size: 3}, {Name: "terms.txt", Size: 5}})
}
