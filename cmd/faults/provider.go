//go:build unix

package main

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidings/tidings/channels/mock"
)

// flakyChannel rejects the first two attempts of each message, unless the channels use the default retry settings.
const flakyChannel = "flaky"

// provider is the mock receiver for all channels. The URL path is the channel's name.
type provider struct {
	server *httptest.Server
	// usesDefaultRetries leaves the backoff of its channels unset, so that they have redrive and a circuit breaker.
	usesDefaultRetries bool

	mu          sync.Mutex
	receipts    map[messageKey]receipt
	failureMode func(net.Conn) // if set, it handles each request's connection, and no message is accepted
}

// messageKey identifies a message by its channel and text.
type messageKey struct{ channel, text string }

// receipt counts the provider's requests for one message.
type receipt struct {
	rejectedCount, acceptedCount int
	first                        time.Time // time of the first accepted request
}

func startProvider() *provider {
	p := &provider{receipts: map[messageKey]receipt{}}
	p.server = httptest.NewServer(p)
	return p
}

func (p *provider) close() { p.server.Close() }

// newChannel returns a catalog webhook channel for the provider.
func (p *provider) newChannel(name string, settings object) object {
	settings["name"], settings["type"], settings["config"] = name, "webhook", object{"url": p.server.URL + "/" + name}
	if !p.usesDefaultRetries { // enough short retries to outlast a brief fault
		settings["backoff"] = append([]string{"100ms", "400ms"}, slices.Repeat([]string{"2s"}, 18)...)
	}
	return settings
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var message struct{ Content string }
	if err := json.NewDecoder(r.Body).Decode(&message); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failureMode != nil {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			go func(failureMode func(net.Conn)) {
				defer conn.Close()
				failureMode(conn)
			}(p.failureMode)
		}
		return
	}
	key := messageKey{strings.TrimPrefix(r.URL.Path, "/"), message.Content}
	received := p.receipts[key]
	if key.channel == flakyChannel && !p.usesDefaultRetries && received.rejectedCount < 2 {
		received.rejectedCount++
		p.receipts[key] = received
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	p.acceptMessage(key)
}

// acceptMessage counts a delivery. The caller holds p.mu.
func (p *provider) acceptMessage(key messageKey) {
	received := p.receipts[key]
	received.acceptedCount++
	if received.acceptedCount == 1 {
		received.first = time.Now()
	}
	p.receipts[key] = received
}

// collectMail counts each mail that server accepts as a delivery to channel, until ctx ends.
func (p *provider) collectMail(ctx context.Context, server *mock.MailServer, channel string) {
	for index := 0; ; index++ {
		mails, err := server.WaitForDeliveries(ctx, index+1)
		if err != nil {
			return
		}
		p.mu.Lock()
		p.acceptMessage(messageKey{channel, mails[index].Text})
		p.mu.Unlock()
	}
}

// Failure modes for setFailureMode.
func hangConnection(conn net.Conn)  { _, _ = io.Copy(io.Discard, conn) }
func resetConnection(conn net.Conn) { _ = conn.(*net.TCPConn).SetLinger(0) }
func respondUnavailable(conn net.Conn) {
	_, _ = io.WriteString(conn, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
}
func writeMalformedResponse(conn net.Conn) {
	_, _ = conn.Write([]byte("\x00\xff\x1b[2J200 OK?\r\nContent-Length: -7\r\n\r\n"))
}

// setFailureMode makes the provider pass every connection to failureMode. Nil restores normal operation.
func (p *provider) setFailureMode(failureMode func(net.Conn)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failureMode = failureMode
}

func (p *provider) getReceipt(channel, text string) receipt {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.receipts[messageKey{channel, text}]
}

// acceptedTexts returns the text of each message that channel accepted, once per acceptance.
func (p *provider) acceptedTexts(channel string) (texts []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, received := range p.receipts {
		if key.channel == channel {
			texts = append(texts, slices.Repeat([]string{key.text}, received.acceptedCount)...)
		}
	}
	return texts
}
