//go:build long && linux

package differential

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// transactor is a transactional producer, under KIP-890's protocol if modern.
type transactor struct {
	*session
	producer
	txn       string
	modern    bool
	sequences map[int32]int32
}

// span returns the versions of a request that belong to the producer's protocol.
func (t *transactor) span(modernFrom int16) (lowest, highest int16) {
	if t.modern {
		return modernFrom, newest
	}
	return 0, modernFrom - 1
}

func (t *transactor) become(p producer) {
	if p != t.producer || t.sequences == nil {
		t.producer, t.sequences = p, map[int32]int32{}
	}
}

func (t *transactor) init(as producer) {
	req := &kmsg.InitProducerIDRequest{TransactionalID: &t.txn, TransactionTimeoutMillis: 600_000, ProducerID: as.id, ProducerEpoch: as.epoch}
	if resp := t.askAt(3, newest, req).(*kmsg.InitProducerIDResponse); resp.ErrorCode == 0 {
		t.become(producer{resp.ProducerID, resp.ProducerEpoch})
	}
	t.awaitMarkers()
}

func (t *transactor) add(as producer, topic string, indexes ...int32) {
	t.askAt(0, 3, &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: t.txn, ProducerID: as.id, ProducerEpoch: as.epoch, Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: indexes}},
	})
}

func (t *transactor) write(as producer, topic string, index int32) {
	count := 1 + t.dice.IntN(3)
	b := t.batch(count).from(as, t.sequences[index])
	b.Attributes = transactional
	req := t.produceRequest(topic, index, b.seal())
	req.TransactionID = &t.txn
	if lowest, highest := t.span(12); t.produce(lowest, highest, req) >= 0 && as == t.producer {
		t.sequences[index] += int32(count)
	}
}

func (t *transactor) addGroup(as producer, group string) {
	t.ask(&kmsg.AddOffsetsToTxnRequest{TransactionalID: t.txn, ProducerID: as.id, ProducerEpoch: as.epoch, Group: group})
}

func (t *transactor) commitOffset(as producer, group string, m member, topic string, index int32) {
	lowest, highest := t.span(5)
	if m.id != "" {
		lowest = max(lowest, 3)
	}
	t.askAt(lowest, highest, &kmsg.TxnOffsetCommitRequest{
		TransactionalID: t.txn, ProducerID: as.id, ProducerEpoch: as.epoch, Group: group, MemberID: m.id, Generation: m.generation,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: topic, TopicID: t.session.id(topic), Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{
			{Partition: index, Offset: t.dice.Int64N(100), LeaderEpoch: -1},
		}}},
	})
}

func (t *transactor) end(as producer, commit bool) {
	lowest, highest := t.span(5)
	resp := t.askAt(lowest, highest, &kmsg.EndTxnRequest{TransactionalID: t.txn, ProducerID: as.id, ProducerEpoch: as.epoch, Commit: commit}).(*kmsg.EndTxnResponse)
	if resp.ErrorCode == 0 && t.modern {
		t.become(producer{resp.ProducerID, resp.ProducerEpoch})
	}
	t.awaitMarkers()
}

// awaitMarkers waits for what both servers may do after they have answered.
func (t *transactor) awaitMarkers() {
	t.await("markers", func() bool {
		resp := quietly[*kmsg.DescribeTransactionsResponse](t.session, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{t.txn}})
		return !strings.HasPrefix(resp.TransactionStates[0].State, "Prepare")
	})
}

var nobody = producer{-1, -1}

// txnSequence interleaves two producers' transactions, with steps left out and
// steps from their earlier epochs, and reads what they did.
func txnSequence(s *session, modern bool) {
	topic, group := s.topic("t", 2), s.name("g")
	s.coordinator(group, 0)
	both := []*transactor{{session: s, txn: s.name("x"), modern: modern}, {session: s, txn: s.name("y"), modern: modern}}
	for _, t := range both {
		t.init(nobody)
	}
	for range 80 {
		t, index := pick(s, both...), pick[int32](s, 0, 1)
		as := t.producer
		if s.oneIn(8) && as.epoch > 0 {
			as.epoch--
			s.as("earlier epoch")
		}
		announce := !modern && !s.oneIn(6)
		switch s.dice.IntN(16) {
		case 0, 1, 2, 3, 4:
			if announce {
				t.add(as, topic, index)
			}
			t.write(as, topic, index)
		case 5, 6:
			if announce {
				t.addGroup(as, group)
			}
			t.commitOffset(as, group, member{generation: -1}, topic, index)
		case 7, 8, 9:
			t.end(as, s.oneIn(2))
		case 10:
			t.init(pick(s, nobody, t.producer))
		default:
			s.label = ""
			t.observe(topic, group, index)
		}
	}
}

