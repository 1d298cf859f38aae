// Package store is the narrow waist between the membership algorithm and what carries its messages.
//
// A store holds one record for each live member, which only the leader reads, and one board, which only the leader
// writes. Both are opaque, and for both the newest value wins: a reader may skip some, but never goes back.
package store

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"muster/launcher/internal/rendezvous/awake"
)

// Protocol numbers the format of everything that passes between launchers, records and boards included. Launchers
// with different numbers cannot meet, so a field that an older one may ignore keeps the number.
const Protocol = 1

// The limits on a value's size. A board has to fit etcd's default limit on a request, 1.5 MiB.
const (
	MaxRecord = 64 << 10
	MaxBoard  = 1400 << 10
)

// Store is one member's session. At most one member leads at a time. Only Close blocks.
type Store interface {
	// Post replaces this member's record.
	Post(record []byte)
	// Publish replaces the board. It has no effect unless this member leads.
	Publish(board []byte)
	// Changed fires when Take has something new.
	Changed() <-chan struct{}
	Take() Changes
	// Address is the address of this machine that the session's traffic uses, if there has been any.
	Address() netip.Addr
	// Close delivers what was posted and published, for as long as ctx allows, and ends the session.
	Close(ctx context.Context)
}

// Changes is what happened since the last Take.
type Changes struct {
	// Board is the newest that the present leader published, or nil if it is unchanged.
	Board []byte
	// Elected says that this member leads from now on. Records then has those of all members, and Inherited the
	// last board of the leader before, if there is one.
	Elected   bool
	Inherited []byte
	// Records reach the leader only, in the order of their arrival.
	Records []Record
	// Err ends the session. It is a [Mismatch], or else a phrase that says how the store was lost.
	Err error
}

// Record is news of one member: a new record, its departure, or both.
type Record struct {
	Member string
	Data   []byte
	// Gone is a phrase, such as "its connection closed".
	Gone string
	// Silent says that the built-in store gave the member up, and not the member the store.
	Silent bool
}

// Options describe a member.
type Options struct {
	Job, Member string
	Secret      []byte
	// A session gives a sign of life every KeepAlive, and ends after Silence without one, as Clock counts it.
	KeepAlive, Silence time.Duration
	Clock              *awake.Clock
	// TurnedAway tells the leader of a launcher that could not join. It must not block.
	TurnedAway func(why string)
}

// ErrExpired ends a session in a store that ran on without it. The member may open another under the same name.
var ErrExpired = errors.New("its lease in etcd ran out")

// Mismatch says that this member cannot join, however often it tries.
type Mismatch string

func (m Mismatch) Error() string { return string(m) }

// ErrSecret is a peer that failed to prove that it has this member's secret.
const ErrSecret = Mismatch("the nodes' secrets differ, or only one has a secret; give every node the same")

// ProtocolMismatch is a peer that speaks another version.
func ProtocolMismatch(theirs int) Mismatch {
	return Mismatch(fmt.Sprintf("the other launcher speaks protocol %d and this one %d; run the same muster on every node", theirs, Protocol))
}
