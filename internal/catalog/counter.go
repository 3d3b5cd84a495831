package catalog

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace-io/millrace/internal/meta"
)

// These name the sequences that topics' and producers' ids come from.
const (
	TopicSequence    = "topic"
	ProducerSequence = "producer"
)

type counter struct {
	Name string `json:"name"`
	Last uint64 `json:"last,omitempty"`
}

// Reserve claims n numbers of the named sequence, which starts at 1, and
// returns the first. No number is ever claimed twice.
func (c *Catalog) Reserve(ctx context.Context, name string, n uint64) (uint64, error) {
	for {
		now := c.counters.Get(name)
		_, err := c.Commit(ctx,
			[]meta.Condition{c.counters.Is(name, now.Revision)},
			c.counters.Put(counter{Name: name, Last: now.Value.Last + n}))
		if err == nil {
			return now.Value.Last + 1, nil
		}
		if !errors.Is(err, meta.ErrConflict) {
			return 0, fmt.Errorf("reserve %s ids: %w", name, err)
		}
	}
}

// Sequence hands out unique numbers, reserving them a block at a time so that
// most cost no transaction. It is safe for concurrent use.
type Sequence struct {
	catalog *Catalog
	name    string
	block   uint64
	spare   chan span // holds one span; taking it is taking the lock
}

type span struct{ next, end uint64 }

// Sequence returns a source of the named sequence's numbers.
func (c *Catalog) Sequence(name string, block uint64) *Sequence {
	s := &Sequence{catalog: c, name: name, block: block, spare: make(chan span, 1)}
	s.spare <- span{}
	return s
}

// Next returns a number that nobody else has been or will be given.
func (s *Sequence) Next(ctx context.Context) (uint64, error) {
	var spare span
	select {
	case spare = <-s.spare:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	defer func() { s.spare <- spare }()
	if spare.next == spare.end {
		first, err := s.catalog.Reserve(ctx, s.name, s.block)
		if err != nil {
			return 0, err
		}
		spare = span{first, first + s.block}
	}
	spare.next++
	return spare.next - 1, nil
}
