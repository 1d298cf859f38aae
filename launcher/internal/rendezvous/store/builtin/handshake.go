package builtin

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"muster/launcher/internal/rendezvous/store"
)

// A greeting is the magic, a protocol version of two bytes and a nonce. Its layout is the same in every version. The
// member greets first, and the host says nothing to any other client: PyTorch's tries again after a silent close, but
// gives up on a wrong answer.
const (
	magic        = "muster"
	greetingSize = len(magic) + 2 + 24

	handshakeTimeout = 10 * time.Second
	maxHello         = 4 << 10
	maxMemberName    = 64
	minKeepAlive     = time.Millisecond
)

var (
	// ErrForeign says that the peer is some other program.
	ErrForeign = errors.New("what listens there does not answer as muster does")
	// ErrBusy says that the store has no room for this member now.
	ErrBusy = errors.New("it takes no more nodes for now")
)

// hello is the member's first frame, and welcome the host's.
type hello struct {
	Job       string        `json:"job"`
	Member    string        `json:"member"`
	KeepAlive time.Duration `json:"keep_alive"`
}

type welcome struct {
	KeepAlive time.Duration `json:"keep_alive,omitempty"`
	// Refusal is final, and Busy is not.
	Refusal string `json:"refusal,omitempty"`
	Busy    bool   `json:"busy,omitempty"`
}

func newGreeting() []byte {
	greeting := make([]byte, greetingSize)
	rand.Read(greeting)
	copy(greeting, magic)
	binary.BigEndian.PutUint16(greeting[len(magic):], store.Protocol)
	return greeting
}

// readGreeting returns a [store.Mismatch] for a muster of another version.
func readGreeting(r io.Reader) ([]byte, error) {
	greeting := make([]byte, greetingSize)
	if _, err := io.ReadFull(r, greeting[:len(magic)]); err != nil || string(greeting[:len(magic)]) != magic {
		return nil, ErrForeign
	}
	if _, err := io.ReadFull(r, greeting[len(magic):]); err != nil {
		return nil, ErrForeign
	}
	if version := int(binary.BigEndian.Uint16(greeting[len(magic):])); version != store.Protocol {
		return nil, store.ProtocolMismatch(version)
	}
	return greeting, nil
}

func newLink(conn *net.TCPConn, options store.Options, self, peer string, greetings []byte) *link {
	return &link{
		conn: conn, outbox: store.NewOutbox(), silence: options.Silence, clock: options.Clock,
		out: newDirection(options.Secret, self, greetings), in: newDirection(options.Secret, peer, greetings),
	}
}

func (l *link) writeJSON(message any) error {
	payload, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return l.write(payload)
}

// readJSON reads under the handshake's deadline, which a trickle of bytes does not extend.
func (l *link) readJSON(message any) error {
	payload, err := l.in.read(l.conn, maxHello)
	if errors.Is(err, errForged) {
		return store.ErrSecret
	}
	if err != nil {
		return fmt.Errorf("the handshake broke off: %w", err)
	}
	return json.Unmarshal(payload, message)
}

// introduce is the member's side of the handshake. It returns the interval between signs of life.
func introduce(conn *net.TCPConn, options store.Options) (*link, time.Duration, error) {
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	ours := newGreeting()
	if _, err := conn.Write(ours); err != nil {
		return nil, 0, err
	}
	theirs, err := readGreeting(conn)
	if err != nil {
		return nil, 0, err
	}
	l := newLink(conn, options, "member", "host", slices.Concat(ours, theirs))
	if err := l.writeJSON(hello{Job: options.Job, Member: options.Member, KeepAlive: options.KeepAlive}); err != nil {
		return nil, 0, err
	}
	var answer welcome
	switch err := l.readJSON(&answer); {
	case err != nil:
		return nil, 0, err
	case answer.Refusal != "":
		return nil, 0, store.Mismatch(answer.Refusal)
	case answer.Busy:
		return nil, 0, ErrBusy
	}
	return l, sharedKeepAlive(options.KeepAlive, answer.KeepAlive), conn.SetDeadline(time.Time{})
}

// challenge is the host's side of the handshake, up to the welcome.
func challenge(conn *net.TCPConn, options store.Options) (*link, hello, error) {
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	theirs, err := readGreeting(conn)
	if errors.Is(err, ErrForeign) {
		return nil, hello{}, err
	}
	ours := newGreeting()
	if _, writeErr := conn.Write(ours); err != nil || writeErr != nil {
		return nil, hello{}, errors.Join(err, writeErr)
	}
	l := newLink(conn, options, "host", "member", slices.Concat(theirs, ours))
	var peer hello
	if err = l.readJSON(&peer); errors.Is(err, store.ErrSecret) {
		// Any frame that fails its check tells the member; one signed with the secret would let it test guesses.
		l.out = newDirection([]byte(rand.Text()), "", nil)
		_ = l.write(nil)
	}
	if err == nil && (peer.Member == "" || len(peer.Member) > maxMemberName) {
		err = ErrForeign
	}
	return l, peer, err
}

// sharedKeepAlive suits the less patient end, as each judges silence by its own setting.
func sharedKeepAlive(ours, theirs time.Duration) time.Duration {
	return max(min(ours, theirs), minKeepAlive)
}
