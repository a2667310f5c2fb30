package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// This range is below the ephemeral ports, which the OS assigns to listeners on port 0 and to outgoing connections.
const firstPort, lastPort = 20_000, 32_767

// reservations holds a UDP socket for each allocated port number, which marks the port as reserved for other test processes.
var reservations struct {
	sync.Mutex
	sockets []net.PacketConn
}

// FreePort reserves a loopback TCP port until this process exits,
// so that a server can bind it later, and again after a restart.
func FreePort() (port int, err error) {
	for range 100 {
		port = firstPort + rand.N(lastPort-firstPort+1)
		if err = reservePort(fmt.Sprint("127.0.0.1:", port)); err == nil {
			return port, nil
		}
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}

func reservePort(address string) error {
	socket, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		socket.Close()
		return err
	}
	reservations.Lock()
	defer reservations.Unlock()
	reservations.sockets = append(reservations.sockets, socket)
	return listener.Close()
}
