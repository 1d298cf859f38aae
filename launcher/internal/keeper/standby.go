package keeper

import (
	"context"
	"maps"
	"slices"
	"sync"
	"syscall"
	"time"

	"muster/launcher/internal/diagnose"
	"muster/launcher/internal/display"
	"muster/launcher/internal/proc"
	"muster/launcher/internal/pyhook"
)

const (
	// A standby starts once its rank has imported nothing for this long, so as not to slow the rank's own start.
	importLull = time.Second
	// callTimeout is how long a standby gets to answer, after which its rank starts cold.
	callTimeout = 5 * time.Second
	// dismissTimeout is how long all standbys together get to remove their temporary files.
	dismissTimeout = 200 * time.Millisecond
)

// attemptVariables may differ between a standby's start and its call. It checks that no import has read them. Any other
// change rules it out, since C code may have.
func attemptVariables() []string {
	return []string{"MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RESTART_COUNT", "TORCHELASTIC_ERROR_FILE"}
}

// standby is an interpreter that waits to become a rank of the next attempt.
type standby struct {
	worker
	line      *pyhook.Line
	spec      proc.Spec
	variables map[string]string
	dead      bool
}

// neverWarm says why this job can have no standbys, if it cannot.
func (n node) neverWarm() string {
	switch {
	case n.hook == nil:
		return "--warm-restart needs the Python hook"
	case !n.command.IsPython():
		return "--warm-restart needs a Python script or interpreter as the command, with no shell around it"
	}
	return ""
}

func (n node) copyStandbys() map[int]standby {
	copies := make(map[int]standby)
	n.children.onThread(func() {
		for local, s := range n.children.standbys {
			copies[local] = *s
		}
	})
	return copies
}

// tendStandbys starts the standbys that are due.
func (n node) tendStandbys(ctx context.Context) outcome {
	mayRestart := n.attempt.round.Restarts < n.cluster.MaxRestarts || n.cluster.MinNodes < n.cluster.MaxNodes
	if n.neverWarm() != "" || !mayRestart {
		return outcome{}
	}
	started := n.copyStandbys()
	for local := range n.attempt.streams {
		if _, has := started[local]; has {
			continue
		}
		if last, listed := n.hook.LastImport(local); listed && time.Since(last).Abs() >= importLull {
			diagnose.Prepare()
			touch(n.command.Path)
			n.children.onThread(func() {
				if ctx.Err() == nil {
					n.startStandby(local)
				}
			})
		}
	}
	return outcome{}
}

// startStandby is for the children's thread.
func (n node) startStandby(local int) {
	s := &standby{spec: n.spec(local), variables: n.rankVariables(local), dead: true}
	n.children.standbys[local], n.children.hadStandbys = s, true
	var err error
	if s.line, err = pyhook.NewLine(); err == nil {
		spec := s.spec
		var waiting []string
		spec.Extra, waiting = s.line.ChildEnd()
		spec.Env = slices.Concat(spec.Env, waiting)
		if s.worker, err = n.spawn(spec, local); err != nil {
			s.line.Close()
		}
	}
	if err != nil {
		n.warn("cannot start a standby for local rank %d (%v); it will restart cold", local, err)
		return
	}
	s.dead = false
	n.family.addStandby(s.pid)
	proc.SetExpendable(s.pid, true)
}

// callStandbys asks all at once whether they can start, and gives the first reason why a rank will not be warm.
func (n node) callStandbys(ctx context.Context) outcome {
	switch why := n.neverWarm(); {
	case n.config.WarmRestart && why != "" && n.launches == 0:
		n.notice("restarts are cold: " + why)
		return outcome{}
	case !n.config.WarmRestart || why != "" || n.launches == 0:
		return outcome{}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	standbys, answers := n.copyStandbys(), make([]standbyAnswer, len(n.plan.Ranks))
	var calls sync.WaitGroup
	for local := range answers {
		calls.Go(func() { answers[local] = n.call(ctx, standbys[local], local) })
	}
	calls.Wait()
	ready := make(map[int]bool)
	for local, answer := range answers {
		if answer.ready {
			ready[local] = answer.warm
		} else {
			n.hook.ForgetImports(local)
		}
	}
	if i := slices.IndexFunc(answers, func(answer standbyAnswer) bool { return answer.notice != "" }); i >= 0 {
		n.notice(answers[i].notice)
	}
	return keep(func(n *node) { n.attempt.ready = ready })
}

type standbyAnswer struct {
	ready, warm bool
	notice      string
}

func (n node) call(ctx context.Context, s standby, local int) standbyAnswer {
	changed, unfit := s.compare(n.spec(local), n.rankVariables(local))
	if unfit != "" {
		return standbyAnswer{notice: "restarting cold: " + unfit}
	}
	switch warm, why, err := s.line.Call(ctx, entries(changed)); {
	case err != nil:
		return standbyAnswer{notice: "restarting cold: " + err.Error()}
	case !warm:
		return standbyAnswer{ready: true, notice: "restarting cold: " + display.Quote(why)}
	case why != "":
		return standbyAnswer{ready: true, warm: true, notice: "restarting only partly warm: " + display.Quote(why)}
	}
	return standbyAnswer{ready: true, warm: true}
}

// compare returns the variables to tell a standby of, or else why it cannot take the place of a cold start.
func (s standby) compare(spec proc.Spec, variables map[string]string) (changed map[string]string, unfit string) {
	switch {
	case s.variables == nil:
		return nil, "no standby was ready, as muster had not yet seen the ranks import an installed library"
	case s.dead:
		return nil, "the standby has died"
	case !slices.Equal(s.spec.Args, spec.Args):
		return nil, "the job's arguments have changed"
	case !slices.Equal(s.spec.CPUs, spec.CPUs):
		return nil, "the rank's CPUs have changed"
	}
	changed = make(map[string]string)
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(variables)), slices.Sorted(maps.Keys(s.variables))) {
		before, had := s.variables[name]
		now, has := variables[name]
		switch {
		case had == has && before == now:
		case has && slices.Contains(attemptVariables(), name):
			changed[name] = now
		default:
			return nil, name + " has changed"
		}
	}
	return changed, ""
}

// releaseStandby lets a rank's standby run its script, if it is among the ready ones.
func (c *children) releaseStandby(local int, ready map[int]bool) (worker, bool) {
	s := c.standbys[local]
	if _, answered := ready[local]; !answered || s == nil || s.dead {
		return worker{}, false
	}
	if proc.SetExpendable(s.pid, false); s.line.Release() != nil {
		return worker{}, false
	}
	delete(c.standbys, local)
	return s.worker, true
}

// standbyEnded reports whether a dead child was a standby that was still wanted.
func (c *children) standbyEnded(pid int) bool {
	for _, s := range c.standbys {
		if s.pid == pid && !s.dead {
			s.end()
			return true
		}
	}
	return false
}

// dismissStandbys kills those that have not been released.
func (c *children) dismissStandbys() {
	by := time.Now().Add(dismissTimeout)
	for _, s := range c.standbys {
		if !s.dead {
			s.line.Dismiss(by)
			_ = syscall.Kill(-s.pid, syscall.SIGKILL) // it is an unreaped child, so the id of its group is still its own
			s.end()
		}
	}
	clear(c.standbys)
}

func (s *standby) end() {
	s.dead = true
	s.line.Close()
	s.closeChannels()
}
