package etcd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// keepAlive ends the session no later than etcd ends its lease, since it counts from when a renewal was sent. So a
// member that is cut off knows it by the time that the others do. After a pause of its own, it asks etcd.
func (s *session) keepAlive(renewed time.Time) {
	clock := s.options.Clock
	for wait := s.options.KeepAlive; s.pause(wait); {
		sent := clock.Now()
		left := s.options.Silence - sent.Sub(renewed)
		if left <= 0 {
			s.cutOff = true
			s.fail(fmt.Errorf("it could not reach etcd for %v", s.options.Silence))
			return
		}
		// A short try leaves time for others, which go to other servers of the cluster.
		ctx, cancel := context.WithTimeout(s.ctx, min(left, max(s.options.KeepAlive/2, time.Second)))
		_, err := s.client.KeepAliveOnce(ctx, s.lease)
		if lease := s.boardLease.Load(); err == nil && lease != 0 {
			_, _ = s.client.KeepAliveOnce(ctx, clientv3.LeaseID(lease)) // it has a day to spare
		}
		cancel()
		switch {
		case err == nil:
			renewed, wait = sent, s.options.KeepAlive-clock.Now().Sub(sent)
		case errors.Is(err, rpctypes.ErrLeaseNotFound):
			s.expire()
			return
		default:
			wait = min(retryPause, s.options.Silence-clock.Now().Sub(renewed))
		}
	}
}
