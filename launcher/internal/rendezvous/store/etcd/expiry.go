package etcd

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"

	"muster/launcher/internal/rendezvous/store"
)

// expire ends a session whose lease is gone. The follower reports that, after the last board.
func (s *session) expire() {
	s.expired.Store(true)
	s.cancel()
}

// reportExpiry first passes on the job's last board, so that a member that was paused learns how the others ended.
func (f *follower) reportExpiry() {
	if f.seen != 0 {
		if board, err := unseal(f.options.Secret, f.stateKey, f.lastBoard()); err == nil {
			f.SetBoard(board)
		}
	}
	f.Fail(store.ErrExpired)
}

// lastBoard looks in etcd's history if the last node has removed the board. It returns nil if that is compacted.
func (f *follower) lastBoard() []byte {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	state, err := f.client.Get(ctx, f.stateKey)
	if err != nil {
		return nil
	}
	if len(state.Kvs) > 0 && state.Kvs[0].CreateRevision <= f.seen {
		return state.Kvs[0].Value
	}
	removal := <-f.client.Watch(ctx, f.stateKey, clientv3.WithRev(f.seen+1), clientv3.WithFilterPut(), clientv3.WithPrevKV())
	if len(removal.Events) == 0 || removal.Events[0].PrevKv == nil {
		return nil
	}
	return removal.Events[0].PrevKv.Value
}
