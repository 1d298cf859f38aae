package rendezvous

import (
	"context"
	"errors"
	"net"
	"slices"
	"syscall"
	"testing"
	"time"
)

const allBackends = "static c10d etcd"

func TestNodesOfDifferentSizesAndRolesGetTheirRanks(t *testing.T) {
	onBackends(t, allBackends, func(t *testing.T, c *cluster) {
		c.options.Nodes = "3"
		nodes := []*testNode{c.open(), c.open(func(o *Options) { o.Role = "reader" }), c.open()}
		workers := []int{2, 5, 3}
		rounds := inParallel(nodes, func(i int, n *testNode) (Round, error) {
			return n.Meet(n.context(), Offer{Workers: workers[i], Backoffs: i})
		})
		expectRounds(t, rounds, 0, 0)
		firstRanks := []int{0, 2, 7}
		if rounds[1].Node == 2 && c.options.Backend != "static" {
			firstRanks = []int{0, 5, 2}
		}
		for i, r := range rounds {
			if r.FirstRank != firstRanks[i] || r.WorldSize != 10 || r.RoleFirstRank != []int{0, 0, 2}[i] || r.RoleSize != 5 || r.RunID != "job" || r.Backoffs != 2 {
				t.Errorf("node %d got %+v", i, r)
			}
		}
		// Another test's fork can hold a copy of the closed socket until its exec.
		for ctx := nodes[0].context(); ; {
			listener, err := net.Listen("tcp", joinHostPort(rounds[0].MasterAddr, rounds[0].MasterPort))
			if err == nil {
				listener.Close()
				break
			}
			if !sleep(ctx, time.Millisecond) {
				t.Fatalf("rank 0 cannot have its port: %v", err)
			}
		}
	})
}

func TestAFailureRestartsAllUntilTheBudgetIsSpent(t *testing.T) {
	onBackends(t, allBackends, func(t *testing.T, c *cluster) {
		c.options.MaxRestarts = 1
		nodes := c.start("3", 3)
		nodes[1].Raise(Suspect)
		nodes[0].expect(Suspect)
		nodes[2].expect(Suspect)
		nodes[2].Raise(Failure)
		if event := nodes[1].expect(Failure); event.From.Rank != 2 {
			t.Errorf("got %+v", event)
		}
		expectRulings(t, settleAll(nodes, Interrupted, Failed, Failed), "failed, again, restarted: a+b+c")

		expectRounds(t, meetAll(nodes...), 1, 1)
		// The node that succeeds waits at the barrier, and gets the same ruling.
		expectRulings(t, settleAll(nodes, Succeeded, Failed, Interrupted), "failed: a+b+c")
	})
}

func TestAHopelessFailureIsNotRetried(t *testing.T) {
	onBackends(t, "c10d", func(t *testing.T, c *cluster) {
		c.options.MaxRestarts = 5
		nodes := c.start("2", 2)
		nodes[1].name = "hopeless"
		expectRulings(t, settleAll(nodes, Interrupted, Failed), "failed: a+hopeless")
	})
}

func TestAStopEndsAFixedJobEvenAfterAFailure(t *testing.T) {
	onBackends(t, allBackends, func(t *testing.T, c *cluster) {
		c.options.MaxRestarts = 5
		nodes := c.start("2", 2)
		nodes[1].Raise(Hang)
		nodes[0].expect(Hang)
		nodes[1].Stop(syscall.SIGINT)
		nodes[0].expect(Stop)
		rulings := settleAll(nodes, Interrupted, Stopped)
		expectRulings(t, rulings, "stopped: a+b")
		if r := rulings[0]; r.Stop.Signal != syscall.SIGINT || r.Stop.From.Rank != 1 || r.Began.Kind != Hang {
			t.Errorf("got %+v", r)
		}
	})
}

func TestALostNodeEndsAFixedJob(t *testing.T) {
	onBackends(t, allBackends, func(t *testing.T, c *cluster) {
		nodes := c.start("3", 3)
		nodes[2].crash()
		nodes[0].expect(Lost)
		nodes[1].expect(Lost)
		rulings := settleAll(nodes[:2], Interrupted)
		expectRulings(t, rulings, "failed: a+b lost 2")
		if lost := rulings[1].Lost; len(lost) != 1 || lost[0].FirstRank != 2 || lost[0].Workers != 1 || lost[0].Host == "" || lost[0].Reason == "" {
			t.Errorf("lost %+v", lost)
		}
	})
}

