package launcher

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"muster/launcher/internal/display"
	"muster/launcher/internal/proc"
	"muster/launcher/internal/pyhook"
)

const (
	// A standby starts once its rank has imported nothing for this long, so as not to slow the rank's own start.
	importLull   = time.Second
	tendInterval = 500 * time.Millisecond
)

// attemptVariables may differ between a standby's start and its call. It checks that no import has read them. Any other
// change rules it out, since C code may have.
func attemptVariables() []string {
	return []string{"MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RESTART_COUNT", "TORCHELASTIC_ERROR_FILE"}
}

// standbys are the interpreters that wait to become the next attempt's ranks.
type standbys struct {
	// byRank holds nil for a standby that died, which is not replaced before the next attempt.
	byRank      map[int]*standby
	next        time.Time
	everStarted bool
	// cold says once in each attempt why a rank is not warm.
	cold func(why string)
}

type standby struct {
	worker
	line      *pyhook.Line
	spec      proc.Spec
	variables map[string]string
}

// explain prepares the notice for a new attempt.
func (s *standbys) explain(a *attempt) {
	var once sync.Once
	s.cold = func(why string) { once.Do(func() { a.k.events.notice(why) }) }
	switch {
	case !a.k.config.WarmRestart:
	case a.k.hook == nil:
		s.cold("restarts are cold: --warm-restart needs the Python hook")
	case !a.command.IsPython():
		s.cold("restarts are cold: --warm-restart needs a Python script or interpreter as the command, with no shell around it")
	}
}

// tendStandbys starts the standbys that are due, and returns when to call it again.
func (k *keeper) tendStandbys(a *attempt) time.Time {
	s := &k.standbys
	mayRestart := a.restartsLeft() || k.cluster.MinNodes < k.cluster.MaxNodes
	if !k.config.WarmRestart || k.hook == nil || !a.command.IsPython() || !mayRestart || len(s.byRank) == len(a.ranks) {
		return time.Time{}
	}
	if time.Now().Before(s.next) {
		return s.next
	}
	s.next = time.Now().Add(tendInterval)
	for local := range a.ranks {
		if _, started := s.byRank[local]; started {
			continue
		}
		if last, listed := k.hook.LastImport(local); listed && time.Since(last).Abs() >= importLull {
			if err := k.startStandby(a, local); err != nil {
				k.events.warn(fmt.Sprintf("cannot start a standby for local rank %d (%v); it will restart cold", local, err))
			}
		}
	}
	return s.next
}

func (k *keeper) startStandby(a *attempt, local int) error {
	if k.standbys.byRank == nil {
		k.standbys.byRank = make(map[int]*standby)
	}
	k.standbys.byRank[local], k.standbys.everStarted = nil, true
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	s := &standby{spec: a.spec(local), variables: a.rankVariables(local)}
	if s.line, err = pyhook.NewLine(); err != nil {
		return err
	}
	spec := s.spec
	var waiting []string
	spec.Extra, waiting = s.line.ChildEnd()
	spec.Env = slices.Concat(spec.Env, waiting)
	if s.worker, err = a.spawn(spec, local, null); err != nil {
		s.line.Close()
		return err
	}
	k.family.addStandby(s.pid)
	proc.SetExpendable(s.pid, true)
	k.standbys.byRank[local] = s
	return nil
}

// callStandby turns a standby into the given rank, if there is one that fits.
func (k *keeper) callStandby(a *attempt, r *rank) (worker, bool) {
	if !k.config.WarmRestart || k.recovery.attempts == 0 {
		return worker{}, false
	}
	cold := k.standbys.cold
	s, started := k.standbys.byRank[r.local]
	variables := a.rankVariables(r.local)
	if why := s.unfit(started, a.spec(r.local), variables); why != "" {
		cold("restarting cold: " + why)
		return worker{}, false
	}
	delete(k.standbys.byRank, r.local)
	proc.SetExpendable(s.pid, false)
	changed := make(map[string]string)
	for name, value := range variables {
		if s.variables[name] != value {
			changed[name] = value
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	warm, why, err := s.line.Call(ctx, entries(changed))
	if err == nil {
		err = s.line.Release()
	}
	switch {
	case err != nil:
		cold("restarting cold: " + err.Error())
		_ = syscall.Kill(-s.pid, syscall.SIGKILL)
		s.close()
		return worker{}, false
	case !warm:
		cold("restarting cold: " + display.Quote(why))
	case why != "":
		cold("restarting only partly warm: " + display.Quote(why))
	}
	r.warm = warm
	return s.worker, true
}

// unfit says why a standby cannot take the place of a cold start, if it cannot.
func (s *standby) unfit(started bool, spec proc.Spec, variables map[string]string) string {
	switch {
	case !started:
		return "no standby was ready, as the ranks had not finished importing any installed library"
	case s == nil:
		return "the standby has died"
	case !slices.Equal(s.spec.Args, spec.Args):
		return "the job's arguments have changed"
	case !slices.Equal(s.spec.CPUs, spec.CPUs):
		return "the rank's CPUs have changed"
	}
	for name, value := range variables {
		if s.variables[name] != value && !slices.Contains(attemptVariables(), name) {
			return name + " has changed"
		}
	}
	return ""
}

// standbyEnded reports whether a dead child was a standby.
func (k *keeper) standbyEnded(pid int) bool {
	for local, s := range k.standbys.byRank {
		if s != nil && s.pid == pid {
			s.close()
			k.standbys.byRank[local] = nil
		}
	}
	if k.family.isHelper(pid) && !k.family.isProbe(pid) {
		k.family.forget(pid)
		return true
	}
	return false
}

func (s *standby) close() {
	s.line.Close()
	s.closeChannels()
}

// dismissStandbys kills those that have not been called. They have run none of the user's code, so need no grace.
func (k *keeper) dismissStandbys() {
	for _, s := range k.standbys.byRank {
		if s != nil {
			_ = syscall.Kill(-s.pid, syscall.SIGKILL) // it is an unreaped child, so the id of its group is still its own
			s.close()
		}
	}
	clear(k.standbys.byRank)
}
