package builtin

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"muster/launcher/internal/rendezvous/awake"
	"muster/launcher/internal/rendezvous/store"
)

var errSilent = errors.New("no sign of life")

// link is one end of the connection between the host and a member.
type link struct {
	conn    *net.TCPConn
	in, out *direction
	outbox  store.Outbox
	silence time.Duration
	clock   *awake.Clock
}

// Read fails once the peer has been silent for too long.
func (l *link) Read(buffer []byte) (int, error) {
	deadline := l.clock.Now().Add(l.silence)
	for left := l.silence; left > 0; left = l.clock.Until(deadline) {
		if n, err := l.readWithin(buffer, left); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
	// After a pause too short for the clock to notice, the peer's signs of life are waiting to be read.
	return l.readWithin(buffer, 20*time.Millisecond)
}

func (l *link) readWithin(buffer []byte, limit time.Duration) (int, error) {
	if err := l.conn.SetReadDeadline(time.Now().Add(limit)); err != nil {
		return 0, err
	}
	return l.conn.Read(buffer)
}

func (l *link) write(payload []byte) error {
	parts := net.Buffers(l.out.frame(payload))
	_, err := parts.WriteTo(l.conn)
	return err
}

// serve passes on each value that comes, and sends those of the outbox, until the link fails. It returns why, as a
// phrase about the peer. Once closing fires it sends the last value, and waits for the peer to hang up: closing first
// could reset the connection, and take that value with it.
func (l *link) serve(keepAlive time.Duration, limit int, closing <-chan struct{}, deliver func([]byte)) error {
	failed, sent := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(sent)
		l.send(keepAlive, closing, failed)
	}()
	err := l.receive(limit, deliver)
	close(failed)
	l.conn.Close()
	<-sent
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, syscall.ETIMEDOUT), errors.Is(err, syscall.EHOSTUNREACH):
		return fmt.Errorf("%w for %v", errSilent, l.silence)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, net.ErrClosed):
		return errors.New("its connection closed")
	}
	return err
}

func (l *link) receive(limit int, deliver func([]byte)) error {
	for {
		payload, err := l.in.read(l, limit)
		if err != nil {
			return err
		}
		if len(payload) > 0 {
			deliver(payload)
		}
	}
}

// send leaves it to the reader to notice a broken connection, so that what the peer sent last is still read.
func (l *link) send(keepAlive time.Duration, closing, failed <-chan struct{}) {
	ticker := time.NewTicker(keepAlive)
	defer ticker.Stop()
	for {
		var payload []byte
		select {
		case payload = <-l.outbox:
		case <-ticker.C:
		case <-failed:
			return
		case <-closing:
			if l.write(l.outbox.Poll()) == nil {
				_ = l.conn.CloseWrite()
			}
			return
		}
		if l.write(payload) != nil {
			return
		}
	}
}

func (l *link) localAddress() netip.Addr {
	return l.conn.LocalAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
}