func TestAKilledLauncherIsLostAndNotStopped(t *testing.T) {
	onBackends(t, allBackends, func(t *testing.T, c *cluster) {
		nodes := c.start("2", 2)
		nodes[0].Stop(syscall.SIGKILL)
		expectRulings(t, settleAll(nodes[:1], Stopped), "stopped: a")
		nodes[1].expect(Lost)
		expectRulings(t, settleAll(nodes[1:], Interrupted), "failed: b lost 0")
	})
}

func TestEachNodeNamesALostHost(t *testing.T) {
	onBackends(t, "static c10d", func(t *testing.T, c *cluster) {
		c.options.MaxRestarts = 5
		nodes := c.start("2", 2)
		nodes[0].kill()
		nodes[1].expect(Lost)
		rulings := settleAll(nodes[1:], Interrupted)
		if expectRulings(t, rulings, "failed: b lost 0"); !rulings[0].Unshared {
			t.Error("the ruling passes for that of all nodes")
		}
	})
}

func TestAnElasticJobShrinksAndGrowsForFree(t *testing.T) {
	onBackends(t, "c10d etcd", func(t *testing.T, c *cluster) {
		nodes := c.start("2:4", 4)
		nodes[3].crash()
		nodes = nodes[:3]
		nodes[0].expect(Lost)
		expectRulings(t, settleAll(nodes, Interrupted), "failed, again: a+b+c lost 3")
		expectRounds(t, meetAll(nodes...), 1, 0)

		nodes[2].Stop(syscall.SIGTERM)
		nodes[0].expect(Leave)
		rulings := settleAll(nodes, Interrupted, Interrupted, Stopped)
		expectRulings(t, rulings[:2], "interrupted, again: a+b+c")
		expectRulings(t, rulings[2:], "stopped: a+b+c")
		if r := rulings[0]; r.Began.From.Rank != 2 || len(r.Lost) > 0 {
			t.Errorf("got %+v", r)
		}
		nodes = nodes[:2]
		expectRounds(t, meetAll(nodes...), 2, 0)

		first, second := c.open().offer(), c.open().offer()
		nodes[1].expect(Grow)
		expectRulings(t, settleAll(nodes, Interrupted), "interrupted, again: a+b")
		rounds := meetAll(nodes...)
		for _, newcomer := range []func() (Round, error){first, second} {
			round, err := newcomer()
			if rounds = append(rounds, round); err != nil || round.Node < 2 {
				t.Fatalf("a newcomer got %+v, %v", round, err)
			}
		}
		expectRounds(t, rounds, 3, 0)
	})
}

func TestAnElasticJobEndsWhenAStopLeavesTooFew(t *testing.T) {
	onBackends(t, "c10d etcd", func(t *testing.T, c *cluster) {
		c.options.MaxRestarts = 5
		c.options.Conf += ",last_call_timeout=0"
		nodes := c.start("2:3", 2)
		nodes[1].Stop(syscall.SIGTERM)
		nodes[0].expect(Leave)
		expectRulings(t, settleAll(nodes, Interrupted, Stopped), "stopped: a+b")
	})
}

func TestAnEtcdJobOutlivesEachOfItsLeaders(t *testing.T) {
	onBackends(t, "etcd", func(t *testing.T, c *cluster) {
		c.options.MaxRestarts = 1
		nodes := c.start("1:3", 3)
		expectRulings(t, settleAll(nodes, Failed), "failed, again, restarted: a+b+c")
		meetAll(nodes...)
		for attempt := 2; len(nodes) > 1; attempt++ {
			nodes[0].crash()
			nodes = nodes[1:]
			for _, n := range nodes {
				n.expect(Lost)
			}
			if r := settleAll(nodes, Interrupted)[0]; !r.Again || len(r.Lost) != 1 || r.Lost[0].Rank != 0 {
				t.Fatalf("got %+v", r)
			}
			rounds := meetAll(nodes...)
			if expectRounds(t, rounds, attempt, 1); rounds[0].Node != 0 {
				slices.Reverse(nodes)
			}
		}
	})
}

func TestASpareTakesALostNodesPlaceOrLearnsOfTheEnd(t *testing.T) {
	onBackends(t, "c10d etcd", func(t *testing.T, c *cluster) {
		c.options.MaxRestarts = 1 // in case the loss reaches the leader before the spare's record does
		nodes := c.start("2", 2)
		spare := c.open()
		promoted := spare.offer()
		spare.expectNotice("spare")
		nodes[1].crash()
		nodes[0].expect(Lost)
		settleAll(nodes[:1], Interrupted)
		meetAll(nodes[0])
		if round, err := promoted(); err != nil || round.Node != 1 || round.Attempt != 1 {
			t.Fatalf("the spare got %+v, %v", round, err)
		}

		unneeded := c.open()
		unneeded.expectNotice("spare")
		expectRulings(t, settleAll([]*testNode{nodes[0], spare}, Succeeded), "succeeded: a+c")
		if status := unneeded.expectEnd(JobSucceeded, "spare"); status != 0 {
			t.Errorf("status %d", status)
		}
	})
}

