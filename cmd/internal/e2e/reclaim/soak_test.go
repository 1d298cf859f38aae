package reclaim

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"muster/cmd/internal/e2e"
)

var (
	soakRounds = flag.Int("soak.rounds", 16, "rounds of TestSoak")
	soakSeed   = flag.Uint64("soak.seed", 1, "seed of TestSoak")
	soakTorch  = flag.Int("soak.torch", 8, "every so many jobs of TestSoak run a real PyTorch loader")
)

// youth is how long before its maker's death an object must have been made for the soak to demand that it goes.
const youth = 100 * time.Millisecond

// soak keeps two jobs of one user running. Each round ends one of them badly, and starts another in its place.
type soak struct {
	t       *testing.T
	dice    *rand.Rand
	folder  *e2e.Job
	started int
	counts  map[string]int
}

// contestant is a job of the soak. Its group id tells its processes and objects from the other's.
type contestant struct {
	*e2e.Launch
	group     int
	kind      string
	readyFile string
}

func TestSoak(t *testing.T) {
	e2e.NeedTorch(t)
	e2e.NeedRoot(t)
	if !e2e.Sandbox(t) {
		return
	}
	s := &soak{t: t, dice: rand.New(rand.NewPCG(*soakSeed, 0)), folder: newJob(t), counts: map[string]int{}}
	s.folder.Unprivileged = true
	bystander := s.start(1)
	for round := range *soakRounds {
		victim := s.start(3 - bystander.group)
		// Now and then the blow falls during the start.
		if s.dice.IntN(8) > 0 {
			s.awaitReady(victim)
			if s.dice.IntN(2) == 0 {
				victim, bystander = bystander, victim
			}
		}
		s.awaitReady(bystander)
		time.Sleep(s.upTo(400 * time.Millisecond)) // the random moment
		s.play(fmt.Sprintf("round %d, %s", round, victim.kind), victim, bystander)
	}
	for _, name := range slices.Sorted(maps.Keys(s.counts)) {
		t.Logf("%6d %s", s.counts[name], name)
	}
	if s.counts["objects present at the kill"] == 0 {
		t.Error("the jobs made nothing")
	}
}

func (s *soak) upTo(limit time.Duration) time.Duration {
	return time.Duration(s.dice.Int64N(int64(limit)))
}

func (s *soak) muster(group int, args ...string) *e2e.Launch {
	cmd := s.folder.Command(e2e.Binary(), args...)
	cmd.SysProcAttr.Credential.Gid = uint32(group)
	return s.folder.Launch(cmd)
}

func (s *soak) start(group int) contestant {
	s.started++
	c := contestant{group: group, kind: "churn", readyFile: fmt.Sprint("ready.", s.started)}
	args := []string{"--nproc-per-node", strconv.Itoa(1 + s.dice.IntN(2)), "churn.py", fmt.Sprint(s.dice.Uint64()), c.readyFile}
	if s.started%*soakTorch == 0 {
		turn := s.started / *soakTorch
		loader := []string{[]string{"file_descriptor", "file_system"}[turn%2], []string{"forkserver", "fork", "spawn"}[turn%3]}
		c.kind, args = "loader "+strings.Join(loader, " "), append([]string{"loader.py", c.readyFile}, loader...)
	}
	if s.dice.IntN(3) == 0 {
		c.kind, args = c.kind+", no hook", append([]string{"--no-python-hook"}, args...)
	}
	c.Launch = s.muster(group, args...)
	return c
}

func (s *soak) awaitReady(c contestant) {
	e2e.Await(s.t, c.kind, func() bool { return c.Ended() || len(s.folder.Glob(c.readyFile)) > 0 })
	if c.Ended() {
		s.t.Fatalf("%s ended by itself:\n%s", c.kind, c.Output())
	}
}

// processes returns a job's processes, split into muster's own and the rest.
func (s *soak) processes(c contestant) (musters, others []int) {
	for pid := range e2e.Processes(s.t) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // empty if it has just ended
		if !strings.Contains(string(status), fmt.Sprintf("\nGid:\t%d\t", c.group)) {
			continue
		}
		if isMuster(pid) {
			musters = append(musters, pid)
		} else {
			others = append(others, pid)
		}
	}
	slices.Sort(musters)
	slices.Sort(others)
	return musters, others
}

func (s *soak) play(round string, victim, bystander contestant) {
	// The bystander is caught in mid-step, and held so that nothing but muster can remove its objects.
	frozen := freeze(s.t, func() []int { _, others := s.processes(bystander); return others })
	protected := objectsOf(s.t, bystander.group, s.folder.Dir)
	present := objectsOf(s.t, victim.group, s.folder.Dir)
	struck := time.Now()
	blow := s.strike(victim)
	round += ", " + blow
	s.counts["rounds that killed "+blow]++
	s.counts["victims: "+victim.kind]++
	s.counts["objects present at the kill"] += len(present)
	s.counts["objects of the bystander"] += len(protected)

	if musters, others := s.processes(victim); len(musters)+len(others) > 0 {
		s.t.Fatalf("%s: %v survive of %v\n%s", round, append(musters, others...), e2e.Processes(s.t), victim.Output())
	}
	left := objectsOf(s.t, victim.group, s.folder.Dir)
	spared := objectsOf(s.t, bystander.group, s.folder.Dir)
	maps.Copy(spared, left)
	for name, o := range present {
		if o.isData() {
			protected[name] = o
		}
	}
	for name := range protected {
		if _, there := spared[name]; !there {
			s.counts["WRONG REMOVALS"]++
			s.t.Errorf("%s: %s was removed", round, name)
		}
	}
	s.judgeLeaks(round, left, struck)
	signalAll(frozen, syscall.SIGCONT)
}

func (s *soak) judgeLeaks(round string, left map[string]object, struck time.Time) {
	for _, o := range left {
		switch age := struck.Sub(o.born); {
		case o.isData():
		case o.held():
			s.counts["kept while the bystander held them"]++
		case age < youth:
			s.counts["leaks younger than 100 ms"]++
			s.t.Logf("%s: %s leaked, made %v before the kill", round, o, age)
		default:
			s.counts["LEAKS"]++
			s.t.Errorf("%s: %s leaked, made %v before the kill", round, o, age)
		}
		e2e.Check(s.t, o.remove())
	}
}

// strike kills something of a job's, sees the job to its end, and says what it killed.
func (s *soak) strike(victim contestant) string {
	musters, others := s.processes(victim)
	all, pick := slices.Concat(musters, others), s.dice.Float64()
	blow := "one process of the job"
	switch choice := s.dice.IntN(10); {
	case choice < 2:
		blow = []string{"every muster process", "every process"}[choice]
		frozen := freeze(s.t, func() []int {
			musters, others := s.processes(victim)
			return slices.Concat(musters, others[:choice*len(others)])
		})
		signalAll(frozen, syscall.SIGKILL)
		awaitDeaths(s.t, frozen)
		s.muster(victim.group, [][]string{{"clean"}, {"true"}}[int(pick*2)]...).Wait().Expect(0)
	default:
		target := all[int(pick*float64(len(all)))]
		signalAll([]int{target}, syscall.SIGKILL)
		if slices.Contains(musters, target) {
			blow = "one muster process"
		}
		// A job outlives the loss of a daemon or a tracker.
		time.Sleep(time.Duration(pick * float64(youth)))
		signalAll([]int{victim.PID}, syscall.SIGTERM)
	}
	victim.Wait()
	late, _ := s.processes(victim) // a blow during the start may come before the keeper
	awaitDeaths(s.t, slices.Concat(musters, late))
	return blow
}
