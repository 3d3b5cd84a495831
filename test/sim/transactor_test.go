package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/group"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/txn"
)

const namespace = "public/default"

// transactor runs one transactional id's transactions, one after another. Each
// may store its serial number as a group's offset.
type transactor struct {
	*client
	key   txn.Key
	group group.Key
	// bumps is KIP-890: a write adds its own partition, and each transaction has a
	// new epoch.
	bumps   bool
	timeout time.Duration
	// session is nil if the next transaction needs a new producer.
	session *session

	// offsets is each transaction that has sent one. The books' mutex guards it.
	offsets []*offsetCommit
}

type offsetCommit struct {
	*transaction
	acknowledged bool
}

func newTransactor(c *client, index int) *transactor {
	// Names are drawn, so that coordinators fall on any shard.
	name := fmt.Sprintf("writer%d-%d", index, c.dice.intN(1000))
	return &transactor{
		client: c, key: txn.Key{Namespace: namespace, ID: name}, group: group.Key{Namespace: namespace, Name: "of-" + name},
		bumps: index%2 == int(c.seed%2), timeout: pick(c.dice, time.Second, 3*time.Second, 10*time.Second),
	}
}

// run commits once more after the faults.
func (t *transactor) run(ctx context.Context) {
	for t.rest(ctx) {
		_ = t.transact(pick(t.dice,
			t.commit, t.commit, t.commit, t.commit, t.commit, t.commit, t.abort, t.abort,
			t.abandon, t.straggle, t.beFenced, t.prepare))
	}
	t.timeout = 10 * time.Second
	t.session = nil
	t.eventually(t.key.ID+" to commit", func() error { return t.transact(t.commit) })
}

// vanish leaves a transaction open, which nothing but its timeout will end.
func (t *transactor) vanish() {
	t.timeout, t.session = pick(t.dice, time.Second, 2*time.Second), nil
	_ = t.transact(func(x *transaction) error { return t.work(x, nil) })
}

func (t *transactor) transact(script func(*transaction) error) error {
	if t.session == nil {
		t.session = t.init(t.client, txn.NoProducer)
	}
	x := &transaction{world: t.world, serial: t.lastID.Add(1)}
	t.note("transaction %d begins: %s, producer %v, bumps %t", x.serial, t.key.ID, t.session.Producer, t.bumps)
	err := script(x)
	t.note("transaction %d is left: %v", x.serial, err)
	return err
}

// isRefusal reports whether to try again would be useless.
func isRefusal(err error) bool {
	return slices.ContainsFunc([]error{
		txn.ErrFenced, txn.ErrUnknownProducer, txn.ErrState, txn.ErrNotAdded, partition.ErrStaleProducer, partition.ErrTxnState,
	}, func(refusal error) bool { return errors.Is(err, refusal) })
}

// insist repeats a call until it succeeds or is refused, or gives up by chance.
func (c *client) insist(what string, giveUp float64, call func() error) (err error) {
	c.eventually(what, func() error {
		if err = call(); errors.Is(err, partition.ErrOutOfSequence) {
			c.fail("%s: %v", what, err)
		}
		if isRefusal(err) || (err != nil && c.dice.chance(giveUp)) {
			return nil
		}
		return err
	})
	return err
}

func (t *transactor) coordinate(c *client, giveUp float64, do func(context.Context, *txn.Coordinator) error) error {
	return c.insist("the coordinator of "+t.key.ID, giveUp, func() error {
		return c.call(t.key.Partition(), func(ctx context.Context, node *services) error { return do(ctx, node.txns) })
	})
}

// init returns nil if who is fenced.
func (t *transactor) init(c *client, who txn.Producer) *session {
	var p txn.Producer
	err := t.coordinate(c, 0, func(ctx context.Context, txns *txn.Coordinator) (err error) {
		p, err = txns.Init(ctx, t.key, who, t.timeout)
		return err
	})
	if err == nil {
		return newSession(p)
	}
	if who == txn.NoProducer {
		t.fail("a new producer cannot have %s: %v", t.key.ID, err)
	}
	return nil
}

// step is one request that a transaction makes of a partition. between runs on the
// server, once the coordinator has been asked and before the write.
type step struct {
	to   partition.ID
	send func(c *client, between func()) error
}

