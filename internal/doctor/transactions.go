package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/api"
	"github.com/millrace-io/millrace/internal/broker"
	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/txn"
	"github.com/millrace-io/millrace/internal/words"
)

// examineTransactions reports those that a coordinator has kept open for long.
func (n *namespace) examineTransactions(ctx context.Context) {
	// The rest of the namespace waits for this, and must be left some time.
	ctx, cancel := context.WithTimeout(ctx, firstLook/2)
	defer cancel()
	active, err := n.caller.ActiveTransactions(ctx)
	if err != nil {
		n.skip("the open transactions: %v.", err)
		return
	}
	slices.SortStableFunc(active, func(a, b broker.Transaction) int { return a.Started.Compare(b.Started) })
	n.active = active
	for _, t := range active {
		if !strings.HasPrefix(t.ID, n.Prefix) {
			continue
		}
		if n.examined.Transactions++; time.Since(t.Started) >= n.Behind {
			n.report(n.longTransaction(t))
		}
	}
}

func (n *namespace) longTransaction(t broker.Transaction) api.Problem {
	age := time.Since(t.Started)
	p := api.Problem{
		Kind: api.KindTransaction, Severity: api.Warning, Namespace: n.caller.Namespace(), Transaction: t.ID,
		Summary:  fmt.Sprintf("Transaction %s has not ended after %s, and readers of committed messages wait for it.", shown(t.ID), lasting(age)),
		Evidence: []string{fmt.Sprintf("It is %s, for producer %d, and began at %s.", t.State, t.Producer, t.Started.UTC().Format(time.RFC3339))},
		Next:     n.end(t),
	}
	switch t.State {
	case txn.Open:
		p.Cause = fmt.Sprintf("Its producer has neither committed nor aborted it, and may have hung or died. It times out in %s.", lasting(max(0, t.Timeout-age)))
	case txn.Prepared:
		p.Cause = "It is prepared for a two-phase commit, and its application has not said how it ends. It never times out."
	default:
		p.Cause = "It is decided, but not all of its partitions have been told yet."
	}
	var places []string
	for _, at := range t.Partitions {
		places = append(places, fmt.Sprintf("%s[%d]", at.Topic, at.Index))
	}
	if len(places) > 0 {
		p.Topic, p.Evidence = t.Partitions[0].Topic, append(p.Evidence, fmt.Sprintf("It holds %s.", words.List("partition", places)))
	}
	if t.Offsets {
		p.Evidence = append(p.Evidence, "It commits a group's offsets too, and new members of that group wait for them.")
	}
	return p
}

// end returns the ways to end a transaction.
func (n *namespace) end(t broker.Transaction) []api.Step {
	switch t.State {
	case txn.Open:
		return []api.Step{destructive(n.run("Restart its producer, which aborts it. Or abort it here, which discards its messages and fences the producer.", "txn abort", t.ID))}
	case txn.Prepared:
		return []api.Step{
			advise("Restart its application, which knows the outcome. Failing that, look in the other system that it wrote to."),
			n.run("If it committed there, commit it here.", "txn resolve --commit", t.ID),
			destructive(n.run("If it did not, abort it.", "txn resolve --abort", t.ID)),
		}
	}
	return []api.Step{run("It ends by itself once its partitions are served. See which are not.", "status", "")}
}

// holder returns the oldest active transaction in a partition, or nil.
func (n *namespace) holder(topic string, index int32) *broker.Transaction {
	for i, t := range n.active {
		if slices.Contains(t.Partitions, broker.TxnPartition{Topic: topic, Index: index}) {
			return &n.active[i]
		}
	}
	return nil
}

// heldLong spares busy topics, where something is always open, the search for a
// hanging transaction. In doubt it says yes.
func (n *namespace) heldLong(ctx context.Context, topic *catalog.Topic, index int32, stable int64) bool {
	first, err := n.caller.FirstUnread(ctx, topic.Partition(index), stable)
	return err != nil || first.Waited >= n.Behind
}

// findHanging reports the transactions that no coordinator knows of.
func (n *namespace) findHanging(ctx context.Context, topic *catalog.Topic, bounds []partition.Bounds) {
	hanging, err := n.caller.HangingTransactions(ctx, topic.ShortName())
	if err != nil {
		n.skip("topic %s, for hanging transactions: %v.", topic.ShortName(), err)
	}
	for _, h := range hanging {
		p := api.Problem{
			Kind: api.KindTransaction, Severity: api.Critical, Namespace: n.caller.Namespace(), Topic: h.Topic,
			Summary:  fmt.Sprintf("A transaction hangs in partition %d of %s, and readers of committed messages will never pass it.", h.Index, h.Topic),
			Cause:    "No coordinator knows of it, so it will neither end nor time out. That follows a loss of the coordinator's data.",
			Evidence: []string{fmt.Sprintf("Producer %d has had it open from offset %d on.", h.Producer, h.Start)},
			Next: []api.Step{destructive(n.run("Abort it, which discards its own messages and no others.", "txn abort", "",
				Flag("--topic", h.Topic), Flag("-p", h.Index), Flag("--producer", h.Producer)))},
		}
		if int(h.Index) < len(bounds) {
			p.Evidence = append(p.Evidence, fmt.Sprintf("The partition ends at offset %d.", bounds[h.Index].End))
		}
		n.report(p)
	}
}
