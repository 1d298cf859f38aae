package etcd

import (
	"context"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// mirror passes on the keys under a prefix, and then each change to them, until the session ends. Where etcd cannot
// resume the watch, it starts over with all keys.
func (s *session) mirror(prefix string, all func([]*mvccpb.KeyValue), changed func([]*clientv3.Event)) {
	for {
		var listing *clientv3.GetResponse
		if !s.retry(func(ctx context.Context) (err error) {
			listing, err = s.client.Get(ctx, prefix, clientv3.WithPrefix())
			return err
		}) {
			return
		}
		all(listing.Kvs)
		// A member of the cluster that is cut off from its leader would otherwise keep the watch, and say nothing.
		ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(s.ctx))
		for response := range s.client.Watch(ctx, prefix, clientv3.WithPrefix(), clientv3.WithRev(listing.Header.Revision+1)) {
			if response.Err() != nil {
				break
			}
			changed(response.Events)
		}
		cancel()
		if !s.pause(retryPause) {
			return
		}
	}
}

// follower tracks who leads, and what that member publishes.
type follower struct {
	*session
	term    int64 // the revision at which the leader was elected, or 0 if there is none
	seen    int64 // the revision of the last board
	leading bool
	joined  bool // a leader has proved to be of this job
}

func (s *session) follow() {
	f := follower{session: s}
	s.mirror(s.board, func(all []*mvccpb.KeyValue) {
		f.term = 0
		for _, kv := range all { // the leader's key sorts first
			f.put(kv)
		}
		f.fillVacancy()
	}, func(events []*clientv3.Event) {
		for _, event := range events {
			if event.Type == mvccpb.PUT {
				f.put(event.Kv)
			} else if string(event.Kv.Key) == s.leaderKey {
				f.term = 0
			}
		}
		f.fillVacancy()
	})
	if s.expired.Load() {
		f.reportExpiry()
	}
}

func (f *follower) put(kv *mvccpb.KeyValue) {
	key := string(kv.Key)
	payload, err := unseal(f.options.Secret, key, kv.Value)
	switch {
	case key == f.leaderKey:
		f.term = kv.CreateRevision
		mine := clientv3.LeaseID(kv.Lease) == f.lease
		switch {
		case err != nil && !f.joined:
			f.fail(err)
		case f.leading && !mine:
			f.expire()
		case mine && !f.leading:
			f.leading = true
			f.readers.Go(f.lead)
		}
		f.joined = true
	// A board from before this leader's election may be that of an earlier job with the same id.
	case key == f.stateKey && err == nil && f.term != 0 && kv.ModRevision > f.term:
		f.seen = kv.ModRevision
		f.SetBoard(payload)
	}
}

// fillVacancy stands for election. The watch tells who won.
func (f *follower) fillVacancy() {
	switch {
	case f.term != 0:
	case f.leading:
		f.expire()
	default:
		vacant := clientv3.Compare(clientv3.CreateRevision(f.leaderKey), "=", 0)
		claim := clientv3.OpPut(f.leaderKey, seal(f.options.Secret, f.leaderKey, []byte(f.options.Member)), clientv3.WithLease(f.lease))
		f.retry(func(ctx context.Context) error {
			_, err := f.client.Txn(ctx).If(vacant).Then(claim).Commit()
			return err
		})
	}
}
