// Package temporary keeps the queues that replies come back on.
//
// Such a queue lives in the memory of the node that made it, until its owner
// closes it. Its address names that node, so any node can send to it without the
// metadata store, and cannot be guessed. Delivery is in order and at most once.
package temporary

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/message"
	"github.com/millrace-io/millrace/internal/rpc"
	"github.com/millrace-io/millrace/internal/words"
)

// The limits on what waits to be received. MaxQueues and maxNodeBytes are a node's.
const (
	MaxQueues     = 10_000
	MaxQueueBytes = 4 << 20
	maxNodeBytes  = 64 << 20
	// overheadBytes is counted for each message and header.
	overheadBytes = 256
)

// prefix has a colon, which no topic's name has.
const prefix = "temp:"

var (
	// ErrGone means that a queue has been closed, or never was.
	ErrGone = errors.New("there is no such temporary queue: its owner has stopped waiting")
	// ErrFull refuses a message or a queue until others have gone.
	ErrFull = errors.New("there is no room in the temporary queues")
	// ErrInvalid refuses an address or a message.
	ErrInvalid = errors.New("not valid for a temporary queue")
	// ErrUnavailable means that the queue's node did not answer. It may have the message.
	ErrUnavailable = errors.New("the temporary queue's node cannot be reached")
)

// Config describes a Queues. Server and Client are nil on a node with no peers.
type Config struct {
	Self    func() catalog.NodeID
	Catalog *catalog.Catalog
	Server  *rpc.Server
	Client  *rpc.Client
}

// Queues is a node's temporary queues, and its way to the other nodes'. It is safe
// for concurrent use, and runs no goroutine.
type Queues struct {
	config Config

	mu     sync.Mutex
	queues map[string]*Queue
	bytes  int
}

// Queue is one temporary queue. The mutex of its Queues guards it.
type Queue struct {
	home               *Queues
	namespace, address string
	waiting            []message.Message
	bytes              int
	// changed is closed when a message arrives or the queue closes.
	changed chan struct{}
}

type envelope struct {
	Namespace string          `json:"namespace"`
	Address   string          `json:"address"`
	Message   message.Message `json:"message"`
}

const sendCall = "temporary.send"

// New returns a node's queues, and has them answer other nodes' calls.
func New(config Config) *Queues {
	t := &Queues{config: config, queues: map[string]*Queue{}}
	if config.Server != nil {
		rpc.RegisterError("temporary.gone", ErrGone)
		rpc.RegisterError("temporary.full", ErrFull)
		rpc.Handle(config.Server, sendCall, func(_ context.Context, e envelope) (struct{}, error) { return struct{}{}, t.add(e) })
	}
	return t
}

// IsAddress tells a temporary queue's address from a topic's name.
func IsAddress(name string) bool { return strings.HasPrefix(name, prefix) }

// Open makes a queue, which the caller must Close when its connection ends.
func (t *Queues) Open(namespace string) (*Queue, error) {
	q := &Queue{home: t, namespace: namespace, address: fmt.Sprintf("%s%d:%s", prefix, t.config.Self(), rand.Text()), changed: make(chan struct{})}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.queues) == MaxQueues {
		return nil, fmt.Errorf("%w: the node has %d of them", ErrFull, MaxQueues)
	}
	t.queues[q.address] = q
	return q, nil
}

// Send adds a message to a queue on any node. The message is only borrowed.
func (t *Queues) Send(ctx context.Context, namespace, address string, m message.Message) error {
	digits, _, found := strings.Cut(strings.TrimPrefix(address, prefix), ":")
	id, err := strconv.ParseInt(digits, 10, 32)
	switch {
	case !IsAddress(address) || !found || err != nil:
		return fmt.Errorf("%w: %.100q is not an address", ErrInvalid, address)
	case m.DeliverAt != 0 || m.ExpectOffset != nil:
		return fmt.Errorf("%w: it has no delayed delivery and no offsets", ErrInvalid)
	case sizeOf(m) > MaxQueueBytes:
		return fmt.Errorf("%w: the message is larger than %s", ErrInvalid, words.Bytes(MaxQueueBytes))
	case m.Timestamp == 0:
		m.Timestamp = time.Now().UnixMilli()
	}
	if catalog.NodeID(id) == t.config.Self() {
		return t.add(envelope{namespace, address, m.Clone()})
	}
	node := t.config.Catalog.Nodes.Get(catalog.NodeID(id))
	if !node.Exists() {
		return ErrGone
	}
	_, err = rpc.Call[struct{}](ctx, t.config.Client, node.Value.Peer, sendCall, envelope{namespace, address, m})
	if err != nil && !errors.Is(err, ErrGone) && !errors.Is(err, ErrFull) {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return err
}

func sizeOf(m message.Message) int {
	size := overheadBytes + len(m.Key) + len(m.Value)
	for _, h := range m.AllHeaders() {
		size += overheadBytes + len(h.Name) + len(h.Value)
	}
	return size
}

func (t *Queues) add(e envelope) error {
	size := sizeOf(e.Message)
	t.mu.Lock()
	defer t.mu.Unlock()
	q := t.queues[e.Address]
	switch {
	case q == nil || q.namespace != e.Namespace:
		return ErrGone
	case q.bytes+size > MaxQueueBytes:
		return fmt.Errorf("%w: this one holds %s at most", ErrFull, words.Bytes(MaxQueueBytes))
	case t.bytes+size > maxNodeBytes:
		return fmt.Errorf("%w: a node's hold %s at most", ErrFull, words.Bytes(maxNodeBytes))
	}
	q.waiting, q.bytes, t.bytes = append(q.waiting, e.Message), q.bytes+size, t.bytes+size
	close(q.changed)
	q.changed = make(chan struct{})
	return nil
}

// Address is what a message's ReplyTo should be.
func (q *Queue) Address() string { return q.address }

// Receive waits for the oldest message that has not expired, and removes it.
func (q *Queue) Receive(ctx context.Context) (message.Message, error) {
	for {
		m, changed, err := q.take()
		if changed == nil {
			return m, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return message.Message{}, context.Cause(ctx)
		}
	}
}

// take returns a channel to wait on if the queue is open and empty.
func (q *Queue) take() (_ message.Message, changed <-chan struct{}, _ error) {
	t := q.home
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(q.waiting) > 0 {
		m := q.waiting[0]
		q.waiting[0], q.waiting = message.Message{}, q.waiting[1:]
		size := sizeOf(m)
		if q.bytes, t.bytes = q.bytes-size, t.bytes-size; m.ExpiresAt == 0 || m.ExpiresAt > time.Now().UnixMilli() {
			return m, nil, nil
		}
	}
	if t.queues[q.address] == nil {
		return message.Message{}, nil, ErrGone
	}
	return message.Message{}, q.changed, nil
}

// Close deletes the queue and its messages. It may be called again.
func (q *Queue) Close() {
	t := q.home
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queues[q.address] != nil {
		delete(t.queues, q.address)
		t.bytes, q.bytes, q.waiting = t.bytes-q.bytes, 0, nil
		close(q.changed)
	}
}
