package web_test

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/test/internal/proc"
)

func inTransaction(r *rig) {
	r.create(api.Terms{}, "job")
	producer := must(kgo.NewClient(kgo.SeedBrokers(proc.Seeds(r.nodes...)...), kgo.TransactionalID(r.name), kgo.AllowAutoTopicCreation()))(r)
	defer producer.Close()
	for round, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		job := r.receive(r.queue)
		r.equal(job.Deliveries, round+1)
		r.equal(producer.BeginTransaction(), nil)
		r.equal(producer.ProduceSync(r.ctx, &kgo.Record{Topic: "results", Value: []byte("done")}).FirstErr(), nil)
		id, epoch, err := producer.ProducerID(r.ctx)
		r.equal(err, nil)
		for foreign, settled := range []float64{1, 0} {
			body := fmt.Sprintf(`{"verdicts":[{"receipt":%q}],"transaction":{"id":%q,"producer":%d,"epoch":%d}}`, job.Receipt, r.name, id+int64(foreign), epoch)
			r.equal(r.curl(200, 0, "POST", "/receipts", body, "Content-Type: application/json")["settled"], settled)
		}
		r.equal(must(r.at[0].Queue(r.ctx, r.queue))(r).Backlog > 0, true)
		r.equal(producer.EndTransaction(r.ctx, end), nil)
	}
	proc.Eventually(r, func() error {
		r.equal(len(must(r.at[2].Receive(r.ctx, r.queue, api.Receive{}))(r)), 0)
		if q := must(r.at[0].Queue(r.ctx, r.queue))(r); q.Backlog != 0 {
			return fmt.Errorf("got %+v", q.Counts)
		}
		return nil
	})
}
