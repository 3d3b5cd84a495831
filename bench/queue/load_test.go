package main

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// channel is a broker that delivers each message as often as copies says.
type channel struct {
	*load
	queue  chan []byte
	copies func(n uint64) int
}

func (c channel) publish(_ context.Context, body []byte) error {
	for range c.copies(binary.LittleEndian.Uint64(body)) {
		c.queue <- slices.Clone(body)
	}
	c.confirm(nil)
	return nil
}

func (c channel) consume(ctx context.Context) error {
	for pause(ctx, time.Millisecond) {
		select {
		case body := <-c.queue:
			c.receive(body)
		case <-ctx.Done():
		}
	}
	return nil
}

func (channel) close() error { return nil }

func runOn(t *testing.T, copiesOfSeven int) (r result, err error) {
	synctest.Test(t, func(t *testing.T) {
		ctx, fail := context.WithCancelCause(t.Context())
		defer fail(nil)
		l := newLoad(options{size: headerBytes, warmUp: time.Second, duration: time.Second}, fail)
		r, err = l.run(ctx, channel{l, make(chan []byte, 2*window), func(n uint64) int {
			if n == 7 {
				return copiesOfSeven
			}
			return 1
		}})
	})
	return r, err
}

func TestTheRateIsWhatConsumersGetThroughAndARepeatCountsOnce(t *testing.T) {
	r, err := runOn(t, 2)
	if want := int64(consumers * 1000); err != nil || r.Repeated != 1 || r.Messages < want-consumers || r.Messages > want+consumers {
		t.Fatalf("got %+v, %v", r, err)
	}
}

func TestALostMessageFailsTheRun(t *testing.T) {
	if _, err := runOn(t, 0); err == nil || !strings.HasSuffix(err.Error(), "number 7") {
		t.Fatalf("got %v", err)
	}
}
