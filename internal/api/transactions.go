package api

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Transaction is a transactional id, and its latest transaction.
type Transaction struct {
	ID    string `json:"id"`
	State string `json:"state"`
	// Active means that it has begun and not yet ended everywhere.
	Active         bool    `json:"active"`
	Producer       int64   `json:"producer"`
	Epoch          int16   `json:"epoch"`
	Coordinator    int32   `json:"coordinator"`
	TimeoutSeconds float64 `json:"timeoutSeconds"`
	// Started is left out if no transaction has begun.
	Started time.Time `json:"started,omitzero"`
	Updated time.Time `json:"updated"`
	// Partitions maps a topic to the partitions that take part.
	Partitions map[string][]int32 `json:"partitions"`
	// Offsets means that it also commits a subscription's offsets.
	Offsets bool `json:"offsets"`
}

// TransactionFilter narrows a listing.
type TransactionFilter struct {
	Prefix string
	// Topic keeps only those that write to it.
	Topic string
	// All keeps those that are not active too.
	All bool
}

// TransactionPage is part of a namespace's transactions, in order of id.
type TransactionPage struct {
	Transactions []Transaction `json:"transactions"`
	// Next, unless this is the last page, is the `after` that gets the next.
	Next string `json:"next,omitempty"`
}

// Outcome is how a transaction ends.
type Outcome string

// The two outcomes.
const (
	Commit Outcome = "commit"
	Abort  Outcome = "abort"
)

// Resolution decides a prepared transaction.
type Resolution struct {
	Outcome Outcome `json:"outcome"`
}

// EndedTransaction is a transaction as it was before an operator ended it.
type EndedTransaction struct {
	Before  Transaction `json:"before"`
	Outcome Outcome     `json:"outcome"`
	DryRun  bool        `json:"dryRun"`
}

// Hanging is a transaction that is open in a partition, and that no coordinator
// will end.
type Hanging struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Producer  int64  `json:"producer"`
	Epoch     int16  `json:"epoch"`
	// Start is its first offset.
	Start     int64     `json:"start"`
	LastWrite time.Time `json:"lastWrite"`
}

// HangingList is the hanging transactions of a topic or a namespace.
type HangingList struct {
	Hanging []Hanging `json:"hanging"`
}

// HangingAbort names a hanging transaction. Every field is needed.
type HangingAbort struct {
	Topic     string `json:"topic"`
	Partition *int32 `json:"partition"`
	Producer  *int64 `json:"producer"`
}

// AbortedHanging is a hanging transaction as it was before it was aborted.
type AbortedHanging struct {
	Before Hanging `json:"before"`
	DryRun bool    `json:"dryRun"`
}

func (c *Client) transactionsPath() string { return "/v1/namespaces/" + c.namespace + "/transactions" }

func (c *Client) transactionPath(id string) string { return c.transactionsPath() + "/" + escape(id) }

func (c *Client) hangingPath() string {
	return "/v1/namespaces/" + c.namespace + "/hanging-transactions"
}

// Transactions returns a page of the transactions that pass filter.
func (c *Client) Transactions(ctx context.Context, filter TransactionFilter, after string) (TransactionPage, error) {
	query := url.Values{"prefix": {filter.Prefix}, "topic": {filter.Topic}, "all": {strconv.FormatBool(filter.All)}, "after": {after}}
	return call[TransactionPage](ctx, c, http.MethodGet, c.transactionsPath()+"?"+query.Encode(), nil)
}

// Transaction returns a transactional id's latest transaction.
func (c *Client) Transaction(ctx context.Context, id string) (Transaction, error) {
	return call[Transaction](ctx, c, http.MethodGet, c.transactionPath(id), nil)
}

// AbortTransaction aborts an open transaction, and fences its producer.
func (c *Client) AbortTransaction(ctx context.Context, id string, dryRun bool) (EndedTransaction, error) {
	return call[EndedTransaction](ctx, c, http.MethodPost, c.transactionPath(id)+"/abort"+dryRunQuery(dryRun), nil)
}

// ResolveTransaction commits or aborts a prepared transaction.
func (c *Client) ResolveTransaction(ctx context.Context, id string, outcome Outcome, dryRun bool) (EndedTransaction, error) {
	return call[EndedTransaction](ctx, c, http.MethodPost, c.transactionPath(id)+"/resolve"+dryRunQuery(dryRun), Resolution{outcome})
}

// HangingTransactions searches a topic, or all of them if it is empty.
func (c *Client) HangingTransactions(ctx context.Context, topic string) ([]Hanging, error) {
	list, err := call[HangingList](ctx, c, http.MethodGet, c.hangingPath()+"?"+url.Values{"topic": {topic}}.Encode(), nil)
	return list.Hanging, err
}

// AbortHanging aborts a hanging transaction in one partition.
func (c *Client) AbortHanging(ctx context.Context, which HangingAbort, dryRun bool) (AbortedHanging, error) {
	return call[AbortedHanging](ctx, c, http.MethodPost, c.hangingPath()+"/abort"+dryRunQuery(dryRun), which)
}
