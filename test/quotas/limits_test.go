package quotas_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

var oneMessage = api.Batch{Messages: make([]api.NewMessage, 1)}

// awaitStorage waits for every node to refuse publishes, or to take them.
func (r *rig) awaitStorage(full bool) {
	r.Helper()
	for _, client := range r.at {
		proc.Eventually(r, func() error {
			_, err := client.Publish(r.ctx, api.Source{Topic: "probe"}, oneMessage)
			if full && api.HasCode(err, api.QuotaExceeded) && strings.Contains(err.Error(), "of storage") || !full && err == nil {
				return nil
			}
			return fmt.Errorf("a publish got %w, and storage being full is %t", err, full)
		})
	}
}

func fullStorageCanBeEmptied(r *rig) {
	const n = 60
	const limit = 3 * n * messageBytes / 2
	r.createTopic("probe", 1)
	r.createTopic("orders", 6)
	_, err := r.client.CreateQueue(r.ctx, api.NewQueue{NewTopic: api.NewTopic{Name: jobs.Queue}})
	r.check(err)
	// What was stored before the quota was set counts too.
	r.check(r.produce(r.kafka(), "orders", n))
	r.limit("tenant", r.tenant, "storage", limit)
	r.awaitStorage(false)
	r.publishJobs(n)
	r.awaitStorage(true)
	if err := r.produce(r.kafka(), "orders", 1); !errors.Is(err, kerr.PolicyViolation) {
		r.Fatalf("a Kafka publish got %v", err)
	}

	r.consume(r.kafka(kgo.ConsumeTopics("orders")), n)
	// A shard that moves ends its leases, so some may have to be received again.
	proc.Eventually(r, func() error {
		got, err := r.client.Receive(r.ctx, jobs, api.Receive{Max: n})
		var acks []api.Verdict
		for _, d := range got {
			acks = append(acks, api.Verdict{Receipt: d.Receipt})
		}
		if len(acks) > 0 {
			_, err = r.client.Settle(r.ctx, acks...)
		}
		if used := r.used("tenant", r.tenant, "storage"); err == nil && (used < 0 || used >= limit) {
			err = fmt.Errorf("%d bytes are still counted", used)
		}
		return err
	})
	r.awaitStorage(false)

	r.limit("tenant", r.tenant, "storage", n*messageBytes)
	r.awaitStorage(true)
	_, err = r.client.DeleteTopic(r.ctx, "orders", false)
	r.check(err)
	r.awaitStorage(false)
}

func (r *rig) publishJobs(n int) {
	batch := api.Batch{Messages: make([]api.NewMessage, n)}
	for i := range batch.Messages {
		batch.Messages[i].Value = make(api.Bytes, messageBytes)
	}
	_, err := r.client.Publish(r.ctx, jobs, batch)
	r.check(err)
}

func storageSurvivesAFailover(r *rig, victim *proc.Node) {
	r.createTopic("orders", 12)
	r.check(r.produce(r.kafka(), "orders", 120))
	r.limit("namespace", r.namespace, "storage", 1<<30)
	awaitSum := func() {
		proc.Eventually(r, func() error {
			partitions, err := r.client.Partitions(r.ctx, "orders")
			var sum int64
			for _, p := range partitions {
				if sum += p.Bytes; p.Error != "" {
					err = errors.New(p.Error)
				}
			}
			if used := r.used("namespace", r.namespace, "storage"); err == nil && (used != sum || sum < 120*messageBytes) {
				err = fmt.Errorf("%d bytes are counted, and the partitions hold %d", used, sum)
			}
			return err
		})
	}
	awaitSum()
	victim.Kill()
	r.check(r.produce(r.kafka(), "orders", 60))
	awaitSum()
}

func topicsAreExactAcrossNodes(r *rig) {
	r.limit("tenant", r.tenant, "topics", 5)
	r.limit("namespace", r.namespace, "partitions", 8)
	var created atomic.Int64
	var creating sync.WaitGroup
	for i := range 30 {
		creating.Go(func() {
			if _, err := r.at[i%len(r.at)].CreateTopic(r.ctx, api.NewTopic{Name: fmt.Sprint("t", i)}); err == nil {
				created.Add(1)
			} else if !api.HasCode(err, api.QuotaExceeded) {
				r.Error(err)
			}
		})
	}
	if creating.Wait(); created.Load() != 5 {
		r.Fatalf("%d topics were created", created.Load())
	}
	admin := kadm.NewClient(r.kafka())
	if _, err := admin.CreateTopic(r.ctx, 1, -1, nil, "more"); !errors.Is(err, kerr.PolicyViolation) {
		r.Fatalf("a sixth topic got %v", err)
	}
	if checked, _ := admin.ValidateCreateTopics(r.ctx, 1, -1, nil, "more"); !errors.Is(checked.Error(), kerr.PolicyViolation) {
		r.Fatalf("a dry run got %v", checked.Error())
	}
	page, err := r.client.Topics(r.ctx, "", "")
	r.check(err)
	name := page.Topics[0].Name
	if _, err := r.client.AlterTopic(r.ctx, name, api.Alteration{Partitions: new(int32(5))}, false); !api.HasCode(err, api.QuotaExceeded) {
		r.Fatalf("a ninth partition got %v", err)
	}
	_, err = r.client.DeleteTopic(r.ctx, name, false)
	r.check(err)
	r.createTopic("more", 4)
}

func connectionsAreLimited(r *rig) {
	_, err := r.client.CreateQueue(r.ctx, api.NewQueue{NewTopic: api.NewTopic{Name: jobs.Queue}})
	r.check(err)
	r.limit("user", r.everyUser, "connections", 1)
	first, err := r.at[1].Stream(r.ctx, jobs, api.StreamOptions{})
	r.check(err)
	defer first.Close()
	proc.Eventually(r, func() error {
		if used := r.used("user", r.user, "connections"); used != 1 {
			return fmt.Errorf("%d connections are counted", used)
		}
		return nil
	})
	if _, err := r.client.Stream(r.ctx, jobs, api.StreamOptions{}); !api.HasCode(err, api.LimitReached) {
		r.Fatalf("a second stream got %v", err)
	}
	client := r.kafka(kgo.SeedBrokers(r.nodes[0].Kafka))
	if client.Ping(r.ctx) == nil {
		r.Fatal("a Kafka connection was let in too")
	}
	first.Close()
	proc.Eventually(r, func() error { return client.Ping(r.ctx) })
}
