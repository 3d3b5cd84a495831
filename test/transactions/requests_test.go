package transactions_test

import (
	"encoding/binary"
	"hash/crc32"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/millrace-io/millrace/test/internal/proc"
)

// These send what a client would only send late, twice or by mistake.
func TestWithRequests(t *testing.T) {
	eachProtocol(t, map[string]func(*rig){
		"a-late-write-is-refused":            aLateWriteIsRefused,
		"an-end-can-be-repeated":             anEndCanBeRepeated,
		"offsets-are-unstable-until-the-end": offsetsAreUnstableUntilTheEnd,
		"old-versions-get-old-codes":         oldVersionsGetOldCodes,
		"mistakes-are-named":                 mistakesAreNamed,
	})
}

// hand is a producer that is worked by hand, in the server's protocol.
type hand struct {
	*rig
	broker *kgo.Broker
	id     int64
	epoch  int16
}

// pinned returns a broker that is sent requests no newer than given.
func (r *rig) pinned(newest map[kmsg.Key]int16) *kgo.Broker {
	versions := kversion.Stable()
	for key, version := range newest {
		versions.SetMaxKeyVersion(key.Int16(), version)
	}
	return r.client(kgo.MaxVersions(versions), kgo.RequiredAcks(kgo.AllISRAcks())).SeedBrokers()[0]
}

func (r *rig) hand() hand {
	h := hand{rig: r, id: -1, epoch: -1, broker: r.pinned(map[kmsg.Key]int16{
		kmsg.Produce: byVersion[int16](r, 11, 12), kmsg.EndTxn: byVersion[int16](r, 4, 5), kmsg.TxnOffsetCommit: byVersion[int16](r, 4, 5),
	})}
	h, err := h.init(int32(2 * proc.Patience.Milliseconds()))
	r.want(err, nil)
	return h
}

func ask[Resp kmsg.Response](h hand, req kmsg.Request) Resp {
	h.t.Helper()
	resp, err := h.broker.Request(h.ctx(), req)
	h.want(err, nil)
	return resp.(Resp)
}

func (h hand) init(timeoutMillis int32) (hand, error) {
	resp := ask[*kmsg.InitProducerIDResponse](h, &kmsg.InitProducerIDRequest{
		TransactionalID: &h.name, TransactionTimeoutMillis: timeoutMillis, ProducerID: h.id, ProducerEpoch: h.epoch,
	})
	h.id, h.epoch = resp.ProducerID, resp.ProducerEpoch
	return h, kerr.ErrorForCode(resp.ErrorCode)
}

func (h hand) add(indexes ...int32) (errs []error) {
	resp := ask[*kmsg.AddPartitionsToTxnResponse](h, &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: h.name, ProducerID: h.id, ProducerEpoch: h.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: h.name, Partitions: indexes}},
	})
	for _, p := range resp.Topics[0].Partitions {
		errs = append(errs, kerr.ErrorForCode(p.ErrorCode))
	}
	return errs
}

// begin adds every partition, where the protocol needs that.
func (h hand) begin() {
	if h.version == 1 {
		h.equal(h.add(0, 1, 2), []error{nil, nil, nil})
	}
}

func (h hand) batch(sequence int32, value string) []byte {
	const transactional, lengthAt, crcAt = 0x10, 8, 17
	record := kmsg.Record{Value: []byte(value)}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	batch := (&kmsg.RecordBatch{
		Magic: 2, Attributes: transactional, ProducerID: h.id, ProducerEpoch: h.epoch, FirstSequence: sequence, NumRecords: 1, Records: record.AppendTo(nil),
	}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch)-lengthAt-4))
	binary.BigEndian.PutUint32(batch[crcAt:], crc32.Checksum(batch[crcAt+4:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}

func (h hand) produce(index, sequence int32, value string) error {
	resp := ask[*kmsg.ProduceResponse](h, &kmsg.ProduceRequest{TransactionID: &h.name, Acks: -1, Topics: []kmsg.ProduceRequestTopic{
		{Topic: h.name, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: index, Records: h.batch(sequence, value)}}},
	}})
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

// end returns the producer to go on as.
func (h hand) end(commit bool) (hand, error) {
	resp := ask[*kmsg.EndTxnResponse](h, &kmsg.EndTxnRequest{TransactionalID: h.name, ProducerID: h.id, ProducerEpoch: h.epoch, Commit: commit})
	if resp.Version >= 5 && resp.ErrorCode == 0 {
		h.id, h.epoch = resp.ProducerID, resp.ProducerEpoch
	}
	return h, kerr.ErrorForCode(resp.ErrorCode)
}

func (h hand) mustEnd(commit bool) hand {
	h.t.Helper()
	next, err := h.end(commit)
	h.want(err, nil)
	return next
}

func (h hand) commitOffset(offset int64) {
	if h.version == 1 {
		added := ask[*kmsg.AddOffsetsToTxnResponse](h, &kmsg.AddOffsetsToTxnRequest{TransactionalID: h.name, ProducerID: h.id, ProducerEpoch: h.epoch, Group: h.name})
		h.want(kerr.ErrorForCode(added.ErrorCode), nil)
	}
	resp := ask[*kmsg.TxnOffsetCommitResponse](h, &kmsg.TxnOffsetCommitRequest{
		TransactionalID: h.name, Group: h.name, ProducerID: h.id, ProducerEpoch: h.epoch, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: h.name, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}}},
	})
	h.want(kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode), nil)
}

