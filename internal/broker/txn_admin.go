package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/rpc"
	"github.com/millrace-io/millrace/internal/tenure"
	"github.com/millrace-io/millrace/internal/txn"
)

// Transaction is a transactional id, and its latest transaction.
type Transaction struct {
	ID       string
	State    txn.State
	Producer int64
	Epoch    int16
	Timeout  time.Duration
	// Started is zero if the producer has begun no transaction.
	Started, Updated time.Time
	Coordinator      catalog.NodeID
	// Partitions is those of an active transaction, less any of deleted topics.
	Partitions []TxnPartition
	// Offsets says that it also commits groups' offsets, which OffsetPartitions of
	// catalog.Groups hold.
	Offsets          bool
	OffsetPartitions []int32
}

// TxnPartition is a partition, by its topic's short name.
type TxnPartition struct {
	Topic string
	Index int32
}

type listTxnsRequest struct {
	Namespace  string `json:"namespace"`
	Index      int32  `json:"index"`
	OnlyActive bool   `json:"onlyActive,omitempty"`
}

type abortTxnRequest struct {
	Key    txn.Key      `json:"key"`
	Only   txn.Producer `json:"only"`
	DryRun bool         `json:"dryRun,omitempty"`
}

type resolveTxnRequest struct {
	Key    txn.Key `json:"key"`
	Commit bool    `json:"commit"`
	DryRun bool    `json:"dryRun,omitempty"`
}

var (
	listTxnsCall = ownerCall[listTxnsRequest, []txn.Description]{"txn.list",
		func(b *Broker, ctx context.Context, r listTxnsRequest) ([]txn.Description, error) {
			return b.config.Transactions.List(ctx, r.Namespace, r.Index, r.OnlyActive)
		}}
	describeTxnCall = ownerCall[txn.Key, txn.Description]{"txn.describe",
		func(b *Broker, ctx context.Context, key txn.Key) (txn.Description, error) {
			return b.config.Transactions.Describe(ctx, key)
		}}
	abortTxnCall = ownerCall[abortTxnRequest, txn.Description]{"txn.abort",
		func(b *Broker, ctx context.Context, r abortTxnRequest) (txn.Description, error) {
			return b.config.Transactions.Abort(ctx, r.Key, r.Only, r.DryRun)
		}}
	resolveTxnCall = ownerCall[resolveTxnRequest, txn.Description]{"txn.resolve",
		func(b *Broker, ctx context.Context, r resolveTxnRequest) (txn.Description, error) {
			return b.config.Transactions.Resolve(ctx, r.Key, r.Commit, r.DryRun)
		}}
)

func (b *Broker) transaction(namespace string, d txn.Description) Transaction {
	leader, _ := b.Leader(txn.Key{Namespace: namespace, ID: d.ID}.Partition())
	t := Transaction{
		ID: d.ID, State: d.State, Producer: d.Producer.ID, Epoch: d.Producer.Epoch, Timeout: d.Timeout,
		Started: d.Started, Updated: d.Updated, Coordinator: leader.Node,
	}
	for _, id := range d.Participants {
		if topic := b.config.Catalog.TopicByID(id.Topic); topic == catalog.Groups {
			t.Offsets, t.OffsetPartitions = true, append(t.OffsetPartitions, id.Index)
		} else if topic != nil {
			t.Partitions = append(t.Partitions, TxnPartition{ShortName(topic), id.Index})
		}
	}
	slices.SortStableFunc(t.Partitions, func(a, b TxnPartition) int { return cmp.Compare(a.Topic, b.Topic) })
	return t
}

func (b *Broker) transactions(namespace string, list []txn.Description) []Transaction {
	all := make([]Transaction, len(list))
	for i, d := range list {
		all[i] = b.transaction(namespace, d)
	}
	slices.SortFunc(all, func(a, b Transaction) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// LocalTransactions lists the namespace's ids that this node coordinates.
func (b *Broker) LocalTransactions(ctx context.Context, namespace string) ([]Transaction, error) {
	var all []txn.Description
	for index := range catalog.Transactions.Partitions {
		if leader, _ := b.Leader(catalog.Transactions.Partition(index)); leader.Node == b.Self() {
			list, err := b.config.Transactions.List(ctx, namespace, index, false)
			if err != nil {
				return nil, err
			}
			all = append(all, list...)
		}
	}
	return b.transactions(namespace, all), nil
}

// Transactions lists a namespace's transactional ids in order, from any node.
func (b *Broker) Transactions(ctx context.Context, namespace string) ([]Transaction, error) {
	list, err := b.listTxns(ctx, namespace, false)
	return b.transactions(namespace, list), err
}

func (b *Broker) listTxns(ctx context.Context, namespace string, onlyActive bool) ([]txn.Description, error) {
	if err := cmp.Or(CheckNamespace(namespace), b.placeTxns(ctx)); err != nil {
		return nil, err
	}
	lists := make([][]txn.Description, catalog.Transactions.Partitions)
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(maxPeerCalls)
	for index := range catalog.Transactions.Partitions {
		calls.Go(func() (err error) {
			lists[index], err = listTxnsCall.at(ctx, b, catalog.Transactions.Partition(index), listTxnsRequest{namespace, index, onlyActive})
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return nil, fmt.Errorf("list transactions: %w", unreached(err))
	}
	return slices.Concat(lists...), nil
}

// unreached counts a failure to reach a partition's owner as a coordinator's.
func unreached(err error) error {
	if errors.Is(err, rpc.ErrUnreachable) || errors.Is(err, partition.ErrNotOwner) {
		return fmt.Errorf("%w: %w", tenure.ErrUnavailable, err)
	}
	return err
}

// askTxn makes a call about one id on its coordinator.
func askTxn[Req any](ctx context.Context, b *Broker, key txn.Key, call ownerCall[Req, txn.Description], req Req) (Transaction, error) {
	if err := cmp.Or(CheckNamespace(key.Namespace), key.Check(), b.placeTxns(ctx)); err != nil {
		return Transaction{}, err
	}
	d, err := call.at(ctx, b, key.Partition(), req)
	if err != nil {
		return Transaction{}, fmt.Errorf("transaction %s: %w", key.ID, unreached(err))
	}
	return b.transaction(key.Namespace, d), nil
}

// DescribeTransaction returns an id's state, from any node.
func (b *Broker) DescribeTransaction(ctx context.Context, namespace, id string) (Transaction, error) {
	key := txn.Key{Namespace: namespace, ID: id}
	return askTxn(ctx, b, key, describeTxnCall, key)
}

// AbortTransaction aborts an open transaction from any node, and fences its
// producer. It returns what the transaction was, once readers can move on.
func (b *Broker) AbortTransaction(ctx context.Context, namespace, id string, dryRun bool) (before Transaction, err error) {
	key := txn.Key{Namespace: namespace, ID: id}
	return askTxn(ctx, b, key, abortTxnCall, abortTxnRequest{key, txn.NoProducer, dryRun})
}

// ResolveTransaction is AbortTransaction for a prepared one, which may also commit.
func (b *Broker) ResolveTransaction(ctx context.Context, namespace, id string, commit, dryRun bool) (before Transaction, err error) {
	key := txn.Key{Namespace: namespace, ID: id}
	return askTxn(ctx, b, key, resolveTxnCall, resolveTxnRequest{key, commit, dryRun})
}
