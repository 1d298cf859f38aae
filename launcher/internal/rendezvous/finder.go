package rendezvous

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"muster/launcher/internal/rendezvous/store"
	"muster/launcher/internal/rendezvous/store/builtin"
	etcdstore "muster/launcher/internal/rendezvous/store/etcd"
)

const firstRetry, lastRetry = 10 * time.Millisecond, 400 * time.Millisecond

// finder gets a member a session: it hosts the store or joins it, and tries again while it is not there yet.
type finder struct {
	member  *member
	config  Config
	options store.Options

	began, notice, portTaken time.Time
	pause, timeout           time.Duration
	// rival says that the endpoint leads to another node 0.
	rival bool
}

func newFinder(m *member) *finder {
	var told atomic.Int32 // a scheduler may start a launcher that is turned away over and over
	f := &finder{member: m, config: m.config, options: store.Options{
		Job: m.config.RunID, Member: m.id, Secret: m.config.secret, KeepAlive: m.config.conf.keepAlive, Silence: m.config.conf.silence, Clock: m.clock,
		TurnedAway: func(why string) {
			if told.Load() < maxListed {
				told.Add(1)
				m.hooks.Notify("turned a launcher away: " + peerText(why, maxMessage))
			}
		},
	}}
	f.restart(m.config.conf.reach)
	return f
}

func (f *finder) restart(timeout time.Duration) {
	f.began, f.timeout = f.member.clock.Now(), timeout
	f.notice = f.began.Add(firstNotice)
}

func (f *finder) where() string {
	endpoints := strings.Join(f.config.endpoints, ", ")
	switch f.config.Backend {
	case static:
		return "node 0 at " + endpoints
	case c10d:
		return "the job's store at " + endpoints
	}
	return "etcd at " + endpoints
}

func (f *finder) cannotJoin(why store.Mismatch) *Ended {
	return &Ended{Reason: Disagreed, Message: fmt.Sprintf("cannot join %s: %s", f.where(), peerText(why.Error(), maxMessage))}
}

// find returns neither a session nor a reason once the member has closed.
func (f *finder) find(parent context.Context) (store.Store, *Ended) {
	clock := f.member.clock
	ctx, cancel := clock.WithTimeout(parent, f.timeout-clock.Now().Sub(f.began))
	defer cancel()
	go f.cancelOnClose(ctx, cancel)
	cause := errors.New("it did not answer")
	for sleep(ctx, f.pause) {
		f.pause = min(max(2*f.pause, firstRetry), lastRetry)
		session, err := f.try(ctx)
		if err == nil {
			return session, nil
		}
		if mismatch, ok := errors.AsType[store.Mismatch](err); ok {
			return nil, f.cannotJoin(mismatch)
		}
		if ended, ok := errors.AsType[*Ended](err); ok {
			return nil, ended
		}
		if ctx.Err() != nil {
			break
		}
		if cause = f.plain(err); clock.Now().After(f.notice) {
			f.notice = clock.Now().Add(reminderNotice)
			left := f.timeout - clock.Now().Sub(f.began)
			f.member.hooks.Notify(fmt.Sprintf("waiting for %s: %v; giving up in %v", f.where(), cause, left.Round(time.Second)))
		}
	}
	if !errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return nil, nil
	}
	return nil, &Ended{Reason: Unreachable, Message: fmt.Sprintf(
		"gave up after %v of waiting for %s: %v; check that it runs, and that the address and port can be reached from here", f.timeout, f.where(), cause)}
}

// cancelOnClose ends the search when the member closes, but gives a refusal some time to get through.
func (f *finder) cancelOnClose(ctx context.Context, cancel context.CancelFunc) {
	defer cancel()
	select {
	case <-ctx.Done():
	case <-f.member.closing:
		f.member.mu.Lock()
		refused := f.member.record.Refusal != ""
		f.member.mu.Unlock()
		if refused {
			sleep(ctx, min(lateWord, f.config.conf.close))
		}
	}
}

func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err() == nil
}

func (f *finder) try(ctx context.Context) (store.Store, error) {
	if f.config.Backend == etcd {
		cluster := etcdstore.Cluster{Endpoints: f.config.endpoints, TLS: f.config.conf.tls, Prefix: f.config.conf.prefix}
		return etcdstore.Dial(ctx, cluster, f.options)
	}
	endpoint := f.config.endpoints[0]
	if !f.mayHost(ctx) {
		return builtin.Dial(ctx, endpoint, f.options)
	}
	return f.host(ctx, endpoint)
}

// plain drops the parts of a network error that repeat the address.
func (f *finder) plain(err error) error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("the name does not resolve (%s)", lookup.Err)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if errors.Is(err, builtin.ErrForeign) && f.config.Backend == static {
		return fmt.Errorf("%w, so the job may be running already with another node as rank %d", err, f.config.nodeRank)
	}
	return errors.New(peerText(err.Error(), maxMessage))
}
