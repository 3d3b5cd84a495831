package catalog

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/millrace-io/millrace/internal/meta"
	"github.com/millrace-io/millrace/internal/partition"
)

// maxBatchEdits bounds a transaction, and so how long applying it holds the
// catalog's lock.
const maxBatchEdits = 2048

// TopicEdit creates, alters or deletes one topic, whole or not at all.
type TopicEdit struct {
	// Name is the topic's full name.
	Name string
	// Plan is given the topic as the cache has it, or nil, and returns what it is
	// to be: nil to delete it, and with no id to create it. Plan is asked again if
	// what it saw was out of date, perhaps on another caller's goroutine.
	Plan func(now *Topic) (*Topic, error)

	// Edit sets these. If Plan refused, Refusal is its error. If the metadata
	// store failed, Failure says how, and the edit may or may not have been made.
	Before, After    *Topic
	Refusal, Failure error

	call *editCall
}

// A Judge may refuse to let a topic be created, when before is nil, or be given more
// partitions. Each sees the edits of one transaction, in order. What it reads of the
// cache stays true until they are made: no other node can add a topic or a
// partition, or change a pin, without that transaction being planned again.
type Judge func(before, after *Topic) error

// SetJudges has each later transaction put before a new Judge.
func (t *Topics) SetJudges(judges func() Judge) { t.judges.Store(&judges) }

func (t *Topics) newJudge() Judge {
	if judges := t.judges.Load(); judges != nil {
		return (*judges)()
	}
	return func(_, _ *Topic) error { return nil }
}

// editor gathers the edits of all of a node's callers into few transactions.
// Whichever caller has the turn commits those that have waited longest.
type editor struct {
	turn chan struct{}

	mu    sync.Mutex
	queue []*TopicEdit
}

type editCall struct {
	left int // guarded by editor.mu
	done chan struct{}
}

// Edit makes edits in order, and returns once the cache shows them. When ctx
// ends, those that have not been sent fail.
func (t *Topics) Edit(ctx context.Context, edits ...*TopicEdit) {
	if len(edits) == 0 {
		return
	}
	e, call := &t.editor, &editCall{left: len(edits), done: make(chan struct{})}
	for _, edit := range edits {
		edit.call = call
	}
	e.mu.Lock()
	e.queue = append(e.queue, edits...)
	e.mu.Unlock()
	for ended := ctx.Done(); ; {
		select {
		case <-call.done:
			return
		case <-ended:
			ended = nil
			e.withdraw(call, context.Cause(ctx))
		case e.turn <- struct{}{}:
			if ctx.Err() != nil {
				e.withdraw(call, context.Cause(ctx))
			}
			if !call.finished() {
				// Others share the transaction, so this caller's going away must not spoil it.
				t.commitNext(context.WithoutCancel(ctx))
			}
			<-e.turn
		}
	}
}

// Put stores topics whatever has their names now. They keep their ids.
func (t *Topics) Put(ctx context.Context, topics ...*Topic) error {
	edits := make([]*TopicEdit, len(topics))
	for i, topic := range topics {
		edits[i] = &TopicEdit{Name: topic.Name, Plan: func(*Topic) (*Topic, error) { return topic, nil }}
	}
	return t.EditAll(ctx, edits...)
}

// Delete deletes whichever topic has a full name.
func (t *Topics) Delete(ctx context.Context, name string) error {
	return t.EditAll(ctx, &TopicEdit{Name: name, Plan: func(*Topic) (*Topic, error) { return nil, nil }})
}

// EditAll is Edit for a caller that wants only the first error.
func (t *Topics) EditAll(ctx context.Context, edits ...*TopicEdit) (err error) {
	t.Edit(ctx, edits...)
	for _, edit := range edits {
		err = cmp.Or(err, edit.Refusal, edit.Failure)
	}
	return err
}

func (c *editCall) finished() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// finish needs editor.mu.
func (edit *TopicEdit) finish(failure error) {
	if edit.Refusal == nil {
		edit.Failure = failure
	}
	if edit.call.left--; edit.call.left == 0 {
		close(edit.call.done)
	}
}

