//go:build root && linux

package faults

import (
	"fmt"
	"syscall"
	"time"
)

// A fault does its harm and undoes it. It is given two different nodes.
type fault struct {
	name   string
	inject func(r *run, a, b int)
}

var allFaults = []fault{
	{"kill -9 one, then another as soon as the first is back", func(r *run, a, b int) {
		for _, id := range []int{a, b} {
			r.kill(id)
			r.awaitMajority()
			r.start(id)
			r.awaitReady(id)
		}
	}},
	{"kill -9 all at once", func(r *run, _, _ int) {
		r.kill(1, 2, 3)
		for _, i := range r.random.Perm(nodes) {
			r.hold(0, 500*time.Millisecond)
			r.start(i + 1)
		}
	}},
	{"kill -9 one, then another during the take-over", func(r *run, a, b int) {
		r.kill(a)
		r.hold(0, 3*time.Second)
		r.kill(b)
		r.start(a)
		r.hold(0, time.Second)
		r.start(b)
	}},
	{"SIGTERM", func(r *run, a, _ int) {
		r.terminate(a)
		r.awaitMajority()
		r.start(a)
	}},
	{"SIGSTOP until the others take over", func(r *run, a, _ int) {
		r.signal(a, syscall.SIGSTOP)
		r.awaitMajority()
		r.hold(0, time.Second)
		r.signal(a, syscall.SIGCONT)
	}},
	{"SIGSTOP for a moment", func(r *run, a, _ int) {
		r.signal(a, syscall.SIGSTOP)
		r.hold(200*time.Millisecond, 2*time.Second)
		r.signal(a, syscall.SIGCONT)
	}},
	{"cut one off", func(r *run, a, _ int) {
		r.cutOff(a, "ip saddr "+peersOf(a), "ip daddr "+peersOf(a))
	}},
	{"cut one off in one direction", func(r *run, a, _ int) {
		if r.random.IntN(2) == 0 {
			r.cutOff(a, "ip saddr "+peersOf(a), "")
		} else {
			r.cutOff(a, "", "ip daddr "+peersOf(a))
		}
	}},
	{"cut one link, or only the calls one way over it", func(r *run, a, b int) {
		match := "ip saddr " + nodeIP(b)
		if r.random.IntN(2) == 0 {
			// Listeners are below the ephemeral ports, so a can still call b.
			match += " tcp dport < 32768"
		}
		r.note("node %d drops: %s", a, match)
		filter(r.t, a, match, "")
		r.hold(2*time.Second, 5*time.Second)
		filter(r.t, a, "", "")
	}},
}

// injectFaults deals the faults in shuffled rounds. The first round is always
// played out, so that even a short run meets them all.
func (r *run) injectFaults(duration time.Duration) {
	end := r.now() + duration
	for round := 0; ; round++ {
		for _, i := range r.random.Perm(len(allFaults)) {
			if r.t.Failed() || round > 0 && r.now() > end {
				return
			}
			order := r.random.Perm(nodes)
			r.note("FAULT %s (nodes %d, %d)", allFaults[i].name, order[0]+1, order[1]+1)
			allFaults[i].inject(r, order[0]+1, order[1]+1)
			r.awaitRecovery()
			r.hold(0, time.Second)
		}
	}
}

func (r *run) hold(least, most time.Duration) {
	time.Sleep(least + time.Duration(r.random.Int64N(int64(most-least))))
}

func (r *run) cutOff(id int, arriving, leaving string) {
	r.note("node %d drops arriving [%s] and leaving [%s]", id, arriving, leaving)
	filter(r.t, id, arriving, leaving)
	cut := Cut{Node: id, From: r.now()}
	r.awaitMajority()
	// Long enough for a probe of the lone node to begin and end within the cut.
	time.Sleep(cut.From + 3*probeTimeout - r.now())
	r.hold(0, time.Second)
	cut.To = r.now()
	r.with(func(h *History) { h.Cuts = append(h.Cuts, cut) })
	filter(r.t, id, "", "")
}

// awaitMajority demands that two nodes serve every partition.
func (r *run) awaitMajority() {
	since := r.now()
	r.awaitPartitions("writes without that node", func(p int) bool { return r.probed[p] < since })
}

// awaitRecovery demands that everything works again.
func (r *run) awaitRecovery() {
	since := r.now()
	r.awaitAllReady()
	r.awaitPartitions("producers, end offsets and committed offsets", func(p int) bool {
		return r.produced[p] < since || !answered(r.history.Ends, p, since) || !answered(r.history.Committed, p, since)
	})
	r.awaitCommits(since)
}

func (r *run) awaitPartitions(what string, lags func(partition int) bool) {
	since := r.now()
	r.await(what, func() error {
		if behind := r.behind(lags); len(behind) > 0 {
			return fmt.Errorf("partitions %v are behind", behind)
		}
		return nil
	})
	r.note("  %s: after %.2fs", what, (r.now() - since).Seconds())
}

// await stops the run unless a condition comes to hold, with no node crashing.
func (r *run) await(what string, check func() error) {
	for deadline := r.now() + patience; ; time.Sleep(20 * time.Millisecond) {
		r.checkRunning()
		err := check()
		if err == nil {
			return
		}
		if r.now() > deadline {
			r.dumpStacks()
			r.t.Fatalf("no progress: waited %s for %s: %v", patience, what, err)
		}
	}
}
