package keeper

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"muster/launcher/internal/config"
	"muster/launcher/internal/output"
	"muster/launcher/internal/proc"
	"muster/launcher/internal/report"
	"muster/launcher/internal/supervise"
)

// worker is a process that has been started for a rank, and whose output is not relayed yet.
type worker struct {
	pid      int
	channels [2]*output.Channel
}

func (w worker) closeChannels() {
	for _, channel := range w.channels {
		if channel != nil {
			channel.Close()
		}
	}
}

// spawnRanks stops at the first rank that cannot start.
func (n node) spawnRanks(ctx context.Context) outcome {
	if n.launches == 0 {
		n.announce()
	}
	if n.cluster.MaxNodes > 1 { // it now has its node rank and the job's id
		n.announceRun()
	}
	touch(n.attempt.command.Path)
	storeErr := n.beginTorchStore(ctx)
	n.family.beginAttempt()
	n.monitor.Watch()
	n.groupWatch.start(n)
	n.console.Hurry(false)
	keptLog := n.beginKeptLog()
	n.keptLog = keptLog
	n.hook.ForgetPages()
	servePrompts := n.prompts.Begin()
	a, spawned := n.attempt, supervise.Spawned{At: time.Now()}
	a.start, a.warm = spawned.At, true
	steps := newStepWatch(n.steps, a.start, a.round.Nodes)
	steps.tracker.MaskWith(report.Masker(&n.run))
	n.attempt = a
	n.family.locked(func() {
		n.family.ownRanks = nil
		if n.findsRanks() {
			n.family.ownRanks = n.findOwnRanks
		}
	})
	n.children.onThread(func() {
		n.children.leaks = n.leaks
		defer n.children.dismissStandbys()
		for local := range n.plan.Ranks {
			if spawned.Err = cmp.Or(ctx.Err(), storeErr); spawned.Err != nil {
				return
			}
			w, released := n.children.releaseStandby(local, a.ready)
			if !released {
				if w, spawned.Err = n.spawn(n.spec(local), local); spawned.Err != nil {
					spawned.Err = n.explainSpawn(spawned.Err, local)
					return
				}
			}
			spawned.PIDs, a.streams = append(spawned.PIDs, w.pid), append(a.streams, n.adopt(w, local))
			a.warm = a.warm && released && a.ready[local]
		}
	})
	started := n
	started.attempt = a
	servePrompts(started.identifyGuest)
	return outcome{event: spawned, keep: func(n *node) {
		if n.checkout == nil {
			n.checkout = n.probeCheckout()
		}
		n.attempt, n.launches, n.steps, n.keptLog = a, n.launches+1, steps, keptLog
		n.run.Node, n.run.Nodes, n.run.Restarts, n.run.Variables = a.round.Node, a.round.Nodes, a.round.Restarts, n.launchVariables()
	}}
}

func (n node) explainSpawn(err error, local int) error {
	if unusable := n.attempt.command.Explain(err); unusable != nil {
		return unusable
	}
	return fmt.Errorf("cannot start rank %d: %w", n.attempt.round.FirstRank+local, err)
}

// touch waits for a program's file system here, where that harms nothing: all of Go halts with a fork that stalls.
func touch(path string) {
	if file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0); err == nil {
		_, _ = file.Read(make([]byte, 1))
		_ = file.Close()
	}
}

func (n node) spec(local int) proc.Spec {
	command := n.attempt.command
	return proc.Spec{Path: command.Path, Args: command.Args(local), Env: n.environment(local), CPUs: n.plan.Ranks[local].CPUs}
}

// spawn is for the children's thread.
func (n node) spawn(spec proc.Spec, local int) (w worker, err error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return w, err
	}
	defer null.Close()
	spec.Files = []uintptr{null.Fd()}
	if n.readsStdin(local) {
		spec.Files[0] = 0
	}
	for kind := range w.channels {
		if w.channels[kind], err = n.console.NewChannel(output.Kind(kind), n.route(local, output.Kind(kind))); err != nil {
			w.closeChannels()
			return w, err
		}
		spec.Files = append(spec.Files, w.channels[kind].ChildEnd())
	}
	if w.pid, err = proc.Spawn(spec); err != nil {
		w.closeChannels()
		return w, err
	}
	if n.leaks != nil {
		n.leaks.Spawned(w.pid)
	}
	return w, nil
}

func (n node) readsStdin(local int) bool {
	return n.config.Stdin == config.AllRanks || n.config.Stdin == n.attempt.round.FirstRank+local
}

// mayConverse reports whether another program may wait for each line of a rank before it sends the next input.
func (n node) mayConverse(local int) bool {
	if !n.readsStdin(local) {
		return false
	}
	_, err := unix.FcntlInt(0, unix.F_GETPIPE_SZ, 0)
	_, notSocket := unix.Getsockname(0)
	return err == nil || notSocket == nil
}

// adopt makes a worker a rank. It is for the children's thread.
func (n node) adopt(w worker, local int) (streams [2]*output.Stream) {
	for kind, channel := range w.channels {
		route := n.route(local, output.Kind(kind))
		// Most errors come on standard error and are dated by their arrival, so that is always read at once.
		route.MayPace, route.After = output.Kind(kind) == output.Stdout && !n.mayConverse(local), streams[output.Stdout]
		streams[kind] = n.console.Relay(channel, route)
	}
	n.family.addRank(w.pid, local)
	if host := n.torchStore.host; host != nil && n.attempt.round.FirstRank+local == 0 {
		host.FirstRankStarted(w.pid)
	}
	n.children.streams[w.pid] = streams
	return streams
}

func (a attempt) allStreams() iter.Seq[*output.Stream] {
	return func(yield func(*output.Stream) bool) {
		for _, streams := range a.streams {
			if !yield(streams[output.Stdout]) || !yield(streams[output.Stderr]) {
				return
			}
		}
	}
}
