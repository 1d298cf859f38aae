package etcd

import (
	"context"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"muster/launcher/internal/rendezvous/store"
)

const (
	goneReason = "its lease in etcd ended"
	// longestPause is how long the board stays with no member running, for them to go on from.
	longestPause = 24 * time.Hour
)

// lead reads the board that the last leader left, and from then on the members' records.
func (s *session) lead() {
	inherited, ok := s.inherit()
	if !ok {
		return
	}
	var known map[string]bool
	s.mirror(s.nodes, func(all []*mvccpb.KeyValue) {
		var records []store.Record
		present := map[string]bool{}
		for _, kv := range all {
			if record, ok := s.record(kv); ok {
				records, present[record.Member] = append(records, record), true
			}
		}
		if known == nil {
			s.Elect(inherited, records)
			records = nil
		}
		for member := range known {
			if !present[member] {
				records = append(records, store.Record{Member: member, Gone: goneReason})
			}
		}
		for _, record := range records {
			s.Add(record)
		}
		known = present
	}, func(events []*clientv3.Event) {
		for _, event := range events {
			if member := strings.TrimPrefix(string(event.Kv.Key), s.nodes); event.Type == mvccpb.DELETE {
				delete(known, member)
				s.Add(store.Record{Member: member, Gone: goneReason})
			} else if record, ok := s.record(event.Kv); ok {
				known[member] = true
				s.Add(record)
			}
		}
	})
}

// inherit also takes a lease for this leader's boards. It outlasts the leader's own, so that the next finds the last.
func (s *session) inherit() (board []byte, ok bool) {
	ok = s.retry(func(ctx context.Context) error {
		lease, err := s.grant(ctx, s.options.Silence+longestPause)
		s.boardLease.Store(int64(lease))
		return err
	}) && s.retry(func(ctx context.Context) error {
		state, err := s.client.Get(ctx, s.stateKey)
		if err == nil && len(state.Kvs) > 0 {
			board, _ = unseal(s.options.Secret, s.stateKey, state.Kvs[0].Value) // one that fails is not this job's
		}
		return err
	})
	return board, ok
}

func (s *session) record(kv *mvccpb.KeyValue) (store.Record, bool) {
	data, err := unseal(s.options.Secret, string(kv.Key), kv.Value)
	if err != nil {
		s.options.TurnedAway(err.Error())
	}
	return store.Record{Member: strings.TrimPrefix(string(kv.Key), s.nodes), Data: data}, err == nil && len(data) <= store.MaxRecord
}

// putBoard writes only while this member holds the leader's key, so a leader that was given up changes nothing.
func (s *session) putBoard(ctx context.Context, board []byte) error {
	leading := clientv3.Compare(clientv3.LeaseValue(s.leaderKey), "=", s.lease)
	put := clientv3.OpPut(s.stateKey, seal(s.options.Secret, s.stateKey, board), clientv3.WithLease(clientv3.LeaseID(s.boardLease.Load())))
	_, err := s.client.Txn(ctx).If(leading).Then(put).Commit()
	return err
}
