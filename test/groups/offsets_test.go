package groups_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-io/millrace"
	"github.com/millrace-io/millrace/test/internal/proc"
)

// transaction is a transactional producer that commits offsets for its own group,
// at one version of TxnOffsetCommit.
type transaction struct {
	wire
	version int16
	name    string
	topicID [16]byte
	*kmsg.InitProducerIDResponse
}

func (x *transaction) init(timeout time.Duration) {
	x.InitProducerIDResponse = send[*kmsg.InitProducerIDResponse](x.wire, &kmsg.InitProducerIDRequest{
		TransactionalID: &x.name, TransactionTimeoutMillis: int32(timeout.Milliseconds()), ProducerID: -1, ProducerEpoch: -1,
	})
	wantCode(x.t, x.ErrorCode, nil)
}

// retry waits out the markers of the transaction before.
func (x *transaction) retry(try func() int16) (code int16) {
	proc.Eventually(x.t, func() error {
		if code = try(); code == kerr.ConcurrentTransactions.Code {
			return kerr.ConcurrentTransactions
		}
		return nil
	})
	return code
}

func (x *transaction) begin() {
	if x.version < 5 {
		wantCode(x.t, x.retry(func() int16 {
			return send[*kmsg.AddOffsetsToTxnResponse](x.wire, &kmsg.AddOffsetsToTxnRequest{
				TransactionalID: x.name, ProducerID: x.ProducerID, ProducerEpoch: x.ProducerEpoch, Group: x.name,
			}).ErrorCode
		}), nil)
	}
}

func (x *transaction) commit(generation int32, offset int64) int16 {
	return send[*kmsg.TxnOffsetCommitResponse](x.wire, &kmsg.TxnOffsetCommitRequest{
		TransactionalID: x.name, Group: x.name, ProducerID: x.ProducerID, ProducerEpoch: x.ProducerEpoch, Generation: generation,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: orders, TopicID: x.topicID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}},
		}},
	}).Topics[0].Partitions[0].ErrorCode
}

func (x *transaction) end(commit bool) {
	resp := send[*kmsg.EndTxnResponse](x.wire, &kmsg.EndTxnRequest{
		TransactionalID: x.name, ProducerID: x.ProducerID, ProducerEpoch: x.ProducerEpoch, Commit: commit,
	})
	if wantCode(x.t, resp.ErrorCode, nil); x.version >= 5 {
		x.ProducerEpoch = resp.ProducerEpoch
	}
}

func (w wire) fetchOffset(group string, stable bool) (int64, error) {
	p := send[*kmsg.OffsetFetchResponse](w, &kmsg.OffsetFetchRequest{
		Group: group, RequireStable: stable, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: orders, Partitions: []int32{0}}},
	}).Topics[0].Partitions[0]
	return p.Offset, kerr.ErrorForCode(p.ErrorCode)
}

func (w wire) stableOffset(group string) (offset int64) {
	proc.Eventually(w.t, func() (err error) {
		offset, err = w.fetchOffset(group, true)
		return err
	})
	return offset
}

func TestEveryVersionCommitsOffsetsWithItsTransaction(t *testing.T) {
	t.Parallel()
	r := start(t)
	topics, err := r.admin.ListTopics(patient(t), orders)
	wantError(t, err, nil)
	for version := range int16(7) {
		w, reader := r.wire(r.seeds[0], version), r.wire(r.seeds[0], 7)
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			t.Parallel()
			w.t, reader.t = t, t
			x := &transaction{wire: w, version: version, name: t.Name(), topicID: topics[orders].ID}
			x.init(time.Minute)
			if version < 4 {
				wantCode(t, x.commit(-1, 1), kerr.InvalidTxnState)
			} else if version == 4 {
				wantCode(t, x.commit(-1, 1), kerr.TransactionAbortable)
			}
			x.begin()
			if version == 6 {
				wantCode(t, x.commit(3, 1), kerr.GroupIDNotFound)
			} else if version >= 3 {
				wantCode(t, x.commit(3, 1), kerr.IllegalGeneration)
			}
			wantCode(t, x.commit(-1, 5), nil)
			x.end(true)
			wantEqual(t, "offset after a commit", reader.stableOffset(x.name), 5)

			x.begin()
			wantCode(t, x.commit(-1, 6), nil)
			_, err := reader.fetchOffset(x.name, true)
			wantError(t, err, kerr.UnstableOffsetCommit)
			offset, err := reader.fetchOffset(x.name, false)
			wantEqual(t, "offset meanwhile", []any{offset, err}, []any{int64(5), nil})
			x.end(false)
			wantEqual(t, "offset after an abort", reader.stableOffset(x.name), 5)

			zombie := *x
			x.init(3 * time.Second)
			wantCode(t, zombie.commit(-1, 7), kerr.InvalidProducerEpoch)
			if version == 6 {
				wantCode(t, x.commit(-1, 8), nil)
				wantEqual(t, "offset after a timeout", reader.stableOffset(x.name), 5)
			}
		})
	}
}

func TestOffsetsExpireWithTheirGroupOnceItsMembersHaveGone(t *testing.T) {
	t.Parallel()
	r := startWith(t, millrace.Config{OffsetsRetention: time.Second})
	w := r.wire(r.seeds[0], 7)
	r.produce(0, 4)
	member := r.consumer()
	member.read(4)
	// A later commit of a group that has no members shows that the time has passed.
	wantError(t, r.admin.CommitAllOffsets(patient(t), "abandoned", kadm.Offsets{orders: {0: {Topic: orders}}}), nil)
	w.awaitListing("billing classic Stable")
	wantEqual(t, "offsets", r.committed(), []int64{1, 1, 1, 1})

	member.Close()
	proc.Eventually(t, func() error {
		if listed := w.list(nil, nil); len(listed) > 0 {
			return fmt.Errorf("the groups are still %q", listed)
		}
		return nil
	})
	wantEqual(t, "offsets", r.committed(), []int64{-1, -1, -1, -1})
}