func (t *transactor) writeStep(x *transaction) step {
	p := t.compose(t.session, x, true)
	return step{p.id, func(c *client, between func()) error {
		return c.publish(p, func(ctx context.Context, node *services, publication *broker.Publication) {
			node.broker.Enlist(ctx, publication, t.key.ID, t.bumps)
			between()
		})
	}}
}

func (t *transactor) offsetStep(x *transaction) step {
	id, who, commit := t.group.Partition(), t.session.Producer, &offsetCommit{transaction: x}
	t.books.Lock()
	defer t.books.Unlock()
	t.offsets = append(t.offsets, commit)
	return step{id, func(c *client, between func()) error {
		return c.call(id, func(ctx context.Context, node *services) error {
			number, errs := node.broker.JoinTxn(ctx, t.key.ID, who.ID, who.Epoch, []partition.ID{id}, t.bumps)
			if err := errors.Join(errs...); err != nil {
				return err
			}
			between()
			receipt, err := node.groups.CommitInTxn(ctx, t.group, group.Identity{}, group.NoGeneration,
				partition.Txn{Producer: who.ID, Epoch: who.Epoch, Number: number}, []group.Offset{{Partition: t.books.journals[0].id, Offset: x.serial}})
			if err == nil {
				err = receipt.Wait(ctx)
			}
			t.books.Lock()
			defer t.books.Unlock()
			commit.acknowledged = commit.acknowledged || err == nil
			return err
		})
	}}
}

// readOffset fails while a transaction has an offset pending. Once none has, each
// that had one acknowledged is over, and the latest that committed is the answer.
func (t *transactor) readOffset(c *client) error {
	t.books.Lock()
	settled := slices.DeleteFunc(slices.Clone(t.offsets), func(o *offsetCommit) bool { return !o.acknowledged })
	t.books.Unlock()
	return c.call(t.group.Partition(), func(ctx context.Context, node *services) error {
		offsets, err := node.groups.Offsets(ctx, t.group, []partition.ID{t.books.journals[0].id})
		if err != nil {
			return err
		}
		t.books.Lock()
		defer t.books.Unlock()
		got := offsets[0]
		if i := slices.IndexFunc(t.offsets, func(o *offsetCommit) bool { return o.serial == got.Offset }); i >= 0 {
			t.offsets[i].decide(committed, "its offset was read")
			t.count("offset committed")
		} else if got.Offset != group.NoOffset {
			t.fail("group %s has the offset %d, which nobody sent", t.group, got.Offset)
		}
		if got.Unstable {
			t.count("offset pending")
			return errors.New("a transaction has one pending")
		}
		for _, o := range settled {
			if o.serial > got.Offset {
				o.decide(aborted, "the stable offset of %s was %d", t.group, got.Offset)
			}
		}
		return nil
	})
}

// add is the old protocol's request before each first write.
func (t *transactor) add(s step) error {
	if t.bumps {
		return nil
	}
	return t.coordinate(t.client, 0.1, func(ctx context.Context, txns *txn.Coordinator) error {
		_, err := txns.Add(ctx, t.key, t.session.Producer, []partition.ID{s.to})
		return err
	})
}

// work writes to a few partitions, and perhaps an offset. Once fenced is set, no
// new write may succeed.
func (t *transactor) work(x *transaction, fenced *atomic.Bool) error {
	for left := t.dice.between(2, 4); left > 0; left-- {
		next := t.writeStep
		if left == 1 && t.dice.chance(0.6) {
			next = t.offsetStep
		}
		s, doomed := next(x), fenced != nil && fenced.Load()
		err := t.add(s)
		if err == nil || doomed {
			err = t.insist("partition "+s.to.String()+" to take a write", 0.1, func() error { return s.send(t.client, func() {}) })
		}
		if err != nil {
			return err
		}
		if doomed {
			t.fail("partition %s took a write from transaction %d, whose producer was fenced", s.to, x.serial)
		}
	}
	return nil
}

func (t *transactor) decide(x *transaction, o outcome, witness string, args ...any) {
	t.books.Lock()
	defer t.books.Unlock()
	x.decide(o, witness, args...)
}

