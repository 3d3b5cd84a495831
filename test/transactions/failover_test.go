package transactions_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/test/internal/proc"
)

// coordinator returns the node that coordinates the rig's id.
func (r *rig) coordinator(nodes []*proc.Node) *proc.Node {
	found := r.admin.FindTxnCoordinators(r.ctx(), r.name)[r.name]
	r.want(found.Err, nil)
	return nodes[slices.Index(proc.Seeds(nodes...), fmt.Sprintf("%s:%d", found.Host, found.Port))]
}

// copier copies one topic to another exactly once, starting afresh after any
// failure, as an application would. It aborts every third transaction.
type copier struct {
	*rig
	from    string
	commits chan struct{}
}

func (c copier) run(ctx context.Context) {
	for ctx.Err() == nil {
		session, err := kgo.NewGroupTransactSession(c.options(
			kgo.WithContext(ctx), kgo.TransactionalID(c.name), kgo.ConsumerGroup(c.name), kgo.InstanceID(c.name), kgo.ConsumeTopics(c.from),
			kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.HeartbeatInterval(100*time.Millisecond))...)
		if err != nil {
			c.t.Error(err)
			return
		}
		for n := 1; err == nil; n++ {
			err = c.step(ctx, session, n%3 != 0)
		}
		if session.Close(); ctx.Err() == nil {
			c.t.Logf("%s starts afresh: %v", c.name, err)
		}
	}
}

func (c copier) step(ctx context.Context, session *kgo.GroupTransactSession, commit bool) error {
	fetches := session.PollRecords(ctx, 5)
	if err := fetches.Err(); err != nil {
		return err
	}
	if err := session.Begin(); err != nil {
		return err
	}
	var copies []*kgo.Record
	for _, record := range fetches.Records() {
		for p := range int32(partitions) {
			copies = append(copies, &kgo.Record{Partition: p, Value: record.Value})
		}
	}
	if err := session.ProduceSync(ctx, copies...).FirstErr(); err != nil {
		return err
	}
	committed, err := session.End(ctx, kgo.TransactionEndTry(commit))
	if committed {
		select {
		case c.commits <- struct{}{}:
		default:
		}
	}
	return err
}

func (c copier) progress() {
	for range 3 {
		select {
		case <-c.commits:
		case <-c.ctx().Done():
			c.t.Fatalf("%s commits nothing", c.name)
		}
	}
}

func TestEachMessageIsCopiedOnceThoughItsCoordinatorIsKilled(t *testing.T) {
	t.Parallel()
	for _, version := range []int{1, 2} {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			t.Parallel()
			nodes := proc.Start(proc.NewCluster(t, 3, "--transaction-version", strconv.Itoa(version))...)
			r := connect(t, "copies", version, proc.Seeds(nodes...)...)
			c := copier{rig: r, from: "originals", commits: make(chan struct{})}
			r.createTopic(c.from)
			var values []string
			var originals []*kgo.Record
			for n := range 200 {
				values = append(values, fmt.Sprintf("%03d", n))
				originals = append(originals, &kgo.Record{Topic: c.from, Partition: int32(n % partitions), Value: []byte(values[n])})
			}
			r.want(r.kafka.ProduceSync(r.ctx(), originals...).FirstErr(), nil)

			// This one is open on the doomed node, and idle, throughout.
			doomed, idle := r.coordinator(nodes), *r
			for n := 0; n == 0 || idle.coordinator(nodes) != doomed; n++ {
				idle.name = fmt.Sprint("idle-", n)
			}
			idle.createTopic(idle.name)
			producer := idle.producer()
			idle.open(producer, "before")

			ctx, stop := context.WithCancel(t.Context())
			var copying sync.WaitGroup
			defer copying.Wait()
			defer stop()
			copying.Go(func() { c.run(ctx) })
			c.progress()
			doomed.Kill()

			r.want(idle.write(producer, "after"), nil)
			idle.wantCommitted()
			idle.end(producer, kgo.TryCommit)
			idle.wantCommitted("before", "after")

			proc.Eventually(t, func() error {
				offsets, err := r.admin.FetchOffsets(r.ctx(), r.name)
				var done int64
				for _, o := range offsets[c.from] {
					done += o.At
				}
				if err == nil && done < int64(len(values)) {
					err = fmt.Errorf("%d of %d are copied", done, len(values))
				}
				return err
			})
			for _, copies := range r.read(r.name, kgo.ReadCommitted()) {
				r.equal(slices.Sorted(slices.Values(copies)), values)
			}
		})
	}
}
