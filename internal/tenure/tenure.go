package tenure

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"log/slog"
	"sync"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
)

// Home returns the partition of a system topic that stores a subject. The hash is
// part of the stored format, and must never change.
func Home(topic *catalog.Topic, namespace, name string) partition.ID {
	sum := sha256.Sum256([]byte(namespace + "\x00" + name))
	return topic.Partition(int32(binary.BigEndian.Uint32(sum[:]) % uint32(topic.Partitions)))
}

// Tenure is one owner's hold on one partition for one epoch. Its lock guards the
// cache. Whoever takes the lock, other than through Holder.Lock, checks Ended.
type Tenure struct {
	// lock is held across calls to the shard, so it is a channel, on which a fake
	// clock can see that a caller waits.
	lock chan struct{}

	id      partition.ID
	epoch   int32
	state   partition.State
	logger  *slog.Logger
	workers *sync.WaitGroup
	cache   Cache
	life    context.Context
	kill    context.CancelFunc

	// writes is those in flight, oldest first.
	writes  []*write
	dropped bool
}

// Lock takes the tenure's lock.
func (t *Tenure) Lock() { t.lock <- struct{}{} }

// Unlock undoes Lock.
func (t *Tenure) Unlock() { <-t.lock }

// ID returns the partition.
func (t *Tenure) ID() partition.ID { return t.id }

// Epoch returns the partition's epoch, from Start on. It never steps back.
func (t *Tenure) Epoch() int32 { return t.epoch }

// Context ends with the tenure.
func (t *Tenure) Context() context.Context { return t.life }

// Ended reports whether the cache has been given up.
func (t *Tenure) Ended() bool { return t.life.Err() != nil }

// Go runs work, which must return soon after the tenure ends, on a goroutine that
// Close waits for. Call it with the lock held.
func (t *Tenure) Go(work func()) { t.workers.Go(work) }

// Confirm proves that what was read from the cache before the call was current.
// Call it without the lock.
func (t *Tenure) Confirm(ctx context.Context) error {
	if err := t.state.Confirm(ctx, t.id, t.epoch); err != nil {
		return t.failed(err)
	}
	return nil
}

// Await receives from ready, unless the tenure or ctx ends first.
func Await[T any](ctx context.Context, t *Tenure, ready <-chan T) (value T, err error) {
	select {
	case value = <-ready:
		return value, nil
	case <-t.life.Done():
		return value, ErrNotCoordinator
	case <-ctx.Done():
		return value, Translate(ctx.Err())
	}
}

// serves, end and failed accept a nil tenure, and are called without the lock.
func (t *Tenure) serves(epoch int32) bool { return t != nil && t.epoch >= epoch && !t.Ended() }

func (t *Tenure) end() {
	if t == nil {
		return
	}
	t.kill() // first, to free a caller that holds the lock and waits for the shard
	t.Lock()
	defer t.Unlock()
	if !t.dropped {
		t.dropped = true
		t.cache.Drop()
	}
}

// failed translates an error of the partition service, and ends the tenure if
// the error casts doubt on it.
func (t *Tenure) failed(err error) error {
	if err = Translate(err); errors.Is(err, ErrNotCoordinator) {
		t.end()
	}
	return err
}