func TestASpareEndsWithTheStoresHost(t *testing.T) {
	onBackends(t, "c10d", func(_ *testing.T, c *cluster) {
		host, spare := c.start("2", 2)[0], c.open()
		spare.expectNotice("spare")
		host.kill()
		spare.expectEnd(NodeLost, "was lost")
	})
}

func TestALostNodeIsWaitedForAtTheCostOfARestart(t *testing.T) {
	onBackends(t, "c10d etcd", func(t *testing.T, c *cluster) {
		c.options.MaxRestarts = 1
		nodes := c.start("2", 2)
		nodes[1].crash()
		expectRulings(t, settleAll(nodes[:1], Interrupted), "failed, again, restarted: a lost 1")
		expectRounds(t, meetAll(nodes[0], c.open()), 1, 1)
	})
}

func TestARefusalReachesNodesThatComeLater(t *testing.T) {
	onBackends(t, allBackends, func(t *testing.T, c *cluster) {
		c.options.Nodes = "2"
		refused := c.open()
		refused.Refuse("GPU 3 has\x1b[2J 1 GiB free")
		go refused.Close(refused.context())
		peer := c.open()
		peer.expect(Over)
		if status := peer.expectEnd(PeerRefused, "GPU 3 has 1 GiB free"); status != 75 {
			t.Errorf("status %d", status)
		}
	})
}

func TestARefusalWaitsForTheHost(t *testing.T) {
	onBackends(t, "static", func(_ *testing.T, c *cluster) {
		c.options.Nodes = "2"
		refused := c.open(func(o *Options) { o.NodeRank = "1" })
		refused.Refuse("no room")
		go refused.Close(refused.context())
		c.open(func(o *Options) { o.NodeRank = "0" }).expectEnd(PeerRefused, "node 1")
	})
}

func TestALatecomerCannotEndARunningJob(t *testing.T) {
	onBackends(t, "c10d etcd", func(t *testing.T, c *cluster) {
		nodes := c.start("2", 2)
		c.open(func(o *Options) { o.Nodes = "2:3" }).expectEnd(Disagreed, "this node has 2:3, and the running job has 2")
		refused, stopped := c.open(), c.open()
		refused.Refuse("no room")
		refused.Close(refused.context())
		stopped.expectNotice("spare")
		stopped.Stop(syscall.SIGTERM)
		stopped.Close(stopped.context())
		expectRulings(t, settleAll(nodes, Succeeded), "succeeded: a+b")
	})
}

func TestAStopWhileMeetingReachesTheRest(t *testing.T) {
	onBackends(t, allBackends, func(t *testing.T, c *cluster) {
		c.options.Nodes = "3"
		first, second := c.open(), c.open()
		second.awaitView(func() bool { return second.following })
		first.Stop(syscall.SIGHUP)
		first.Close(first.context())
		if status := second.expectEnd(PeerStopped, "SIGHUP"); status != 129 {
			t.Errorf("status %d", status)
		}
	})
}

func TestDisagreementsEndTheMeetingOnAllNodes(t *testing.T) {
	for text, adjust := range map[string]func(*Options){
		"disagree on --nnodes":             func(o *Options) { o.Nodes = "3" },
		"disagree on --max-restarts":       func(o *Options) { o.MaxRestarts = 2 },
		"disagree on --rdzv-backend":       func(o *Options) { o.Backend = "c10d" },
		"two launchers have --node-rank 0": func(o *Options) { o.NodeRank = "0" },
	} {
		t.Run(text, func(t *testing.T) {
			c := newCluster(t, "static")
			c.options.Nodes = "2"
			first := c.open()
			first.awaitView(func() bool { return first.following })
			c.open(adjust).expectEnd(Disagreed, text)
			first.expectEnd(Disagreed, text)
		})
	}
}

func TestWaitingNamesWhoIsMissing(t *testing.T) {
	onBackends(t, "static", func(_ *testing.T, c *cluster) {
		c.options.Nodes = "4"
		early := c.open(func(o *Options) { o.NodeRank = "2" })
		early.offer()
		early.expectNotice("waiting for node 0 at " + c.options.Endpoint + ": connection refused")
		c.open(func(o *Options) { o.NodeRank = "0" })
		early.expectNotice("waiting for nodes 1, 3 (2 of 4 are here)")
	})
}

