package diagnose

import (
	"cmp"
	"slices"
)

// shareOutput parts the one output of a job's own ranks among them. A line with a label is that rank's. The rest goes to
// the likeliest culprit, and to any rank that died without a word. It returns false if those lines show an error, and
// nothing tells whose it is.
func (x *Evidence) shareOutput() bool {
	lines := linesOf(*x.Worker)
	owners := make([]int, len(lines))
	for i, l := range lines {
		who, _ := cutLabels(l.text)
		owners[i] = slices.IndexFunc(x.Ranks, func(r Rank) bool {
			return who.rank == r.Rank || who.rank == unknown && who.local == r.LocalRank
		})
	}
	give := func(index int, unlabelled bool) account {
		r := &x.Ranks[index]
		r.Stdout, r.Stderr = nil, nil
		for i, l := range lines {
			if owners[i] == index || unlabelled && owners[i] < 0 {
				stream := &r.Stderr
				if l.stdout {
					stream = &r.Stdout
				}
				*stream = append(*stream, Chunk{At: l.at, Data: []byte(l.text + "\n"), Delay: l.delay})
			}
		}
		return inquire(x, r).account
	}
	accounts, leader := make([]account, len(x.Ranks)), 0
	for i := range x.Ranks {
		accounts[i] = give(i, false)
		if cmp.Or(cmp.Compare(accounts[i].blame, accounts[leader].blame), cmp.Compare(accounts[leader].at, accounts[i].at)) > 0 {
			leader = i
		}
	}
	for i, before := range accounts {
		if i == leader || before.blame == failedSilently {
			if after := give(i, true); before.blame < ownError && after.blame >= ownError {
				return false
			}
		}
	}
	return true
}
