package diagnose

import (
	"slices"
	"strings"
	"sync"
	"syscall"
)

// specificity is how much a message explains. Where several signs match, the highest wins, then the first in the table.
type specificity uint8

const (
	somethingElseFailed specificity = iota // it only passes a failure on, such as a child process's
	nativeAbort                            // it says only that native code gave up
	ambiguousCollective                    // a collective call failed, through this rank's fault or a peer's
	peerGone                               // a peer went away
	peerNeverCame                          // a wait for a peer timed out
	peerUnreachable                        // the network's fault, unless the peer had failed
	diedOfSignal                           // a process died of a signal
	vagueError                             // this rank's own failure, in words that a nearby line may explain
	plainException                         // an exception with a known fix; it matches nothing but exceptions
	namesCause                             // it names the cause, in an exception or in any other line
	harmless                               // it sounds alarming, and healthy jobs print it
)

// sign is one entry of the knowledge table: a failure, the wordings that give it away, and its fix.
type sign struct {
	class Class
	level specificity
	// says completes "rank 2 …", in the past tense. If it is empty, the exception's type is named.
	says string
	// phrases are matched against the whole message; phrase.go gives their syntax.
	phrases []string
	// inFrames, if set, limits the sign to exceptions with one of these in their innermost frames, up to the user's own.
	// calledFrom does the same for the whole stack. Both look at a frame's file, function and line of code.
	inFrames, calledFrom []string
	// advice has one fix in each sentence, the likeliest first. It takes the place of the advice for the whole class.
	advice []string
	signal syscall.Signal

	uncertain          bool // the words have other causes too, so the verdict says "probably"
	causesLaterErrors  bool // later errors in the process are its after-effects
	alsoInHealthyJobs  bool // outside an exception it can only explain a vague error
	notInExceptions    bool // an exception that quotes the words is another failure
	ignoreOtherPhrases bool // the rest of the message misleads, so no other sign applies
	notInTheCall       bool // the rank was not in the collective call that timed out
	aboutStore         bool // it concerns PyTorch's store

	position int // in the table, which sets it
}

// What many signs say.
const (
	hadNoGPU          = "was given no GPU that it can use"
	rejectedArguments = "rejected the command line"
	ranOutOfMemory    = "ran out of host memory"
	killedForMemory   = "was killed for want of host memory"
)

type table struct {
	signs []sign
	// Most lines are no exceptions, and are looked up without the phrases that only an exception can match.
	anyLine, exceptions phraseIndex
}

var knowledge = sync.OnceValue(func() *table {
	return newTable(slices.Concat(harmlessSigns(), ncclSigns(), gpuSigns(), hostSigns(), peerSigns(), deathSigns(), debuggerSigns(),
		shardingSigns(), servingSigns(), loadingSigns(), installSigns(), tensorSigns(), versionFamilySigns(), programSigns()))
})

// Prepare builds the table of known errors now, so that the first failure does not wait for it.
func Prepare() { knowledge() }

func newTable(signs []sign) *table {
	t := &table{signs: signs}
	for i, s := range signs {
		signs[i].position = i
		for _, phrase := range s.phrases {
			if s.level != plainException {
				t.anyLine.add(phrase, i)
			}
			if s.level != harmless && !s.notInExceptions {
				t.exceptions.add(phrase, i)
			}
		}
	}
	return t
}

// lookUp returns the sign that explains a folded message, and where its phrase starts. raised says that the message is
// an exception's, which is a failure whatever it quotes.
func (t *table) lookUp(message string, stack []frame, raised bool) (found *sign, offset int) {
	index, first := &t.anyLine, 0
	if raised {
		index = &t.exceptions
	}
	quotesUser := raised && quotesUsersWords(message)
	index.search(message, func(i, at int) {
		switch s := &t.signs[i]; {
		case found != nil && !s.ignoreOtherPhrases && (found.ignoreOtherPhrases || s.level < found.level || s.level == found.level && i >= first):
		case quotesUser && at > 0, !s.fits(stack):
		case s.level != harmless && supposes(message[:at]):
		default:
			found, first, offset = s, i, at
		}
	})
	return found, offset
}

func lookUp(message string, stack []frame, raised bool) (*sign, int) {
	return knowledge().lookUp(message, stack, raised)
}

func (s *sign) fits(stack []frame) bool {
	return (s.inFrames == nil || passesThrough(libraryEnd(stack), s.inFrames...)) && (s.calledFrom == nil || passesThrough(stack, s.calledFrom...))
}

// quotesUsersWords reports whether an exception's message may be anything, so that only a phrase that starts with its
// type can be trusted.
func quotesUsersWords(message string) bool {
	name, _, _ := strings.Cut(message, ":")
	return slices.Contains([]string{"keyerror", "nameerror", "unboundlocalerror", "syntaxerror", "indentationerror"}, name)
}
