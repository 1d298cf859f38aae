// Package etcd is the store on an etcd cluster, through its v3 API. It outlives any member: when the leader's lease
// ends, another takes over from the last board.
//
// A job's keys are PREFIX/JOB/nodes/MEMBER, PREFIX/JOB/board/leader and PREFIX/JOB/board/state. Each has a lease.
package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"muster/launcher/internal/rendezvous/store"
)

const (
	callTimeout = 5 * time.Second
	retryPause  = 100 * time.Millisecond
)

// Cluster says where a job's keys live.
type Cluster struct {
	Endpoints []string // host:port
	TLS       *tls.Config
	Prefix    string
}

type session struct {
	*store.Feed
	options store.Options
	client  *clientv3.Client
	lease   clientv3.LeaseID
	address atomic.Pointer[netip.Addr]

	nodes, board        string // prefixes
	leaderKey, stateKey string

	records, boards store.Outbox
	boardLease      atomic.Int64
	cutOff          bool // set by keepAlive as it ends
	expired         atomic.Bool

	ctx              context.Context
	cancel           context.CancelFunc
	closing          chan struct{}
	writers, readers sync.WaitGroup
}

// Dial makes one attempt to join the job's store.
func Dial(ctx context.Context, cluster Cluster, options store.Options) (store.Store, error) {
	root := strings.TrimSuffix(cluster.Prefix, "/") + "/" + url.PathEscape(options.Job)
	s := &session{
		Feed: store.NewFeed(), options: options, nodes: root + "/nodes/", board: root + "/board/",
		leaderKey: root + "/board/leader", stateKey: root + "/board/state",
		records: store.NewOutbox(), boards: store.NewOutbox(), closing: make(chan struct{}),
	}
	var err error
	s.client, err = clientv3.New(clientv3.Config{
		Endpoints: cluster.Endpoints, TLS: cluster.TLS, Logger: zap.NewNop(),
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: callTimeout,
		DialOptions: []grpc.DialOption{
			grpc.WithContextDialer(s.dial),
			// gRPC's own back-off could outlast the lease while etcd restarts.
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff:           backoff.Config{BaseDelay: retryPause, Multiplier: 1.5, Jitter: 0.2, MaxDelay: 500 * time.Millisecond},
				MinConnectTimeout: callTimeout,
			}),
		},
	})
	if err != nil {
		return nil, err
	}
	granted := options.Clock.Now()
	if s.lease, err = s.grant(ctx, options.Silence); err != nil {
		s.client.Close()
		return nil, explain(err)
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.readers.Go(func() { s.keepAlive(granted) })
	s.readers.Go(s.follow)
	s.writers.Go(func() { s.drain(s.records, s.putRecord) })
	s.writers.Go(func() { s.drain(s.boards, s.putBoard) })
	return s, nil
}

func (s *session) dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err == nil {
		s.address.Store(new(conn.LocalAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()))
	}
	return conn, err
}

// grant goes round the client's Grant, which waits for a connection and then hides why there was none.
func (s *session) grant(ctx context.Context, life time.Duration) (clientv3.LeaseID, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request := &etcdserverpb.LeaseGrantRequest{TTL: int64(math.Ceil(life.Seconds()))}
	lease, err := etcdserverpb.NewLeaseClient(s.client.ActiveConnection()).LeaseGrant(ctx, request)
	return clientv3.LeaseID(lease.GetID()), err
}

// explain shortens gRPC's account of a failed connection, and marks what another try will not cure.
func explain(err error) error {
	text := status.Convert(err).Message()
	if _, cause, found := strings.Cut(text, `desc = "`); found {
		text = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSuffix(cause, `"`), "transport: "), "Error while dialing: ")
	}
	if _, cause, found := strings.Cut(text, ": connect: "); found {
		text = cause
	}
	switch {
	case strings.Contains(text, "x509: "), strings.Contains(text, "tls: "):
		return store.Mismatch(text + "; check protocol, ca_cert, ssl_cert and ssl_cert_key in --rdzv-conf")
	case denied(err):
		return store.Mismatch(text + "; use a client certificate whose user may write under the prefix")
	case strings.Contains(text, "server preface"):
		return errors.New("it does not answer as etcd does; if it wants TLS, add --rdzv-conf protocol=https")
	}
	return errors.New(text)
}

func denied(err error) bool {
	known, ok := errors.AsType[rpctypes.EtcdError](rpctypes.Error(err))
	return ok && (known.Code() == codes.PermissionDenied || errors.Is(known, rpctypes.ErrUserEmpty))
}

func (s *session) Post(record []byte)   { s.records.Put(record) }
func (s *session) Publish(board []byte) { s.boards.Put(board) }
func (s *session) Address() netip.Addr  { return *s.address.Load() }

func (s *session) Close(ctx context.Context) {
	defer s.client.Close()
	defer context.AfterFunc(ctx, s.cancel)()
	close(s.closing)
	s.writers.Wait()
	s.cancel()
	s.readers.Wait()
	if s.cutOff || s.expired.Load() { // the others may only be paused, and need the board
		return
	}
	// What fails here is left to the leases.
	_, _ = s.client.Revoke(ctx, s.lease)
	alone := clientv3.Compare(clientv3.CreateRevision(s.nodes), "=", 0).WithPrefix()
	vacant := clientv3.Compare(clientv3.CreateRevision(s.leaderKey), "=", 0)
	last, err := s.client.Txn(ctx).If(alone, vacant).Then(clientv3.OpDelete(s.stateKey)).Commit()
	if lease := s.boardLease.Load(); err == nil && last.Succeeded && lease != 0 {
		_, _ = s.client.Revoke(ctx, clientv3.LeaseID(lease))
	}
}

func (s *session) fail(err error) {
	s.Fail(err)
	s.cancel()
}

// retry repeats a call until it succeeds or the session ends, and says which.
func (s *session) retry(call func(context.Context) error) bool {
	for {
		ctx, cancel := context.WithTimeout(s.ctx, callTimeout)
		err := call(ctx)
		cancel()
		switch {
		case err == nil:
			return true
		case denied(err):
			s.fail(explain(err))
		case errors.Is(err, rpctypes.ErrNoSpace):
			s.fail(fmt.Errorf("etcd takes no more writes: %w", err))
		}
		if !s.pause(retryPause) {
			return false
		}
	}
}

func (s *session) pause(duration time.Duration) bool {
	select {
	case <-s.ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

// drain writes the outbox's values, one at a time so that they stay in order.
func (s *session) drain(outbox store.Outbox, put func(context.Context, []byte) error) {
	write := func(value []byte) { s.retry(func(ctx context.Context) error { return put(ctx, value) }) }
	for {
		select {
		case value := <-outbox:
			write(value)
		case <-s.closing:
			if value := outbox.Poll(); value != nil {
				write(value)
			}
			return
		}
	}
}

func (s *session) putRecord(ctx context.Context, record []byte) error {
	key := s.nodes + s.options.Member
	_, err := s.client.Put(ctx, key, seal(s.options.Secret, key, record), clientv3.WithLease(s.lease))
	return err
}
