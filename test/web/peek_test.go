package web_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

func (r *rig) kafka(options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append(options, kgo.SeedBrokers(proc.Seeds(r.nodes...)...), kgo.DefaultProduceTopic(r.name))...))(r)
	r.Cleanup(client.Close)
	return client
}

func (r *rig) createTopic(partitions int32) {
	must(r.at[0].CreateTopic(r.ctx, api.NewTopic{Name: r.name, Partitions: &partitions}))(r)
}

// peekAll reads every page, each through another node, and returns the keys and the last page's Next.
func (r *rig) peekAll(p api.Peek) (keys []string, next string) {
	r.Helper()
	for i, more := 0, true; more; i++ {
		page := must(r.at[i%len(r.at)].Peek(r.ctx, r.name, p))(r)
		for _, m := range page.Messages {
			keys = append(keys, string(m.Key))
		}
		p.From, p.After, more = "", page.Next, page.More
	}
	return keys, p.After
}

func peeking(r *rig) {
	seed := rand.Uint64()
	r.Log("seed", seed)
	random, noon := rand.New(rand.NewPCG(seed, 0)), time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	r.createTopic(5)
	producer := r.kafka(kgo.TransactionalID(r.name), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	var all, sevens []string
	for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		var records []*kgo.Record
		for range 60 + random.IntN(60) {
			n, key := len(all), fmt.Sprint("aborted", random.Int())
			if end == kgo.TryCommit {
				key = fmt.Sprint(n)
				if all = append(all, key); n%7 == 0 {
					sevens = append(sevens, key)
				}
			}
			records = append(records, &kgo.Record{Key: []byte(key), Value: fmt.Appendf(nil, `{"n":%d}`, n), Timestamp: noon.Add(time.Duration(n) * time.Second)})
		}
		r.equal(producer.BeginTransaction(), nil)
		r.equal(producer.ProduceSync(r.ctx, records...).FirstErr(), nil)
		r.equal(producer.EndTransaction(r.ctx, end), nil)
	}
	proc.Eventually(r, func() error {
		if slices.ContainsFunc(must(r.at[0].Partitions(r.ctx, r.name))(r), func(p api.Partition) bool { return p.Stable < p.End }) {
			return fmt.Errorf("a marker is still to come")
		}
		return nil
	})

	at50 := noon.Add(50 * time.Second).Format(time.RFC3339)
	for _, c := range []struct {
		api.Peek
		want []string
	}{
		{api.Peek{}, all},
		{api.Peek{Backward: true}, all},
		{api.Peek{Where: "value.n % 7 = 0"}, sevens},
		{api.Peek{Where: "value.n % 7 = 0", Backward: true}, sevens},
		{api.Peek{From: at50}, all[50:]},
		{api.Peek{From: at50, Backward: true}, all[:50]},
	} {
		c.Limit = 5 + random.IntN(40)
		got, _ := r.peekAll(c.Peek)
		if c.Backward {
			slices.Reverse(got)
		}
		r.equal(got, c.want)
	}
	one := must(r.at[1].Peek(r.ctx, r.name, api.Peek{Partition: new(int32(3)), From: "2", Limit: 1}))(r).Messages[0]
	r.equal([]int64{int64(one.Partition), one.Offset}, []int64{3, 2})

	// The end's place goes on with what comes later, in new partitions too.
	none, next := r.peekAll(api.Peek{From: "end"})
	r.equal(len(none), 0)
	must(r.at[0].AlterTopic(r.ctx, r.name, api.Alteration{Partitions: new(int32(6))}, false))(r)
	must(r.at[0].Publish(r.ctx, api.Source{Topic: r.name}, api.Batch{Partition: new(int32(5)), Messages: []api.NewMessage{{Message: api.Message{Key: api.Bytes("later")}}}}))(r)
	later, _ := r.peekAll(api.Peek{After: next})
	r.equal(later, []string{"later"})

	for _, bad := range []api.Peek{
		{From: "yesterday"}, {From: "-1"}, {After: "nonsense"}, {After: next, Backward: true}, {After: next, From: "start"}, {After: next + "AAAAAAAA"},
		{After: next, Partition: new(int32(0))}, {Partition: new(int32(6))}, {Where: "value.n ="}, {Limit: 1001}, {Cut: 1 << 30},
	} {
		_, err := r.at[2].Peek(r.ctx, r.name, bad)
		r.refused(err, api.InvalidRequest)
	}
}

// With 64 partitions, each one's share of a call is about one of these messages.
func peekingAtLargeMessages(r *rig) {
	r.createTopic(64)
	large := strings.Repeat("€", 100_000)
	var batch api.Batch
	var keys []string
	for n := range 12 {
		keys = append(keys, fmt.Sprint(n))
		batch.Messages = append(batch.Messages, api.NewMessage{Message: api.Message{Key: api.Bytes(keys[n]), Value: api.Bytes(large)}})
	}
	batch.Partition = new(int32(0))
	r.equal(must(r.at[0].Publish(r.ctx, api.Source{Topic: r.name}, batch))(r).Failed, 0)

	first := must(r.at[1].Peek(r.ctx, r.name, api.Peek{Where: "key = '11'"}))(r)
	r.equal([]any{len(first.Messages), first.More, first.Scanned}, []any{0, true, int64(2)})
	found, _ := r.peekAll(api.Peek{Where: "key = '0'", Backward: true})
	r.equal(found, []string{"0"})
	found, _ = r.peekAll(api.Peek{Backward: true})
	slices.Reverse(found)
	r.equal(found, keys)

	cut := must(r.at[1].Peek(r.ctx, r.name, api.Peek{Limit: 1, Cut: 200}))(r).Messages[0]
	r.equal([]any{cut.Cut, cut.ValueBytes, string(cut.Value)}, []any{true, len(large), large[:99]})
	whole := must(r.at[1].Peek(r.ctx, r.name, api.Peek{Limit: 1, Partition: batch.Partition}))(r).Messages[0]
	r.equal(!whole.Cut && string(whole.Value) == large, true)
}
