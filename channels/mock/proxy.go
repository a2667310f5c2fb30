package mock

import (
	"bufio"
	"encoding/base64"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
)

const proxyUser, proxyPassword = "proxy", Canary + "proxyPassword"

// Proxy is a running mock proxy that speaks HTTP and SOCKS5 on one port, and requires a password. It connects only to
// loopback: to the requested port of 127.0.0.1, whatever the host.
type Proxy struct {
	listener net.Listener
	targets  recorder[string]
}

// StartProxy starts a mock proxy on a free loopback port. It panics if it cannot listen.
func StartProxy() *Proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	p := &Proxy{listener: listener}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return // after Close
			}
			go p.serve(conn)
		}
	}()
	return p
}

// Close stops accepting connections.
func (p *Proxy) Close() { _ = p.listener.Close() }

// FormatURL returns the proxy setting for scheme, which is http or socks5.
func (p *Proxy) FormatURL(scheme string) string {
	return scheme + "://" + proxyUser + ":" + proxyPassword + "@" + p.listener.Addr().String()
}

// Targets returns the host and port that each authenticated connection asked for.
func (p *Proxy) Targets() []string { return p.targets.snapshot() }

// proxyRequest is the result of a handshake.
type proxyRequest struct {
	target    string
	reply     string        // sent to the client once the target is connected
	forwarded *http.Request // sent to the target; nil for a tunnel
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	reader := bufio.NewReader(client)
	readRequest := readHTTPProxyRequest
	if version, _ := reader.Peek(1); string(version) == "\x05" {
		readRequest = readSOCKSRequest
	}
	request, ok := readRequest(reader, client)
	if !ok {
		return
	}
	p.targets.add(request.target)
	_, port, _ := net.SplitHostPort(request.target)
	server, err := net.Dial("tcp", "127.0.0.1:"+port)
	if err != nil {
		return
	}
	defer server.Close()
	_, _ = io.WriteString(client, request.reply)
	if request.forwarded != nil {
		request.forwarded.Close = true
		_ = request.forwarded.Write(server)
	}
	var copying sync.WaitGroup
	copying.Go(func() {
		_, _ = io.Copy(server, reader)
		_ = server.Close()
	})
	_, _ = io.Copy(client, server)
	_ = client.Close()
	copying.Wait()
}

func readHTTPProxyRequest(reader *bufio.Reader, client io.Writer) (proxyRequest, bool) {
	request, err := http.ReadRequest(reader)
	if err != nil {
		return proxyRequest{}, false
	}
	if request.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte(proxyUser+":"+proxyPassword)) {
		_, _ = io.WriteString(client, "HTTP/1.1 407 Proxy Authentication Required\r\nProxy-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n")
		return proxyRequest{}, false
	}
	if request.Method == http.MethodConnect {
		return proxyRequest{target: request.Host, reply: "HTTP/1.1 200 OK\r\n\r\n"}, true
	}
	request.Header.Del("Proxy-Authorization")
	return proxyRequest{target: request.URL.Host, forwarded: request}, true
}

// readSOCKSRequest implements RFC 1928 and RFC 1929, for IPv4 addresses and host names.
func readSOCKSRequest(reader *bufio.Reader, client io.Writer) (proxyRequest, bool) {
	read := func(count int) []byte {
		data := make([]byte, count)
		_, _ = io.ReadFull(reader, data) // zeros fail the checks below
		return data
	}
	readString := func() string { return string(read(int(read(1)[0]))) }
	read(1)      // the version
	readString() // the authentication methods
	_, _ = io.WriteString(client, "\x05\x02")
	read(1)
	if readString() != proxyUser || readString() != proxyPassword {
		_, _ = io.WriteString(client, "\x01\x01")
		return proxyRequest{}, false
	}
	_, _ = io.WriteString(client, "\x01\x00")
	var host string
	if addressType := read(4)[3]; addressType == 1 {
		host = net.IP(read(net.IPv4len)).String()
	} else {
		host = readString()
	}
	port := strconv.Itoa(int(binary.BigEndian.Uint16(read(2))))
	return proxyRequest{target: net.JoinHostPort(host, port), reply: "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"}, true
}