func TestWaitingEnds(t *testing.T) {
	onBackends(t, "static", func(t *testing.T, c *cluster) {
		c.options.Nodes, c.options.Conf = "2", "timeout=0.2,read_timeout=60"
		c.open().expectEnd(TimedOut, "waiting for node 1")

		c = newCluster(t, "static")
		c.options.Nodes, c.options.Conf = "2", "timeout=0.2"
		c.open(func(o *Options) { o.NodeRank = "1" }).expectEnd(Unreachable, c.options.Endpoint)
	})
}

func TestAPortThatAnotherProgramHoldsIsNamed(t *testing.T) {
	onBackends(t, "c10d", func(t *testing.T, c *cluster) {
		listener, err := net.Listen("tcp", c.options.Endpoint)
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				conn.Close()
			}
		}()
		c.options.Nodes = "2"
		if status := c.open().expectEnd(PortInUse, "in use"); status != 75 {
			t.Errorf("status %d", status)
		}
	})
}

func TestProgressAndSurveysAreOfTheWholeJob(t *testing.T) {
	onBackends(t, allBackends, func(t *testing.T, c *cluster) {
		nodes := c.start("3", 3)
		expectProgress := func(want Progress) {
			t.Helper()
			for _, n := range nodes[:2] {
				if got := n.expect(Progressed).Progress; got != want {
					t.Fatalf("got %+v, want %+v", got, want)
				}
			}
		}
		nodes[0].Report(Progress{Still: time.Hour, Printed: true})
		expectProgress(Progress{Printed: true})
		nodes[1].Report(Progress{Still: time.Minute, Fatal: true})
		expectProgress(Progress{Printed: true, Fatal: true})
		go nodes[2].Settle(t.Context(), Succeeded, []byte("done")) //nolint:errcheck // it waits to the end of the test
		expectProgress(Progress{Still: time.Minute, Printed: true, Fatal: true})

		for _, reply := range []string{"x", "y"} {
			nodes[0].Ask()
			nodes[1].Ask()
			for _, n := range nodes[:2] {
				n.expect(Question)
				n.Reply([]byte(reply))
			}
			for _, n := range nodes[:2] {
				if got := n.expect(Answer).Verdict; string(got) != reply+"+"+reply+"+done" {
					t.Errorf("the answer is %q", got)
				}
			}
		}
	})
}

func TestANodeThatFinishedMayLeaveTheBarrier(t *testing.T) {
	onBackends(t, allBackends, func(t *testing.T, c *cluster) {
		c.options.Conf += ",exit_barrier_timeout=0.05"
		nodes := c.start("2", 2)
		early, late := nodes[1], nodes[0]
		if c.options.Backend == "etcd" {
			early, late = late, early // even the leader
		}
		expectRulings(t, settleAll([]*testNode{early}, Succeeded), "succeeded: "+early.name)
		early.Close(early.context())
		if r := settleAll([]*testNode{late}, Succeeded)[0]; r.Result != Succeeded || len(r.Lost) > 0 {
			t.Errorf("got %+v", r)
		}
	})
}

func TestTheBarrierEndsWithItsContext(t *testing.T) {
	onBackends(t, "static", func(t *testing.T, c *cluster) {
		nodes := c.start("2", 2)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := nodes[0].Settle(ctx, Succeeded, nil); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		nodes[0].Stop(syscall.SIGTERM)
		nodes[0].Close(nodes[0].context())
		nodes[1].expect(Stop)
		if r := settleAll(nodes[1:], Interrupted)[0]; r.Result != Stopped || r.Stop.Signal != syscall.SIGTERM {
			t.Errorf("got %+v", r)
		}
	})
}

func TestTheNextJobWithTheSameIDStartsAfresh(t *testing.T) {
	onBackends(t, "c10d etcd", func(t *testing.T, c *cluster) {
		nodes := c.start("2", 2)
		settleAll(nodes, Failed)
		c.opened = 0
		expectRounds(t, meetAll(c.open(), c.open()), 0, 0)
	})
}

func TestAnEtcdJobOwesNothingToOneThatWasKilled(t *testing.T) {
	onBackends(t, "etcd", func(t *testing.T, c *cluster) {
		c.options.MaxRestarts, c.options.Conf = 1, "keep_alive_interval=1"
		killed := c.start("2", 2)
		settleAll(killed, Failed)
		meetAll(killed...)
		for _, n := range killed {
			n.kill()
		}
		expectRounds(t, meetAll(c.open(), c.open()), 0, 0)
	})
}