func aLateWriteIsRefused(r *rig) {
	h := r.hand()
	h.begin()
	r.want(h.produce(0, 0, "aborted"), nil)
	next := h.mustEnd(false)
	r.awaitState("CompleteAbort")
	// One follows a write and its marker, and the other would have been the first.
	late := byVersion(r, kerr.TransactionAbortable, kerr.InvalidProducerEpoch)
	r.want(h.produce(0, 1, "late"), late)
	r.want(h.produce(1, 0, "late"), late)
	r.equal(r.describe().State, "CompleteAbort")

	next.begin()
	r.want(next.produce(0, byVersion[int32](r, 1, 0), "next"), nil)
	if r.version == 2 {
		r.want(h.produce(1, 0, "late"), late) // nor can it slip into the next transaction
	}
	next.mustEnd(true)
	r.equal(r.read(r.name, kgo.ReadCommitted()), [partitions][]string{{"next"}})
	r.equal(r.read(r.name, kgo.ReadUncommitted()), [partitions][]string{{"aborted", "next"}})
}

func anEndCanBeRepeated(r *rig) {
	h := r.hand()
	_, err := h.end(true)
	r.want(err, kerr.InvalidTxnState)
	h.begin()
	r.want(h.produce(0, 0, "once"), nil)
	r.want(h.produce(0, 0, "once"), nil)
	next := h.mustEnd(true)
	r.equal(h.mustEnd(true).epoch, next.epoch)
	r.awaitState("CompleteCommit")
	r.equal(h.mustEnd(true).epoch, next.epoch)
	_, err = h.end(false)
	r.want(err, kerr.InvalidTxnState)

	ends, err := r.admin.ListEndOffsets(r.ctx(), r.name)
	r.want(err, nil)
	r.equal(ends[r.name][0].Offset, int64(2)) // one message, and one marker
	if r.version == 2 {
		next.begin()
		r.want(next.produce(0, 0, "open"), nil)
		_, err = h.end(true)
		r.want(err, kerr.ProducerFenced)
		r.equal(r.describe().State, "Ongoing")
	}
}

func offsetsAreUnstableUntilTheEnd(r *rig) {
	h := r.hand()
	fetcher := hand{rig: r, broker: r.pinned(map[kmsg.Key]int16{kmsg.OffsetFetch: 7})}
	fetch := func(stable bool) []any {
		p := ask[*kmsg.OffsetFetchResponse](fetcher, &kmsg.OffsetFetchRequest{
			Group: r.name, RequireStable: stable, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: r.name, Partitions: []int32{0}}},
		}).Topics[0].Partitions[0]
		return []any{p.Offset, kerr.ErrorForCode(p.ErrorCode)}
	}
	h.commitOffset(5)
	r.equal(fetch(true), []any{int64(-1), kerr.UnstableOffsetCommit})
	r.equal(fetch(false), []any{int64(-1), nil})
	h = h.mustEnd(true)
	r.awaitState("CompleteCommit")
	r.equal(fetch(true), []any{int64(5), nil})

	// A successor's first request returns only when the offsets are settled.
	h.commitOffset(9)
	r.hand()
	r.equal(fetch(true), []any{int64(5), nil})
}

func oldVersionsGetOldCodes(r *rig) {
	zombie := r.hand()
	heir := r.hand()
	_, err := zombie.init(1000)
	r.want(err, kerr.ProducerFenced)
	r.equal(zombie.add(0), []error{kerr.ProducerFenced})

	zombie.broker = r.pinned(map[kmsg.Key]int16{kmsg.InitProducerID: 3, kmsg.AddPartitionsToTxn: 1, kmsg.EndTxn: 1, kmsg.Produce: 10})
	_, err = zombie.init(1000)
	r.want(err, kerr.InvalidProducerEpoch)
	r.equal(zombie.add(0), []error{kerr.InvalidProducerEpoch})
	_, err = zombie.end(true)
	r.want(err, kerr.InvalidProducerEpoch)
	heir.broker = zombie.broker
	r.want(heir.produce(0, 0, "never added"), kerr.InvalidTxnState)
}

func mistakesAreNamed(r *rig) {
	h := r.hand()
	for _, timeoutMillis := range []int32{0, 15*60_000 + 1} {
		_, err := h.init(timeoutMillis)
		r.want(err, kerr.InvalidTransactionTimeout)
	}
	r.equal(h.add(0, partitions), []error{kerr.OperationNotAttempted, kerr.UnknownTopicOrPartition})
	stranger := h
	stranger.id++
	r.equal(stranger.add(0), []error{kerr.InvalidProducerIDMapping})
	r.want(stranger.produce(0, 0, "stranger"), kerr.InvalidProducerIDMapping)
	r.equal(r.describe().State, "Empty")

	described := ask[*kmsg.DescribeTransactionsResponse](h, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"", "absent"}}).TransactionStates
	r.equal([]int16{described[0].ErrorCode, described[1].ErrorCode}, []int16{kerr.InvalidRequest.Code, kerr.TransactionalIDNotFound.Code})
	list := func(pattern string) *kmsg.ListTransactionsResponse {
		return ask[*kmsg.ListTransactionsResponse](h, &kmsg.ListTransactionsRequest{
			StateFilters: []string{"Empty", "Idle"}, DurationFilterMillis: -1, TransactionalIDPattern: &pattern,
		})
	}
	r.equal(list("(").ErrorCode, kerr.InvalidRegularExpression.Code)
	r.equal(len(list("mistakes").TransactionStates), 0)
	r.equal(len(list("mis|mistakes.*").TransactionStates), 1)
	r.equal(list("").UnknownStateFilters, []string{"Idle"})
}