func (e *editor) withdraw(call *editCall, why error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.queue = slices.DeleteFunc(e.queue, func(edit *TopicEdit) bool {
		mine := edit.call == call
		if mine {
			edit.Refusal = nil // it rested on a plan that was given up
			edit.finish(why)
		}
		return mine
	})
}

// commitNext needs the turn. It tries one transaction, and puts back the edits
// that did not fit it, or all of them after a conflict.
func (t *Topics) commitNext(ctx context.Context) {
	e := &t.editor
	e.mu.Lock()
	taken := slices.Clone(e.queue[:min(len(e.queue), maxBatchEdits)])
	clear(e.queue[:len(taken)])
	e.queue = e.queue[len(taken):]
	e.mu.Unlock()

	n, conditions, ops := t.plan(taken)
	for n > 1 && meta.CheckTxn(conditions, ops) != nil {
		n, conditions, ops = t.plan(taken[:n/2])
	}
	var err error
	if len(ops) > 0 {
		_, err = t.catalog.Commit(ctx, conditions, ops...)
	}
	if errors.Is(err, meta.ErrConflict) {
		n = 0
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	for _, edit := range taken[:n] {
		edit.finish(err)
	}
	e.queue = slices.Insert(e.queue, 0, taken[n:]...)
}

// plan returns the transaction for the first n edits.
//
// It reads the counter before any name, and a topic's page along with the topic.
// So if the conditions hold, no topic has been created since, and none that it
// changes has changed.
func (t *Topics) plan(edits []*TopicEdit) (n int, conditions []meta.Condition, ops []meta.Op) {
	c := t.catalog
	ids := c.counters.Get(TopicSequence)
	next, creates := FirstTopicID+partition.TopicID(ids.Value.Last), false
	pages, changed, named := map[pageNumber]*topicPage{}, map[pageNumber]bool{}, map[string]bool{}
	judge := t.newJudge()
	// These need the catalog's lock.
	read := func(number pageNumber) *topicPage {
		if pages[number] == nil {
			pages[number] = new(t.page(number))
		}
		return pages[number]
	}
	write := func(id partition.TopicID, topic *Topic) {
		read(pageOf(id)).topics[id%pageTopics], changed[pageOf(id)] = topic, true
	}
	// An edit touches two pages at most, and the counter is a key too.
	for ; n < len(edits) && len(pages)+3 <= meta.MaxOps && !named[edits[n].Name]; n++ {
		edit := edits[n]
		named[edit.Name] = true
		c.mu.RLock()
		if _, edit.Before, _ = t.byName.Get(edit.Name); edit.Before != nil {
			read(pageOf(edit.Before.ID))
		}
		c.mu.RUnlock()
		if edit.After, edit.Refusal = edit.Plan(edit.Before); edit.Refusal != nil {
			continue
		}
		if edit.After != nil && (edit.Before == nil || edit.After.Partitions > edit.Before.Partitions) {
			if edit.Refusal = judge(edit.Before, edit.After); edit.Refusal != nil {
				continue
			}
			creates = true
		}
		c.mu.RLock()
		if edit.Before != nil {
			write(edit.Before.ID, nil)
		}
		if edit.After != nil {
			after := *edit.After
			after.ID, after.Name, after.revision = cmp.Or(after.ID, next), edit.Name, 0
			creates = creates || edit.Before == nil || edit.Before.ID != after.ID
			next, edit.After = max(next, after.ID+1), &after
			write(after.ID, &after)
		}
		c.mu.RUnlock()
	}

	for _, number := range slices.Sorted(maps.Keys(pages)) {
		if page := pages[number]; changed[number] {
			conditions, ops = append(conditions, meta.Condition{Key: number.key(), Revision: page.revision}), append(ops, page.op(number))
		}
	}
	if creates {
		conditions = append(conditions, c.counters.Is(TopicSequence, ids.Revision))
		ops = append(ops, c.counters.Put(counter{Name: TopicSequence, Last: uint64(next - FirstTopicID)}))
	}
	return n, conditions, ops
}
