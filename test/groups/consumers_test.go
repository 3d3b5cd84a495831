package groups_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/test/internal/proc"
)

// consumer is a member of the group that reads orders.
type consumer struct {
	*kgo.Client
	t *testing.T

	mu      sync.Mutex
	owned   map[int32]bool
	revoked int // partitions taken from it, lost ones included
}

func (r *rig) consumer(options ...kgo.Opt) *consumer {
	c := &consumer{t: r.t, owned: map[int32]bool{}}
	track := func(owned bool) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			c.mu.Lock()
			defer c.mu.Unlock()
			for _, p := range partitions[orders] {
				if c.owned[p] = owned; !owned {
					delete(c.owned, p)
					c.revoked++
				}
				if r.owners == nil {
					continue
				}
				if !owned {
					r.owners.CompareAndDelete(p, c)
				} else if other, _ := r.owners.LoadOrStore(p, c); other != c {
					r.t.Errorf("partition %d has two owners", p)
				}
			}
		}
	}
	c.Client = r.client(append([]kgo.Opt{
		kgo.ConsumerGroup(billing), kgo.ConsumeTopics(orders), kgo.DisableAutoCommit(),
		kgo.HeartbeatInterval(50 * time.Millisecond), kgo.FetchMaxWait(100 * time.Millisecond),
		kgo.OnPartitionsAssigned(track(true)), kgo.OnPartitionsRevoked(track(false)), kgo.OnPartitionsLost(track(false)),
	}, options...)...)
	return c
}

func (c *consumer) holdings() (owned []int32, revoked int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.owned)), c.revoked
}

func (c *consumer) awaitOwning(n int) []int32 {
	c.t.Helper()
	var owned []int32
	proc.Eventually(c.t, func() error {
		if owned, _ = c.holdings(); len(owned) != n {
			return fmt.Errorf("the consumer owns partitions %v, and should own %d", owned, n)
		}
		return nil
	})
	return owned
}

// read is take, and commits.
func (c *consumer) read(n int) []int {
	c.t.Helper()
	numbers := c.take(n)
	wantError(c.t, c.CommitUncommittedOffsets(patient(c.t)), nil)
	return numbers
}

// take returns the numbers of at least n records.
func (c *consumer) take(n int) []int {
	c.t.Helper()
	ctx := patient(c.t)
	var numbers []int
	for len(numbers) < n {
		fetches := c.PollFetches(ctx)
		wantError(c.t, fetches.Err(), nil)
		for _, record := range fetches.Records() {
			number, err := strconv.Atoi(string(record.Value))
			wantError(c.t, err, nil)
			numbers = append(numbers, number)
		}
	}
	return numbers
}

func wantRange(t *testing.T, numbers []int, from, to int) {
	t.Helper()
	var expected []int
	for n := from; n < to; n++ {
		expected = append(expected, n)
	}
	wantEqual(t, "records", slices.Sorted(slices.Values(numbers)), expected)
}

func TestMembersShareATopicAndTakeOverFromOneThatLeaves(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		balancer kgo.GroupBalancer
		revoked  int
	}{
		"eager":       {kgo.RangeBalancer(), partitions},
		"cooperative": {kgo.CooperativeStickyBalancer(), partitions / 2},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			first := r.consumer(kgo.Balancers(test.balancer))
			first.awaitOwning(partitions)
			second := r.consumer(kgo.Balancers(test.balancer))
			second.awaitOwning(partitions / 2)
			first.awaitOwning(partitions / 2)
			_, revoked := first.holdings()
			wantEqual(t, "partitions revoked for the newcomer", revoked, test.revoked)

			r.produce(0, 40)
			wantRange(t, append(first.read(20), second.read(20)...), 0, 40)
			first.Close()
			second.awaitOwning(partitions)
			r.produce(40, 80)
			wantRange(t, second.read(40), 40, 80)
		})
	}
}

func TestMemberSubscribesByPattern(t *testing.T) {
	t.Parallel()
	r := start(t)
	other := &kgo.Record{Topic: "refunds", Value: []byte("-1")}
	wantError(t, r.client(kgo.AllowAutoTopicCreation()).ProduceSync(patient(t), other).FirstErr(), nil)
	r.produce(0, 40)
	wantRange(t, r.consumer(kgo.ConsumeRegex(), kgo.ConsumeTopics("^ord.*")).read(40), 0, 40)
	wantEqual(t, "topics", r.subscription().Topics, []string{orders})
}

func TestMemberThatDiesIsReplacedAfterItsSession(t *testing.T) {
	t.Parallel()
	r := start(t)
	// A static member closes without leaving, as if it had crashed.
	doomed, survivor := r.consumer(kgo.InstanceID("doomed"), kgo.SessionTimeout(2*time.Second)), r.consumer()
	survivor.awaitOwning(partitions / 2)
	doomed.awaitOwning(partitions / 2)
	r.produce(0, 40)
	wantRange(t, append(doomed.read(20), survivor.read(20)...), 0, 40)

	doomed.Close()
	survivor.awaitOwning(partitions)
	r.produce(40, 80)
	wantRange(t, survivor.read(40), 40, 80)
}

func TestStaticMemberRestartsWithoutARebalanceAndFencesItsDouble(t *testing.T) {
	t.Parallel()
	r := start(t)
	static := func(id string) *consumer { return r.consumer(kgo.InstanceID(id), kgo.Balancers(kgo.RangeBalancer())) }
	steady := static("steady")
	steady.awaitOwning(partitions)
	restless := static("restless")
	owned := restless.awaitOwning(partitions / 2)
	steady.awaitOwning(partitions / 2)
	generation := r.subscription().Generation

	restless.Close()
	restless = static("restless")
	wantEqual(t, "partitions after a restart", restless.awaitOwning(partitions/2), owned)
	wantEqual(t, "generation", r.subscription().Generation, generation)

	static("restless")
	wantError(t, restless.PollFetches(patient(t)).Err(), kerr.FencedInstanceID)
}

func TestGroupKeepsItsOffsetsAndGenerationAcrossARestart(t *testing.T) {
	t.Parallel()
	r := start(t)
	member := r.consumer()
	r.produce(0, 40)
	wantRange(t, member.read(40), 0, 40)
	before := r.subscription()

	r.restart()
	wantEqual(t, "offsets", r.committed(), []int64{10, 10, 10, 10})
	r.produce(40, 80)
	wantRange(t, member.read(40), 40, 80)
	after := r.subscription()
	wantEqual(t, "generation", after.Generation, before.Generation)
	wantEqual(t, "members", after.Members, before.Members)

	member.Close()
	r.restart()
	r.produce(80, 120)
	wantRange(t, r.consumer().read(40), 80, 120)
}
