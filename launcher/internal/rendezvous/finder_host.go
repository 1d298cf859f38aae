package rendezvous

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"muster/launcher/internal/rendezvous/store"
	"muster/launcher/internal/rendezvous/store/builtin"
)

const (
	// portPatience is how long a port may be held by something that does not answer, such as a job that is ending.
	portPatience = 3 * time.Second
	// spareRoom is how many connections the built-in store takes beyond twice the job's size.
	spareRoom = 64
)

// host starts the built-in store, or joins one that has the port already.
func (f *finder) host(ctx context.Context, endpoint string) (store.Store, error) {
	_, port, _ := net.SplitHostPort(endpoint)
	// On every address, as under torchrun: this node may know the endpoint as localhost, and the others by its name.
	listen := net.ListenConfig{KeepAlive: -1}
	listen.SetMultipathTCP(false)
	listener, err := listen.Listen(ctx, "tcp", ":"+port)
	if err == nil {
		f.portTaken = time.Time{}
		return builtin.Serve(listener.(*net.TCPListener), 2*f.config.MaxNodes+spareRoom, f.options), nil
	}
	if !errors.Is(err, syscall.EADDRINUSE) {
		return nil, &Ended{Reason: PortInUse, Message: fmt.Sprintf("cannot listen on port %s: %v; choose another", port, f.plain(err))}
	}
	if f.portTaken.IsZero() {
		f.portTaken = f.member.clock.Now()
	}
	session, err := builtin.Dial(ctx, endpoint, f.options) // another launcher on this host may have been first
	if _, mismatch := errors.AsType[store.Mismatch](err); err == nil || mismatch || errors.Is(err, builtin.ErrBusy) {
		f.portTaken = time.Time{}
		return session, err
	}
	if f.member.clock.Now().Sub(f.portTaken) > portPatience {
		return nil, &Ended{Reason: PortInUse, Message: fmt.Sprintf("port %s is in use by another program or job; end that, or give every node another port", port)}
	}
	return nil, errors.New("this node is to listen there, but the port is in use")
}

func (f *finder) mayHost(ctx context.Context) bool {
	switch {
	case f.config.Backend == static:
		return f.config.nodeRank == 0 && !f.rival
	case f.config.conf.isHost != nil:
		return *f.config.conf.isHost
	}
	return f.endpointIsHere(ctx)
}

func (f *finder) endpointIsHere(ctx context.Context) bool {
	host, _, _ := net.SplitHostPort(f.config.endpoints[0])
	if name, _ := os.Hostname(); strings.EqualFold(host, name) {
		return true
	}
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if slices.ContainsFunc(addresses, func(a netip.Addr) bool { return a.IsLoopback() || a.Unmap().IsUnspecified() }) {
		return true
	}
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(network net.Addr) bool {
		prefix, err := netip.ParsePrefix(network.String())
		return err == nil && slices.ContainsFunc(addresses, func(a netip.Addr) bool { return a.Unmap().WithZone("") == prefix.Addr() })
	})
}

// seekRival catches the commonest slip, a node without its --node-rank: it takes itself for node 0, and would wait in
// vain. Such a node finds another store at the endpoint, and should join that to have the repeated rank named.
func (f *finder) seekRival(ctx context.Context, found chan<- struct{}) {
	for sleep(ctx, firstNotice) && !f.endpointIsHere(ctx) {
		if session, err := builtin.Dial(ctx, f.config.endpoints[0], f.options); err == nil {
			session.Close(ctx)
			f.rival = true
			close(found)
			return
		} else if _, final := errors.AsType[store.Mismatch](err); final {
			return
		}
	}
}
