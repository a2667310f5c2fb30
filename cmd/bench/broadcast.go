package main

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/emersion/go-smtp"

	"github.com/tidings/tidings/internal/admin/api"
	"github.com/tidings/tidings/internal/message"
	"github.com/tidings/tidings/internal/platform/retry"
	"github.com/tidings/tidings/internal/testing/harness"
)

const (
	broadcastBytes = 20_000
	probeAddress   = "on-call@example.com"
	probeInterval  = 250 * time.Millisecond
)

// importContacts creates count contacts, named merchant-0 and so on, that have the tag "merchants".
func importContacts(ctx context.Context, server *harness.Tidings, count int) error {
	var file bytes.Buffer
	for i := range count {
		fmt.Fprintf(&file, `{"name":"merchant-%d","display_name":"Merchant %[1]d","addresses":{"email":"merchant-%[1]d@example.com"},`+
			`"timezone":"Europe/Berlin","locale":"de","tags":["merchants"],"attributes":{"tier":"gold"}}`+"\n", i)
	}
	_, err := server.Client.ImportContacts(ctx, file.Bytes(), api.ImportOptions{})
	return err
}

// measureBroadcast mails one personalized text to a tag, and meanwhile sends high-priority messages through the same channel.
func (b *bench) measureBroadcast(ctx context.Context, out io.Writer) error {
	mailPort, mails, stopMail, err := startMailSink()
	if err != nil {
		return err
	}
	defer stopMail()

	server, err := b.startTidings(ctx, workload{usesContacts: true, modify: func(s *catalogSpec) {
		s.Templates[0]["content"] = "Dear {{.Contact.display_name}},\n\n{{.text}}"
		s.Channels[0] = newMailChannel(mailPort)
		s.Rules = []object{
			{"source_name": sourceName, "event": "news", "template_name": "trade", "channels": []object{{"name": "mail", "to": "tag:merchants"}}},
			{"source_name": sourceName, "event": "page", "template_name": "trade", "channels": []object{{"name": "mail", "to": probeAddress}}, "priority": "high"},
		}
	}})
	if err != nil {
		return err
	}
	defer removeServer(server)
	post := newHTTPPoster(server.URL+api.Prefix+"/notify", sourceKey)()
	body, _ := json.Marshal(object{"event": "news", "data": object{"text": buildProse(broadcastBytes)}}) // strings always encode
	databaseBytes, startedAt := measureDatabase(server), time.Now()
	if !post(string(body)) {
		return errors.New("the broadcast was not accepted")
	}
	slowestProbe, err := mails.probeUntilReceived(ctx, post, b.contactCount)
	if err != nil {
		return fmt.Errorf("%w\n%s", err, server.Output())
	}
	duration := time.Since(startedAt)
	if err := waitForRecords(ctx, server, api.Filter{Event: "news", Statuses: []message.Status{message.Success}}, b.contactCount); err != nil {
		return err
	}
	_, peak := server.Memory()
	fmt.Fprintf(out, "\nBroadcast of %d KB to %d contacts: %.1f s, peak %d MB (target 256), slowest high message %d ms (target 1000), database %d MB larger.\n",
		broadcastBytes/1000, b.contactCount, duration.Seconds(), peak, slowestProbe.Milliseconds(), (measureDatabase(server)-databaseBytes)>>20)
	return nil
}

// buildProse returns lines of random words, which compress about as well as natural language.
func buildProse(size int) string {
	var prose strings.Builder
	random := rand.New(rand.NewPCG(1, 1))
	for wordCount := 1; prose.Len() < size; wordCount++ {
		for range 2 + random.IntN(7) {
			prose.WriteByte("eeettaaooiinnsshrdlcum"[random.IntN(22)])
		}
		if wordCount%12 == 0 {
			prose.WriteString(".\n")
		} else {
			prose.WriteByte(' ')
		}
	}
	return prose.String()
}

// measureDatabase returns the size of the server's SQLite files.
func measureDatabase(server *harness.Tidings) (totalBytes int64) {
	_ = filepath.WalkDir(server.Dir, func(_ string, entry fs.DirEntry, err error) error { // the callback returns no error
		if err == nil && strings.Contains(entry.Name(), ".db") {
			if info, err := entry.Info(); err == nil {
				totalBytes += info.Size()
			}
		}
		return nil
	})
	return totalBytes
}

// mailSink counts mails and discards them.
type mailSink struct {
	receivedCount atomic.Int64  // excluding probes
	probes        chan struct{} // gets a value for each mail to probeAddress
}

func startMailSink() (port int, mails *mailSink, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, nil, nil, err
	}
	mails = &mailSink{probes: make(chan struct{}, 1)}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &mailSession{sink: mails}, nil }))
	server.ErrorLog = log.New(io.Discard, "", 0) // a killed gateway resets its connections
	go func() { _ = server.Serve(listener) }()   // until Close
	return listener.Addr().(*net.TCPAddr).Port, mails, func() { _ = server.Close() }, nil
}

func newMailChannel(port int) object {
	return object{"name": "mail", "type": "email", "concurrency": 16,
		"config": object{"host": "127.0.0.1", "port": port, "tls": "none", "from": "shop@example.com"}}
}

// probeUntilReceived posts one high-priority event at a time until the sink has count other mails, and returns the longest latency.
func (s *mailSink) probeUntilReceived(ctx context.Context, post func(string) bool, count int) (slowest time.Duration, err error) {
	lastCount, lastProgress := int64(0), time.Now()
	for lastCount < int64(count) && retry.Sleep(ctx, probeInterval) {
		postedAt := time.Now()
		if !post(`{"event":"page","data":{"text":"The database is down."}}`) {
			return 0, errors.New("a high-priority event was not accepted")
		}
		select {
		case <-s.probes:
			slowest = max(slowest, time.Since(postedAt))
		case <-time.After(stallTimeout):
			return 0, fmt.Errorf("a high-priority message did not arrive within %s", stallTimeout)
		}
		if receivedCount := s.receivedCount.Load(); receivedCount > lastCount {
			lastCount, lastProgress = receivedCount, time.Now()
		} else if time.Since(lastProgress) > stallTimeout {
			return 0, fmt.Errorf("only %d of %d mails were delivered", lastCount, count)
		}
	}
	return slowest, ctx.Err()
}

type mailSession struct {
	sink      *mailSink
	recipient string
}

func (*mailSession) Reset()                               {}
func (*mailSession) Logout() error                        { return nil }
func (*mailSession) Mail(string, *smtp.MailOptions) error { return nil }

func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.recipient = to
	return nil
}

func (s *mailSession) Data(r io.Reader) error {
	_, err := io.Copy(io.Discard, r)
	if s.recipient == probeAddress {
		s.sink.probes <- struct{}{}
	} else {
		s.sink.receivedCount.Add(1)
	}
	return err
}
