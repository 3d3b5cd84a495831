package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

func newTransactionID() string { return "millrace-produce-" + strings.ToLower(rand.Text()[:12]) }

// runAtomically is run in one transaction, which is aborted unless all of the
// input is published.
func (p *publisher) runAtomically(ctx context.Context, result *outcome, read messageReader) error {
	result.Transaction = p.transaction
	if err := p.client.BeginTransaction(); err != nil {
		return explainRefusal(err)
	}
	var sent outcome
	firstLine := 0
	err := p.run(ctx, &sent, func(ctx context.Context, add func(message) error) error {
		return read(ctx, func(m message) error {
			if firstLine == 0 {
				firstLine = m.line
			}
			return add(m)
		})
	})

	// An interrupt must not leave the transaction to hold readers back.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.timeout)
	defer cancel()
	if err != nil {
		return errors.Join(err, p.abort(ctx))
	}
	if sent.Published == 0 {
		return nil
	}
	switch err := p.client.EndTransaction(ctx, kgo.TryCommit); {
	case isLostTransaction(err), errors.Is(err, kerr.OperationNotAttempted):
		return errors.Join(explainRefusal(err), p.abort(ctx))
	case err != nil:
		result.LastLine, result.Unknown = sent.LastLine, []lineRange{{firstLine, sent.LastLine}}
		return fmt.Errorf("the commit was not confirmed: %w", err)
	}
	result.Published, result.LastLine = sent.Published, sent.LastLine
	p.awaitEnd(ctx)
	return nil
}

func (p *publisher) abort(ctx context.Context) error {
	err := p.client.AbortBufferedRecords(ctx)
	if err == nil {
		err = p.client.EndTransaction(ctx, kgo.TryAbort)
	}
	if err != nil && !isLostTransaction(err) {
		return fmt.Errorf("the transaction may hold readers back until it times out, or until 'millrace txn abort %s'", p.transaction)
	}
	p.awaitEnd(ctx)
	return nil
}

// awaitEnd lets the next command see the outcome, which is answered before it
// reaches the partitions. It is decided, so giving up here loses nothing.
func (p *publisher) awaitEnd(ctx context.Context) {
	for pause := time.Millisecond; ctx.Err() == nil; pause = min(2*pause, retryInterval) {
		if t, err := p.api.Transaction(ctx, p.transaction); err != nil || !t.Active {
			return
		}
		time.Sleep(pause)
	}
}

// isLostTransaction reports whether the server has aborted the transaction, or
// will take nothing but an abort.
func isLostTransaction(err error) bool {
	return errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch) ||
		errors.Is(err, kerr.InvalidTxnState) || errors.Is(err, kerr.TransactionAbortable)
}
