package scale_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

// restBytes is what a busy node may hold beside its budget: the program, its
// tables, and the collector's slack.
const restBytes = 96 * mib

// mixed has requests of every size class, and batches that expand a thousandfold.
func mixed(expandedBytes int) []flood {
	const kib = 1 << 10
	return []flood{
		{connections: 16, batches: 1, batchBytes: 16 * kib},
		{connections: sized(16, 64), batches: 1, batchBytes: 900 * kib},
		{connections: sized(2, 8), batches: 3, batchBytes: 900 * kib},
		{connections: sized(0, 8), batches: 7, batchBytes: 900 * kib},
		{connections: sized(0, 4), batches: 16, batchBytes: 900 * kib},
		{connections: sized(0, 4), batches: 32, batchBytes: 900 * kib},
		{connections: sized(1, 4), batches: 1, batchBytes: expandedBytes, compressed: true},
	}
}

func TestOverloadSlowsClientsWithinTheBudget(t *testing.T) {
	budget := sized(16*mib, 256*mib)
	r := newRig(t, withArgs("--memory", fmt.Sprint(budget)))
	r.overload(budget, budget+restBytes, mixed(budget/16))
}

func TestOverloadUnderGOMEMLIMIT(t *testing.T) {
	needFull(t)
	r := newRig(t, func(n *proc.Node) { n.Prefix = []string{"env", "GOMEMLIMIT=256MiB"} })
	r.overload(64*mib, 256*mib, mixed(60*mib))
}

// A node that passes the limit is killed by the kernel.
func TestOverloadInAContainer(t *testing.T) {
	needFull(t)
	group := newCgroup(t, 256*mib)
	r := newRig(t, func(n *proc.Node) { n.Prefix = []string{"sh", "-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, group} })
	r.overload(64*mib, 256*mib, mixed(60*mib))
}

func TestOverloadByTheLargestMessages(t *testing.T) {
	needFull(t)
	newRig(t).overload(256*mib, 256*mib+restBytes, []flood{{connections: 4, batches: 1, batchBytes: 100*mib - 100}})
}

func needFull(t *testing.T) {
	if !*full {
		t.Skip("it has no small form: give -full")
	}
}

// newCgroup makes a memory cgroup inside the test's own, or skips the test.
func newCgroup(t *testing.T, limitBytes int) (dir string) {
	groups, _ := os.ReadFile("/proc/self/cgroup") // absent but on Linux
	parent, file := "", "memory.max"
	for line := range strings.Lines(string(groups)) {
		if _, path, v1 := strings.Cut(strings.TrimSpace(line), ":memory:"); v1 {
			parent, file = filepath.Join("/sys/fs/cgroup/memory", path), "memory.limit_in_bytes"
			break
		} else if path, v2 := strings.CutPrefix(strings.TrimSpace(line), "0::"); v2 {
			parent = filepath.Join("/sys/fs/cgroup", path)
		}
	}
	if parent == "" {
		t.Skip("this system has no cgroups")
	}
	dir, err := os.MkdirTemp(parent, "millrace-test-")
	if err == nil {
		t.Cleanup(func() { proc.Eventually(t, func() error { return os.Remove(dir) }) })
		err = os.WriteFile(filepath.Join(dir, file), fmt.Append(nil, limitBytes), 0o600)
	}
	if err != nil {
		t.Skipf("cannot make a memory cgroup: %v", err)
	}
	return dir
}

// overload has producers write as fast as their sockets allow, whatever the node
// can take, while consumers fall behind them. Every request must succeed.
func (r *rig) overload(budgetBytes, mostResidentBytes int, floods []flood) {
	const name, partitions = "flood", unreadPartition + 1
	_, err := r.http.CreateTopic(r.ctx, api.NewTopic{Name: name, Partitions: new(int32(partitions)), Settings: map[string]string{"max.message.bytes": fmt.Sprint(100 * mib)}})
	r.must(err)
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(r.node.Kafka))
	r.must(err)
	defer admin.Close()
	stored := func() (records int64) {
		ends, err := admin.ListEndOffsets(r.ctx, name)
		r.must(err)
		r.must(ends.Error())
		ends.Each(func(end kadm.ListedOffset) { records += end.Offset })
		return records
	}
	stored()

	var tally floodTally
	tasks, ctx := errgroup.WithContext(r.ctx)
	sending, stop := context.WithCancel(ctx)
	defer stop()
	for _, f := range floods {
		frame := f.frame(name)
		for range f.connections {
			tasks.Go(func() error { return f.pour(sending, r.node.Kafka, frame, &tally) })
		}
	}
	for range sized(1, 4) {
		tasks.Go(func() error { return r.trail(sending, name, &tally) })
	}

	var peakUsed float64
	began := time.Now()
	for ctx.Err() == nil && (tally.bytes.Load() < sized[int64](50*mib, 2<<30) || tally.fetched.Load() == 0) {
		g := r.gauges()
		if got := g.get(r, "millrace_memory_budget_bytes"); got != float64(budgetBytes) {
			r.Fatalf("the budget is %s, want %s", inMiB(int64(got)), inMiB(int64(budgetBytes)))
		}
		peakUsed = max(peakUsed, g.get(r, "millrace_memory_used_bytes"))
		time.Sleep(50 * time.Millisecond)
	}
	stop()
	r.must(tasks.Wait())

	resident := r.node.PeakResidentBytes()
	waits := r.gauges().get(r, `millrace_memory_waits_total{pool="requests"}`)
	r.Logf("%s in %v; %.0f requests waited, %s of a budget of %s was claimed, and %s was resident",
		inMiB(tally.bytes.Load()), since(began), waits, inMiB(int64(peakUsed)), inMiB(int64(budgetBytes)), inMiB(resident))
	if got := stored(); got != tally.records.Load() {
		r.Errorf("%d records are stored, and %d were acknowledged", got, tally.records.Load())
	}
	if waits == 0 && len(floods) > 1 {
		r.Error("no request had to wait, so the node was not overloaded")
	}
	if resident > int64(mostResidentBytes) {
		r.Errorf("the limit was %s", inMiB(int64(mostResidentBytes)))
	}
	proc.Eventually(r, func() error {
		g := r.gauges()
		if held := g.get(r, "millrace_memory_used_bytes") - g.get(r, `millrace_memory_used_bytes{pool="tail"}`); held != 0 {
			return fmt.Errorf("%.0f bytes are still claimed", held)
		}
		return nil
	})
}

// trail reads a topic from its start, until ctx ends.
func (r *rig) trail(ctx context.Context, topic string, tally *floodTally) error {
	from := map[int32]kgo.Offset{}
	for partition := range int32(unreadPartition) {
		from[partition] = kgo.NewOffset().AtStart()
	}
	// The client may send its first fetch with only some partitions, all of them empty.
	client, err := kgo.NewClient(kgo.SeedBrokers(r.node.Kafka), kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: from}),
		kgo.BrokerMaxReadBytes(200*mib), kgo.FetchMaxWait(100*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err := fetches.Err(); err != nil {
			return err
		}
		tally.fetched.Add(int64(fetches.NumRecords()))
	}
}
