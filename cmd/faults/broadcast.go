//go:build unix

package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/tidings/tidings/channels/mock"
	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
)

const broadcastKillCount = 3

// checkBroadcast kills the process at even intervals during a broadcast, and checks that every member gets the whole text.
func (s *suite) checkBroadcast(ctx context.Context) (results []string, err error) {
	const name = "broadcast"
	d, err := s.startDeployment(ctx, name, single)
	if err != nil {
		return nil, err
	}
	defer d.close()
	mailServer, err := mock.StartMail(mock.MailOptions{})
	if err != nil {
		return nil, err
	}
	defer mailServer.Close()
	var contacts strings.Builder
	for i := range s.memberCount {
		fmt.Fprintf(&contacts, `{"name":"c%d","addresses":{"email":"c%[1]d@example.com"},"tags":["all"]}`+"\n", i)
	}
	if _, err := d.adminClient().ImportContacts(ctx, []byte(contacts.String()), api.ImportOptions{}); err != nil {
		return nil, err
	}
	err = d.applyCatalog(ctx, object{
		"sources":   []object{newSource(name, 0)},
		"templates": []object{{"name": name, "format": "text", "title": "News", "content": "{{.Contact.name}}: {{.text}}"}},
		"channels":  []object{{"name": name, "type": "email", "concurrency": 16, "config": mailServer.Config()}},
		"rules":     []object{{"source_name": name, "event": name, "template_name": name, "channels": []object{{"name": name, "to": "tag:all"}}}},
	})
	if err != nil {
		return nil, err
	}
	text := strings.Repeat("We are closed on Monday. ", 100) + "Sorry."
	if response := postEvent(ctx, d.nodes[0], name, name, fmt.Sprintf(`{"text":%q}`, text)); !response.isAccepted() {
		return nil, fmt.Errorf("the broadcast got status %d", response.status)
	}
	for kill := range broadcastKillCount {
		waitCtx, cancel := context.WithTimeout(ctx, waitTimeout)
		_, err := mailServer.WaitForDeliveries(waitCtx, 1+kill*s.memberCount/broadcastKillCount)
		cancel()
		if err != nil {
			return nil, err
		}
		d.nodes[0].Kill()
		if err := d.nodes[0].Restart(ctx); err != nil {
			return nil, err
		}
	}
	err = waitUntil(ctx, func() error {
		count, err := d.countRecords(ctx, api.Filter{Statuses: []message.Status{message.Success}})
		if err == nil && count != s.memberCount {
			err = fmt.Errorf("%d records are success, expected %d", count, s.memberCount)
		}
		return err
	})
	mails, reached := mailServer.Delivered(), map[string]bool{}
	for _, mail := range mails {
		if member := strings.TrimSuffix(mail.To[0], "@example.com"); strings.TrimSpace(mail.Text) == member+": "+text {
			reached[member] = true
		}
	}
	if err == nil && len(reached) != s.memberCount {
		err = fmt.Errorf("%d contacts got the whole text, expected %d", len(reached), s.memberCount)
	}
	result := fmt.Sprintf("A broadcast with %d SIGKILLs reached %d of %d contacts, with %d duplicates", broadcastKillCount, len(reached), s.memberCount, len(mails)-len(reached))
	return []string{result}, err
}
