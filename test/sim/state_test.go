package sim

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
)

// stateKeeper uses a partition's state as a coordinator does: it scans, and then
// writes for as long as that epoch holds. Its state is a function of how many
// writes there have been, so any scan can be checked in full.
type stateKeeper struct {
	*client
	history *history
	// stored is the most writes known to be stored, and sent the most attempted.
	stored, sent int
}

const (
	countKey  = "count"
	stateKeys = 13
)

func nthWrite(n int) []partition.Row {
	value := []byte(strconv.Itoa(n))
	change := partition.Row{Key: fmt.Appendf(nil, "key%d", n%stateKeys), Value: value}
	if n%5 == 0 {
		change.Value = nil
	}
	return []partition.Row{{Key: []byte(countKey), Value: value}, change}
}

func stateAfter(writes int) map[string]string {
	rows := map[string]string{}
	for n := max(1, writes-stateKeys); n <= writes; n++ {
		for _, row := range nthWrite(n) {
			if rows[string(row.Key)] = string(row.Value); row.Value == nil {
				delete(rows, string(row.Key))
			}
		}
	}
	return rows
}

func (k *stateKeeper) run(ctx context.Context) {
	for k.rest(ctx) {
		epoch, err := k.scan()
		for err == nil && k.rest(ctx) && k.dice.chance(0.9) {
			err = k.write(epoch)
		}
	}
}

func (k *stateKeeper) scan() (epoch int32, err error) {
	h, rows := k.history, map[string]string{}
	err = k.call(h.id, func(ctx context.Context, node *services) (err error) {
		epoch, err = node.router.ScanState(ctx, h.id, nil, func(key, value []byte) error {
			rows[string(key)] = string(value)
			return nil
		})
		if err != nil {
			return err
		}
		return node.router.Confirm(ctx, h.id, epoch)
	})
	if err != nil {
		return epoch, err
	}
	writes, _ := strconv.Atoi(rows[countKey])
	if writes > k.sent || !maps.Equal(rows, stateAfter(writes)) {
		h.fail("its state is %v, which no run of writes leaves", rows)
	}
	if writes < k.stored {
		h.broken("its state stepped back from write %d to %d", k.stored, writes)
	}
	k.stored = writes
	return epoch, nil
}

// write waits for its answer however long that takes, since a scan that came
// before the write's outcome would not stay true.
func (k *stateKeeper) write(epoch int32) error {
	h, n := k.history, k.stored+1
	k.sent = max(k.sent, n)
	return k.call(h.id, func(ctx context.Context, node *services) error {
		result := make(chan error, 1)
		node.router.WriteState(ctx, h.id, epoch, nthWrite(n), func(err error) { result <- err })
		select {
		case err := <-result:
			if err == nil {
				k.stored = n
			}
			return err
		case <-time.After(patience):
			h.fail("write %d to its state was never answered", n)
			return nil
		}
	})
}
