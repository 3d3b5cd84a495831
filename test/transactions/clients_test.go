package transactions_test

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestWithAClient(t *testing.T) {
	eachProtocol(t, map[string]func(*rig){
		"only-commits-are-read":          onlyCommitsAreRead,
		"an-open-one-holds-readers-back": anOpenOneHoldsReadersBack,
		"a-new-producer-fences-the-old":  aNewProducerFencesTheOld,
		"a-timeout-aborts":               aTimeoutAborts,
		"a-topic-is-deleted-midway":      aTopicIsDeletedMidway,
		"tools-see-it-and-abort-it":      toolsSeeItAndAbortIt,
	})
}

func onlyCommitsAreRead(r *rig) {
	producer := r.producer()
	for _, value := range []string{"yes", "no", "no", "yes", "yes", "no"} {
		r.open(producer, value)
		r.end(producer, value == "yes")
	}
	r.wantCommitted("yes", "yes", "yes")
	r.equal(r.read(r.name, kgo.ReadUncommitted())[1], []string{"yes", "no", "no", "yes", "yes", "no"})
	r.equal(r.describe().ProducerEpoch, byVersion[int16](r, 0, 6))
}

func anOpenOneHoldsReadersBack(r *rig) {
	producer := r.producer()
	r.want(r.write(r.kafka, "before"), nil)
	r.open(producer, "inside")
	r.want(r.write(r.kafka, "after"), nil)
	r.wantCommitted("before")
	r.end(producer, kgo.TryCommit)
	r.wantCommitted("before", "inside", "after")
}

func aNewProducerFencesTheOld(r *rig) {
	zombie := r.producer()
	r.open(zombie, "zombie")
	heir := r.producer()
	r.open(heir, "heir")
	r.want(r.write(zombie, "late"), kerr.InvalidProducerEpoch)
	r.want(zombie.EndTransaction(r.ctx(), kgo.TryCommit), kerr.OperationNotAttempted, kerr.InvalidProducerEpoch, kerr.ProducerFenced)
	// Whatever the client does to recover must neither succeed nor harm its heir.
	r.want(errors.Join(zombie.EndTransaction(r.ctx(), kgo.TryAbort), zombie.BeginTransaction()), kerr.ProducerFenced, kerr.InvalidProducerEpoch)
	r.end(heir, kgo.TryCommit)
	r.wantCommitted("heir")
}

func aTimeoutAborts(r *rig) {
	slow := r.producer(kgo.TransactionTimeout(time.Second))
	r.want(slow.BeginTransaction(), nil)
	// On a busy machine the timeout can overtake even this write.
	r.want(r.write(slow, "slow"), nil, kerr.InvalidProducerEpoch)
	r.want(r.write(r.kafka, "plain"), nil)
	r.awaitState("CompleteAbort")
	r.wantCommitted("plain")
	r.want(slow.EndTransaction(r.ctx(), kgo.TryCommit), byVersion(r, kerr.ProducerFenced, kerr.InvalidTxnState), kerr.OperationNotAttempted)
	r.wantCommitted("plain")
}

func aTopicIsDeletedMidway(r *rig) {
	doomed := r.name + "-doomed"
	r.createTopic(doomed)
	producer := r.producer()
	r.open(producer, "first")
	r.want(producer.ProduceSync(r.ctx(), &kgo.Record{Topic: doomed}).FirstErr(), nil)
	_, err := r.admin.DeleteTopic(r.ctx(), doomed)
	r.want(err, nil)
	r.end(producer, kgo.TryCommit)
	r.open(producer, "second")
	r.end(producer, kgo.TryCommit)
	r.wantCommitted("first", "second")
}

func toolsSeeItAndAbortIt(r *rig) {
	producer, began := r.producer(), time.Now().UnixMilli()
	r.want(r.write(r.kafka, "plain"), nil)
	r.open(producer, "open")
	d := r.describe()
	r.equal(d.State, "Ongoing")
	r.equal(d.Topics.Sorted(), kadm.TopicsList{{Topic: r.name, Partitions: []int32{0, 1, 2}}})
	r.equal(began <= d.StartTimestamp && d.StartTimestamp <= time.Now().UnixMilli(), true)
	for state, want := range map[string][]string{"Ongoing": {r.name}, "Empty": {}} {
		listed, err := r.admin.ListTransactions(r.ctx(), []int64{d.ProducerID}, []string{state})
		r.want(err, nil)
		r.equal(append([]string{}, listed.TransactionalIDs()...), want)
	}
	one := kadm.TopicsSet{r.name: {1: {}}}
	producers, err := r.admin.DescribeProducers(r.ctx(), one)
	r.want(err, nil)
	r.equal(producers[r.name].Partitions[1].ActiveProducers[d.ProducerID].CurrentTxnStartOffset, int64(1))

	mark := func(epoch int16, commit bool) error {
		answers, err := r.admin.WriteTxnMarkers(r.ctx(), kadm.TxnMarkers{ProducerID: d.ProducerID, ProducerEpoch: epoch, Commit: commit, Topics: one})
		return errors.Join(err, answers[d.ProducerID].Topics[r.name].Partitions[1].Err)
	}
	r.want(mark(d.ProducerEpoch, true), kerr.InvalidRequest)
	r.want(mark(d.ProducerEpoch+1, false), kerr.InvalidProducerEpoch)
	r.equal(r.describe().State, "Ongoing")
	r.want(mark(d.ProducerEpoch, false), nil)
	r.want(mark(d.ProducerEpoch, false), kerr.InvalidTxnState)
	// Though one partition was named, the transaction cannot commit in the others.
	r.want(producer.EndTransaction(r.ctx(), kgo.TryCommit), kerr.ProducerFenced)
	r.want(r.write(r.kafka, "more"), nil)
	r.wantCommitted("plain", "more")
}
