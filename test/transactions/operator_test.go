package transactions_test

import (
	"cmp"
	"log/slog"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/config"
	"github.com/millrace-io/millrace/internal/node"
	"github.com/millrace-io/millrace/internal/txn"
)

// inside starts a node whose broker the test can reach, to bring about what no
// Kafka client can.
func inside(t *testing.T, dataDir, kafkaAddr string) *node.Node {
	settings := config.Config{DataDir: dataDir}
	if err := cmp.Or(settings.Set("listen", "peer=0 http=off kafka="+kafkaAddr), settings.Resolve()); err != nil {
		t.Fatal(err)
	}
	n, err := node.Start(t.Context(), settings, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { n.Close() })
	return n
}

func TestAnOperatorResolvesWhatWasPreparedBeforeARestart(t *testing.T) {
	t.Parallel()
	dataDir := t.TempDir()
	n := inside(t, dataDir, "0")
	r := connect(t, "prepared", 2, n.Addresses()[config.Kafka])
	r.open(r.producer(), "kept")
	d := r.describe()
	r.want(n.Caller().Txn(r.name).Prepare(r.ctx(), txn.Producer{ID: d.ProducerID, Epoch: d.ProducerEpoch}), nil)
	r.want(n.Close(), nil)

	b := inside(t, dataDir, r.seeds[0]).Caller()
	_, err := b.AbortTransaction(r.ctx(), r.name, false)
	r.want(err, txn.ErrState)
	r.wantCommitted()
	before, err := b.ResolveTransaction(r.ctx(), r.name, true, false)
	r.want(err, nil)
	r.equal(before.State, txn.Prepared)
	r.wantCommitted("kept")
}

func TestOnlyWhatNoCoordinatorKnowsIsHanging(t *testing.T) {
	t.Parallel()
	n := inside(t, t.TempDir(), "0")
	r, b := connect(t, "hanging", 2, n.Addresses()[config.Kafka]), n.Caller()
	producer := r.producer()
	r.open(producer, "live")

	const orphan = 1 << 40
	topic, err := b.Topic(r.ctx(), r.name)
	r.want(err, nil)
	var p broker.Publication
	r.want(p.Add(topic, topic.Partition(1), hand{id: orphan, epoch: 3}.batch(0, "orphan")), nil)
	p.Results()[0].Txn = 1
	stored := make(chan bool, 1)
	b.Publish(r.ctx(), &p, false, func(ok bool) { stored <- ok })
	r.equal(<-stored, true)

	hanging, err := b.HangingTransactions(r.ctx(), "")
	r.want(err, nil)
	r.equal(len(hanging), 1)
	hanging[0].LastWrite = time.Time{}
	r.equal(hanging[0], broker.Hanging{TxnPartition: broker.TxnPartition{Topic: r.name, Index: 1}, Producer: orphan, Epoch: 3, Start: 1})
	_, err = b.AbortHanging(r.ctx(), r.name, 1, r.describe().ProducerID, false)
	r.want(err, txn.ErrState)

	r.end(producer, kgo.TryCommit)
	r.want(r.write(r.kafka, "plain"), nil)
	for _, dryRun := range []bool{true, false} {
		r.equal(r.read(r.name, kgo.ReadCommitted())[1], []string{"live"})
		_, err = b.AbortHanging(r.ctx(), r.name, 1, orphan, dryRun)
		r.want(err, nil)
	}
	r.wantCommitted("live", "plain")
}
