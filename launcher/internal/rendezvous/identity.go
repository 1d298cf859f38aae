package rendezvous

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// identity tells apart the commands of nodes that have no --rdzv-id, and is zero for those that have one or run an
// older muster. Its fields are digests, as a command may hold a password.
type identity struct {
	Role    string `json:"role"`
	Program string `json:"program"`
	Command string `json:"command,omitempty"`
}

// digestSize is enough to tell a few jobs apart.
const digestSize = 4

func identify(role string, command []string, secret []byte) identity {
	digest := func(text string) string {
		mac := hmac.New(sha256.New, secret)
		mac.Write([]byte("identity " + text))
		return hex.EncodeToString(mac.Sum(nil)[:digestSize])
	}
	return identity{Role: digest(role), Program: digest(programOf(command)), Command: digest(strings.Join(command, "\x00"))}
}

// programs is the roles and programs of all nodes that have had a seat in a job.
type programs []identity

func (p programs) with(node identity) programs {
	node.Command = ""
	if node == (identity{}) || slices.Contains(p, node) {
		return p
	}
	return append(p, node)
}

// exclude says whether the node is plainly of another job: this one has nodes of its role, and none with its program.
func (p programs) exclude(node identity) bool {
	return slices.ContainsFunc(p, func(known identity) bool { return known.Role == node.Role }) &&
		!slices.ContainsFunc(p, func(known identity) bool { return known.Program == node.Program })
}

func anotherJob(endpoints []string) *Ended {
	return &Ended{Reason: Disagreed, Message: fmt.Sprintf("another job is running at %s, with another program or script than this node's; "+
		"give each job its own port and --rdzv-id, or, if this node belongs to it, start all its nodes with one --rdzv-id", strings.Join(endpoints, ", "))}
}

// commandWarning is for a round whose nodes may differ by design.
func commandWarning(nodes []*peer) string {
	first := nodes[0].Identity.Command
	for rank, p := range nodes {
		if own := p.Identity.Command; own != first && own != "" && first != "" {
			return fmt.Sprintf("warning: the command of %s differs from node 0's; give separate jobs their own port and --rdzv-id, "+
				"or all nodes of this one the same --rdzv-id, which ends this warning", Node{Rank: rank, Host: p.Host}.name())
		}
	}
	return ""
}