func (t *transactor) observe(topic, group string, index int32) {
	s, isolation := t.session, pick[int8](t.session, 0, 1, 1)
	switch s.dice.IntN(6) {
	case 0, 1:
		req := s.fetchRequest(topic, index, pick[int64](s, 0, 0, s.dice.Int64N(20)))
		req.IsolationLevel = isolation
		s.ask(req)
	case 2:
		req := listOffsetsRequest(topic, index, pick(s, -1, -1, s.past()))
		req.IsolationLevel = isolation
		s.ask(req)
	case 3:
		req := s.offsetsRequest(group, topic, 0, 1)
		req.RequireStable = !s.oneIn(3)
		s.askAt(7, newest, req)
	case 4:
		s.ask(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{t.txn}})
		s.askEach(0, &kmsg.ListTransactionsRequest{StateFilters: pick(s, nil, []string{"Ongoing"}), DurationFilterMillis: -1}, "TransactionStates")
	case 5:
		s.ask(producersRequest(topic, index))
	}
}

func txnCases(s *session) {
	topic, missing, group := s.topic("t", 2), s.name("missing"), s.name("g")
	s.coordinator(group, 0)
	initialise := func(label string, id *string, timeoutMillis int32, as producer) {
		s.as(label).askAt(4, newest, &kmsg.InitProducerIDRequest{TransactionalID: id, TransactionTimeoutMillis: timeoutMillis, ProducerID: as.id, ProducerEpoch: as.epoch})
	}
	initialise("no name", new(""), 1000, nobody)
	initialise("no timeout", new(s.name("a")), 0, nobody)
	initialise("long timeout", new(s.name("a")), 900_001, nobody)
	initialise("half a producer", new(s.name("a")), 1000, producer{5, -1})
	initialise("forgotten producer", new(s.name("b")), 1000, producer{5, 5})
	initialise("idempotent again", nil, 0, producer{5, 5})

	for _, modern := range []bool{false, true} {
		suffix := map[bool]string{false: " (old)", true: " (new)"}[modern]
		t := &transactor{session: s, txn: s.name("x" + suffix), modern: modern}
		each := func(label string, t *transactor, as producer) {
			s.as(label + suffix)
			t.add(as, topic, 0)
			s.as(label + suffix)
			t.addGroup(as, group)
			s.as(label + suffix)
			t.write(as, topic, 0)
			s.as(label + suffix)
			t.commitOffset(as, group, member{generation: -1}, topic, 0)
			s.as(label + suffix)
			t.end(as, true)
		}
		each("unknown id", t, producer{1 << 40, 0})
		t.init(nobody)
		each("another producer", t, producer{t.producer.id + 1_000_000, 0})
		each("later epoch", t, producer{t.producer.id, t.epoch + 5})
		s.as("commit nothing" + suffix)
		t.end(t.producer, true)
		s.as("abort nothing" + suffix)
		t.end(t.producer, false)
		s.as("no such partition")
		t.add(t.producer, topic, 0, 9)
		s.as("no such topic")
		t.add(t.producer, missing, 0)
		t.add(t.producer, topic, 1)
		t.write(t.producer, topic, 1)
		s.as("outside its transaction"+suffix).produce(3, newest, s.produceRequest(topic, 1, s.batch(1).from(t.producer, t.sequences[1]).seal()))
		t.addGroup(t.producer, group)
		s.as("no such topic")
		t.commitOffset(t.producer, group, member{generation: -1}, missing, 0)
		s.as("stranger" + suffix)
		t.commitOffset(t.producer, group, member{id: "stranger", generation: 1}, topic, 0)
		before := t.producer
		t.end(before, true)
		s.as("commit again" + suffix)
		t.end(before, true)
		s.as("abort after commit" + suffix)
		t.end(before, false)
	}
	fenced := &transactor{session: s, txn: s.name("fenced")}
	for range 3 {
		fenced.init(nobody)
	}
	fenced.add(fenced.producer, topic, 0)
	fenced.init(producer{fenced.producer.id, 0})
	s.as("after a stale InitProducerId")
	fenced.end(fenced.producer, false)
	s.as("unknown id").ask(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{missing}})
	s.as("no name").ask(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{""}})
	for label, pattern := range pairs("pattern", s.name("x.*old.*"), "bad pattern", "(") {
		s.as(label).askEach(2, &kmsg.ListTransactionsRequest{StateFilters: []string{"CompleteCommit", "Fancy"}, DurationFilterMillis: -1, TransactionalIDPattern: &pattern}, "TransactionStates")
	}
}
