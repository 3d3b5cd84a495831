//go:build root && linux

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

const (
	sourceTopic, copyTopic = "source", "copy"
	// transactionTimeout is short enough for some faults to outlast it.
	transactionTimeout = 4 * time.Second
	// attemptTimeout is when an application gives up on a client and starts again.
	attemptTimeout = 15 * time.Second
)

// protocol is how a client runs transactions. A writer's number chooses it.
type protocol int32

const (
	explicit protocol = iota // it adds each partition first, and keeps its epoch
	kip890
	protocols
)

func (p protocol) String() string { return [...]string{"the old protocol", "KIP-890"}[p] }

func protocolOf(writer int32) protocol { return protocol(writer) % protocols }

func transactionalOptions(writer int32) []kgo.Opt {
	options := []kgo.Opt{kgo.TransactionalID(fmt.Sprint("writer-", writer)), kgo.TransactionTimeout(transactionTimeout)}
	if protocolOf(writer) == explicit {
		options = append(options, kgo.MaxVersions(kversion.V3_7_0()))
	}
	return slices.Concat(producerOptions, options)
}

// startTransactions returns a function that lets its clients finish their work.
func (r *run) startTransactions(seed uint64) (finish func()) {
	writing, stopWriting := context.WithCancel(r.t.Context())
	reading, stopReading := context.WithCancel(r.t.Context())
	var writers, readers sync.WaitGroup
	stop := func() {
		stopWriting()
		stopReading()
		writers.Wait()
		readers.Wait()
	}
	defer r.t.Cleanup(stop) // deferred, so that it precedes the clients' own cleanup

	for writer := range 2 * int32(protocols) {
		t := &transactor{run: r, writer: writer, random: rand.New(rand.NewPCG(seed, uint64(1+writer)))}
		writers.Go(func() { t.transactUntil(writing) })
	}
	for p := range protocols {
		readers.Go(func() {
			for pause(reading, 50*time.Millisecond) {
				r.copyUntilError(reading, 100+int32(p))
			}
		})
	}
	source, copies := r.newClient(consumerOptions(sourceTopic)...), r.newClient(consumerOptions(copyTopic)...)
	seen := &r.history.Transactional
	readers.Go(func() {
		r.consume(reading, source, func(read Read) { r.with(func(*History) { seen.Read = append(seen.Read, read) }) })
	})
	readers.Go(func() {
		r.consume(reading, copies, func(read Read) { r.with(func(*History) { r.copied[read.Message] = true }) })
	})

	return func() {
		stopWriting()
		writers.Wait()
		seen.Extents = r.settle(sourceTopic)
		want := len(r.readAll(sourceTopic))
		r.allow(func() (done bool) {
			r.with(func(*History) { done = len(seen.Read) >= want && len(r.copied) >= want })
			return done
		})
		stop()
		seen.Extents = append(seen.Extents, r.settle(copyTopic)...)
	}
}

// allow gives a condition time to hold. If it never does, the checker will say why.
func (r *run) allow(holds func() bool) {
	for deadline := r.now() + patience; !holds() && r.now() < deadline; {
		time.Sleep(100 * time.Millisecond)
	}
}

// settle gives a topic's transactions time to end, with no help from a client.
func (r *run) settle(topic string) (extents []Extent) {
	admin := kadm.NewClient(r.newClient())
	r.allow(func() bool {
		extents = r.extents(admin, topic)
		return !slices.ContainsFunc(extents, func(e Extent) bool { return e.Stable != e.End })
	})
	return extents
}

// awaitCommits demands that each protocol commits a transaction begun after since.
func (r *run) awaitCommits(since time.Duration) {
	r.await("transactions", func() (err error) {
		r.with(func(*History) {
			if p := slices.IndexFunc(r.committedAt[:], func(at time.Duration) bool { return at < since }); p >= 0 {
				err = fmt.Errorf("none has committed under %v", protocol(p))
			}
		})
		return err
	})
	r.note("  transactions: after %.2fs", (r.now() - since).Seconds())
}

// transactor is an application with one transactional id. After any error it
// starts again with a new client.
type transactor struct {
	*run
	writer int32
	random *rand.Rand
	client *kgo.Client
	number int64
}

// OnBrokerWrite shows that the client speaks the protocol that it is meant to.
func (t *transactor) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == int16(kmsg.AddPartitionsToTxn) && protocolOf(t.writer) == kip890 {
		t.complain("writer %d has fallen back on the old protocol", t.writer)
	}
}

// connect returns a client that has taken over the id, or nil.
func (t *transactor) connect(ctx context.Context) *kgo.Client {
	client, err := kgo.NewClient(append(clientOptions(transactionalOptions(t.writer)), kgo.WithHooks(t))...)
	if err != nil {
		t.complain("%v", err)
		return nil
	}
	if _, _, err := client.ProducerID(ctx); err != nil {
		client.Close()
		return nil
	}
	return client
}

func (t *transactor) replace(client *kgo.Client) {
	if t.client != nil {
		t.client.Close()
	}
	t.client = client
}

