// Package builtin is the store that needs no server: one launcher hosts it and leads, and each of the others holds
// one TCP connection to it. It lives as long as its host.
package builtin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"muster/launcher/internal/rendezvous/store"
)

// Host is the store, and the session of the member that hosts it.
type Host struct {
	*store.Feed
	options  store.Options
	listener *net.TCPListener
	limit    int
	closing  chan struct{}
	served   sync.WaitGroup

	mu        sync.Mutex
	strangers []*net.TCPConn // in their handshake, the oldest first
	members   map[string]*link
	board     []byte
	address   netip.Addr
	sealed    bool
}

// Serve hosts a store on the listener, for at most limit other members.
func Serve(listener *net.TCPListener, limit int, options store.Options) *Host {
	h := &Host{
		Feed: store.NewFeed(), options: options, listener: listener, limit: limit,
		closing: make(chan struct{}), members: map[string]*link{},
	}
	h.Elect(nil, nil)
	h.served.Go(h.accept)
	return h
}

// Post implements [store.Store].
func (h *Host) Post(record []byte) { h.Add(store.Record{Member: h.options.Member, Data: record}) }

// Publish implements [store.Store].
func (h *Host) Publish(board []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.board = board
	for _, member := range h.members {
		member.outbox.Put(board)
	}
	h.SetBoard(board)
}

// Address implements [store.Store]. It is a loopback address only if every member came by one.
func (h *Host) Address() netip.Addr {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.address
}

// Seal gives up the port and keeps the members. Another program can then listen on it, given SO_REUSEADDR.
func (h *Host) Seal() {
	h.listener.Close()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sealed = true
	for _, stranger := range h.strangers {
		stranger.Close()
	}
}

// Close implements [store.Store].
func (h *Host) Close(ctx context.Context) {
	h.Seal()
	defer context.AfterFunc(ctx, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, member := range h.members {
			member.conn.Close()
		}
	})()
	close(h.closing)
	h.served.Wait()
}

func (h *Host) accept() {
	for {
		conn, err := h.listener.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // out of descriptors, until a stranger's time is up
			time.Sleep(50 * time.Millisecond)
		default:
			h.receive(conn)
		}
	}
}

// receive makes room by dropping the oldest stranger, so that idle connections cannot keep a member out.
func (h *Host) receive(conn *net.TCPConn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.sealed {
		conn.Close()
		return
	}
	if len(h.strangers) >= h.limit {
		h.strangers[0].Close()
		h.strangers = h.strangers[1:]
	}
	h.strangers = append(h.strangers, conn)
	h.served.Go(func() { h.serve(conn) })
}

func (h *Host) serve(conn *net.TCPConn) {
	defer conn.Close()
	l, peer, err := challenge(conn, h.options)
	h.mu.Lock()
	h.strangers = slices.DeleteFunc(h.strangers, func(stranger *net.TCPConn) bool { return stranger == conn })
	h.mu.Unlock()
	if mismatch, ok := errors.AsType[store.Mismatch](err); ok {
		h.options.TurnedAway(mismatch.Error())
	}
	if err != nil {
		return
	}
	answer := h.admit(l, peer)
	err = errors.Join(l.writeJSON(answer), conn.SetDeadline(time.Time{}))
	if answer.KeepAlive == 0 {
		return
	}
	if err == nil {
		err = l.serve(answer.KeepAlive, store.MaxRecord, h.closing, func(record []byte) {
			h.Add(store.Record{Member: peer.Member, Data: record})
		})
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.members, peer.Member)
	h.Add(store.Record{Member: peer.Member, Gone: err.Error(), Silent: errors.Is(err, errSilent)})
}

func (h *Host) admit(l *link, peer hello) welcome {
	if peer.Job != h.options.Job {
		h.options.TurnedAway("it has another --rdzv-id")
		return welcome{Refusal: fmt.Sprintf("it serves the job %q, and this node's --rdzv-id is %q; give all nodes of a job one id, and each job a port of its own", h.options.Job, peer.Job)}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case peer.Member == h.options.Member:
		return welcome{Refusal: "it is this launcher's own store"}
	case h.sealed || h.members[peer.Member] != nil || len(h.members) >= h.limit:
		return welcome{Busy: true}
	}
	h.members[peer.Member] = l
	if h.board != nil {
		l.outbox.Put(h.board)
	}
	if address := l.localAddress(); !h.address.IsValid() || h.address.IsLoopback() {
		h.address = address
	}
	return welcome{KeepAlive: sharedKeepAlive(h.options.KeepAlive, peer.KeepAlive)}
}
