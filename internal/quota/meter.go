package quota

import (
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/words"
)

// meter is what one subject uses on this node.
type meter struct {
	subject catalog.Subject
	// full is the answer to a publish while the subject's storage is used up.
	full atomic.Pointer[error]

	mu      sync.Mutex
	limits  limits
	buckets [rates]bucket
	// newcomers is when an account that has never been charged may go on. They all
	// take one turn between them, as if they were one connection. So requests that
	// each come on their own neither escape the limit, nor starve behind
	// connections that keep the buckets in debt.
	newcomers [flows]time.Duration
	// messageBytes is the mean size of a message in the last charge.
	messageBytes [flows]float64
	usedAt       time.Duration
}

// charge returns how long the flow then needs to be out of debt.
func (m *meter) charge(now time.Duration, f Flow, bytes, messages int64, newcomer bool) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.buckets[f.bytes()].charge(now, bytes)
	m.buckets[f.messages()].charge(now, messages)
	if m.usedAt = now; messages > 0 {
		m.messageBytes[f] = float64(bytes) / float64(messages)
	}
	debt, _ := m.debt(now, f)
	if newcomer {
		m.newcomers[f] = now + debt
	}
	return debt
}

// debt returns the longer of the flow's two debts. It needs m.mu.
func (m *meter) debt(now time.Duration, f Flow) (time.Duration, Resource) {
	bytes, messages := m.buckets[f.bytes()].debt(now), m.buckets[f.messages()].debt(now)
	if messages > bytes {
		return messages, f.messages()
	}
	return bytes, f.bytes()
}

// hold returns what keeps back an account whose turn comes at the time given, or
// 0 for a newcomer. The turn comes early if the debt is paid early.
func (m *meter) hold(now time.Duration, f Flow, turn time.Duration) Throttled {
	m.mu.Lock()
	defer m.mu.Unlock()
	if turn == 0 {
		turn = m.newcomers[f]
	}
	debt, r := m.debt(now, f)
	return Throttled{m.subject, r, m.limits[r], max(0, min(debt, turn-now))}
}

// room returns how much the next delivery should hold at most. A limit on either
// of bytes and messages bounds both, by the size that messages have had.
func (m *meter) room(now time.Duration) (bytes, messages float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	of := func(r Resource) float64 {
		b := &m.buckets[r]
		if b.share == 0 {
			return math.Inf(1)
		}
		return max(b.level(now), b.share*smallestTurn.Seconds())
	}
	bytes, messages = of(BytesOut), of(MessagesOut)
	size := m.messageBytes[Out]
	if size == 0 && !math.IsInf(min(bytes, messages), 1) {
		return 1, 1 // One delivery tells the size.
	}
	return min(bytes, messages*max(1, size)), min(messages, bytes/max(1, size))
}

// smallestTurn is the least worth of a delivery to a client that is held back.
const smallestTurn = 100 * time.Millisecond

// judgeStorage needs m.mu.
func (m *meter) judgeStorage(storedBytes int64) {
	limit := m.limits[Storage]
	if limit == unlimited || storedBytes < limit {
		m.full.Store(nil)
		return
	}
	m.full.Store(new(fmt.Errorf("%w: %s may have %s, and holds %s; delete, trim or acknowledge messages, or have the quota raised",
		ErrExceeded, m.subject, Storage.amount(limit), words.Bytes(storedBytes))))
}