// transactUntil meets every outcome early on, and ends by leaving a transaction open.
func (t *transactor) transactUntil(ctx context.Context) {
	defer t.replace(nil)
	for n := 0; pause(ctx, 40*time.Millisecond); n++ {
		switch roll := t.random.IntN(200); {
		case n == 10 || roll < 1:
			t.transact(Abandoned)
			pause(ctx, time.Duration(t.random.Int64N(int64(3*transactionTimeout/2))))
		case n == 5 || roll < 7:
			t.transact(Fenced)
		case roll < 50:
			t.transact(Aborted)
		default:
			t.transact(Committed)
		}
	}
	t.transact(Abandoned)
}

// transact aims for an outcome, and records the one that it gets.
func (t *transactor) transact(aim Outcome) {
	ctx, cancel := context.WithTimeout(t.t.Context(), attemptTimeout)
	defer cancel()
	if t.client == nil {
		if t.client = t.connect(ctx); t.client == nil {
			return
		}
	}
	client, began, txn := t.client, t.now(), Transaction{Outcome: aim}
	// A record that is in flight outlasts its context.
	defer context.AfterFunc(ctx, client.Close)()
	var successor *kgo.Client
	stored := client.BeginTransaction() == nil && t.write(ctx, &txn)
	if stored && aim == Fenced {
		successor = t.connect(ctx)
	}
	if successor != nil && t.random.IntN(2) == 0 {
		t.write(ctx, &txn) // It asks to commit whatever becomes of these.
	}
	switch {
	case aim == Abandoned || (aim == Fenced && successor == nil):
		txn.Outcome = Abandoned
	case aim == Aborted || !stored:
		txn.Outcome, txn.Acknowledged = Aborted, client.EndTransaction(ctx, kgo.TryAbort) == nil
	default:
		if txn.Acknowledged = client.EndTransaction(ctx, kgo.TryCommit) == nil; !txn.Acknowledged && aim == Committed {
			txn.Outcome = InDoubt
		}
	}
	if !stored || !txn.Acknowledged || successor != nil {
		t.replace(successor)
	}
	if len(txn.Writes) == 0 {
		return
	}
	t.with(func(h *History) {
		h.Transactional.Transactions = append(h.Transactional.Transactions, txn)
		if at := &t.committedAt[protocolOf(t.writer)]; txn.Outcome == Committed {
			*at = max(*at, began)
		}
	})
}

// write sends to a few partitions, in one or two rounds, and reports whether all
// was acknowledged.
func (t *transactor) write(ctx context.Context, txn *Transaction) (stored bool) {
	stored = true
	for rounds := 1 + t.random.IntN(2); stored && rounds > 0; rounds-- {
		writes := make([]Write, 2+t.random.IntN(4))
		var answered sync.WaitGroup
		for i := range writes {
			w := &writes[i]
			*w = Write{Message: Message{t.writer, t.number}, Place: Place{Partition: t.random.Int32N(partitions)}, Span: Span{Sent: t.now()}}
			t.number++
			answered.Add(1)
			t.client.Produce(ctx, &kgo.Record{Topic: sourceTopic, Partition: w.Partition, Value: payload(w.Message)}, func(record *kgo.Record, err error) {
				w.Done, w.Offset, w.Acknowledged = t.now(), record.Offset, err == nil
				answered.Done()
			})
		}
		answered.Wait()
		txn.Writes = append(txn.Writes, writes...)
		stored = !slices.ContainsFunc(writes, func(w Write) bool { return !w.Acknowledged })
	}
	return stored
}

// copyUntilError is one life of a group member that copies exactly once. It
// aborts every fifth transaction, and reads that part again.
func (r *run) copyUntilError(ctx context.Context, writer int32) {
	session, err := kgo.NewGroupTransactSession(clientOptions(transactionalOptions(writer), memberOptions("copiers", sourceTopic))...)
	if err != nil {
		r.complain("%v", err)
		return
	}
	defer session.Close()
	for n := 1; err == nil && pause(ctx, 100*time.Millisecond); n++ {
		var copies []*kgo.Record
		r.poll(ctx, session.Client(), func(record *kgo.Record) {
			copies = append(copies, &kgo.Record{Topic: copyTopic, Partition: (record.Partition + 1) % partitions, Value: record.Value})
		})
		if len(copies) > 0 {
			err = storeCopies(ctx, session, copies, n%5 != 0)
		}
	}
}

func storeCopies(ctx context.Context, session *kgo.GroupTransactSession, copies []*kgo.Record, commit bool) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, session.Close)()
	if err := session.Begin(); err != nil {
		return err
	}
	if err := session.ProduceSync(ctx, copies...).FirstErr(); err != nil {
		return err
	}
	_, err := session.End(ctx, kgo.TransactionEndTry(commit))
	return err
}

func (r *run) tallyTransactions() {
	seen := r.history.Transactional
	for p := range protocols {
		outcomes := map[Outcome]int{}
		for _, txn := range seen.Transactions {
			if protocolOf(txn.Writes[0].Writer) == p {
				outcomes[txn.Outcome]++
			}
		}
		r.note("transactions under %v: %v", p, outcomes)
		if min(outcomes[Committed], outcomes[Aborted], outcomes[Abandoned], outcomes[Fenced]) == 0 {
			r.t.Errorf("an outcome never happened under %v, so its check proves nothing", p)
		}
	}
	r.note("%d records committed, and %d copied", len(seen.Final), len(seen.Copies))
}
