package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// transactionTimeout is long, so that the server never ends a transaction for us.
	transactionTimeout = 10 * time.Minute
	abortPatience      = 5 * time.Second
)

// commit waits for the messages sent so far, and commits them. due is when the
// last of them was.
func (p *producer) commit(ctx context.Context, sent int64, due time.Duration) {
	p.sent.Store(sent)
	p.committing.Store(true)
	defer p.committing.Store(false)
	err := p.client.Flush(ctx)
	if ctx.Err() != nil {
		return // a message has failed, or the run is interrupted
	}
	if err == nil {
		err = p.client.EndTransaction(ctx, kgo.TryCommit)
	}
	// No promise is left to own lastAcked.
	if p.lastAcked = p.now(); p.measuring {
		p.commits++
		p.commitLatency.add(p.lastAcked - due)
	}
	if err == nil {
		err = p.client.BeginTransaction()
	}
	if err != nil {
		p.fail(fmt.Errorf("commit a transaction: %w", err))
	}
	p.committed.Store(sent)
}

// readable returns how many messages the consumer could have received.
func (p *producer) readable() int64 {
	if p.Transaction > 0 {
		return p.committed.Load()
	}
	return p.acked.Load()
}

// close aborts the transaction that a run cut short has left open.
func (p *producer) close(ctx context.Context) {
	defer p.client.Close()
	if p.Transaction == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortPatience)
	defer cancel()
	if p.client.AbortBufferedRecords(ctx) == nil {
		_ = p.client.EndTransaction(ctx, kgo.TryAbort) // failing that, it times out
	}
}