// end asks for an outcome. It leaves no session unless it gets it.
func (t *transactor) end(x *transaction, o outcome, giveUp float64) error {
	if o == committed {
		t.books.Lock()
		x.askedAt = time.Now()
		t.books.Unlock()
	}
	s, next := t.session, txn.NoProducer
	err := t.coordinate(t.client, giveUp, func(ctx context.Context, txns *txn.Coordinator) (err error) {
		next, err = txns.End(ctx, t.key, s.Producer, o == committed, t.bumps)
		return err
	})
	switch {
	case err != nil:
		t.session = nil
		return err
	case next != s.Producer:
		t.session = newSession(next)
	}
	t.decide(x, o, "its producer was told so")
	t.count("transaction " + string(o))
	return nil
}

// giveUp aborts with the fate of a write unknown, after which the producer needs a
// new epoch.
func (t *transactor) giveUp(x *transaction) {
	was := t.session.Producer
	if err := t.end(x, aborted, 0.1); err != nil || !t.bumps {
		t.session = t.init(t.client, was)
	}
}

// The rest are the ways in which a transaction may go.

func (t *transactor) commit(x *transaction) error {
	if err := t.work(x, nil); err != nil {
		t.giveUp(x)
		return err
	}
	err := t.end(x, committed, 0.2)
	if isRefusal(err) {
		t.decide(x, aborted, "its commit was refused: %v", err)
	} else if err != nil {
		t.count("commit in doubt")
	}
	return err
}

func (t *transactor) abort(x *transaction) error {
	if err := t.work(x, nil); err != nil {
		t.giveUp(x)
		return err
	}
	return t.end(x, aborted, 0.2)
}

// abandon leaves the transaction to its timeout, or to the next producer.
func (t *transactor) abandon(x *transaction) error {
	err := t.work(x, nil)
	t.session = nil
	time.Sleep(t.dice.upTo(2 * time.Second))
	return err
}

// straggle aborts while a write is held up in a server, so that the write may come
// after its marker, or in the midst of the next transaction.
func (t *transactor) straggle(x *transaction) error {
	s := pick(t.dice, t.writeStep, t.writeStep, t.offsetStep)(x)
	err := t.add(s)
	if err == nil {
		held, hold := context.WithCancel(t.ctx)
		late, delay := t.newClient(t.dice), t.dice.upTo(pick(t.dice, 50*time.Millisecond, time.Second))
		t.clients.Go(func() {
			defer hold()
			if isRefusal(s.send(late, func() { hold(); time.Sleep(delay) })) {
				t.count("late write refused")
			}
		})
		<-held.Done()
	}
	t.giveUp(x)
	return err
}

// beFenced has a successor take the id at some moment, and carries on regardless.
func (t *transactor) beFenced(x *transaction) error {
	var fenced atomic.Bool
	var successor *session
	var fencing sync.WaitGroup
	rival, delay := t.newClient(t.dice), t.dice.upTo(10*(t.diskLatency+t.networkLatency))
	fencing.Go(func() {
		time.Sleep(delay)
		successor = t.init(rival, txn.NoProducer)
		fenced.Store(true)
	})
	err := t.work(x, &fenced)
	if err == nil && t.dice.chance(0.5) {
		fencing.Wait()
		err = t.work(x, &fenced)
	}
	if fenced.Load() {
		t.decide(x, aborted, "its producer was fenced")
		t.count("producer fenced")
	}
	if err == nil || fenced.Load() {
		err = t.end(x, committed, 0.2)
	}
	fencing.Wait()
	t.session = successor
	return err
}

// prepare waits, perhaps past the timeout, between the two phases of a commit.
func (t *transactor) prepare(x *transaction) error {
	err := t.work(x, nil)
	if err == nil {
		err = t.coordinate(t.client, 0, func(ctx context.Context, txns *txn.Coordinator) error {
			return txns.Prepare(ctx, t.key, t.session.Producer)
		})
	}
	if err != nil {
		t.giveUp(x)
		return err
	}
	time.Sleep(t.dice.upTo(2 * time.Second))
	if err := t.end(x, pick(t.dice, committed, committed, aborted), 0); err != nil {
		t.fail("transaction %d was prepared, and cannot be ended: %v", x.serial, err)
	}
	t.count("prepared transaction ended")
	return nil
}
