package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/catalog"
	"github.com/millrace-io/millrace/internal/partition"
)

// checkRecovery holds the cluster, now without faults, to all of its promises.
func (w *world) checkRecovery() {
	w.clients.Wait()
	w.note("every partition has taken a write")
	w.readEverything()
	w.eventually("every ledger to regain its replicas", w.checkReplicas)

	// Whatever recovery and repair have said must itself be durable.
	for _, m := range w.machines {
		m.crash(true, 0)
	}
	keptBytes := w.readEverything()
	for _, j := range w.books.journals {
		j.checkMisses()
	}
	w.eventually("dead data to be repacked", func() error { return w.checkSpace(keptBytes) })

	for _, t := range w.topics {
		w.deleteTopic(t)
	}
	w.eventually("the disks to empty", func() error {
		if err := w.checkSpace(0); err != nil {
			return err
		}
		return w.checkReplicas()
	})
}

// readEverything returns the size of all that the topics keep.
func (w *world) readEverything() (keptBytes int64) {
	c := w.newClient(w.dice)
	for _, t := range w.topics {
		for _, h := range t.partitions {
			if t.deleted.Load() {
				break
			}
			var size int64
			w.eventually("partition "+h.id.String()+" to be read", func() (err error) {
				size, err = c.readAll(h)
				return err
			})
			keptBytes += size
		}
	}
	for _, k := range w.stateKeepers {
		w.eventually("state to be read", func() error {
			_, err := k.scan()
			return err
		})
	}
	if w.workload == queues {
		keptBytes += c.drainQueues()
	}
	return keptBytes + c.readJournals()
}

// readAll reads without a gap up to bounds that cover every acknowledgement, so
// the history notices any batch that is lost.
func (c *client) readAll(h *history) (size int64, err error) {
	bounds, err := c.bounds(h)
	var epoch int32
	var count int64
	for offset := bounds.Start; err == nil && offset < bounds.End; {
		offset, err = c.read(h, offset, 1<<20, func(batches *partition.Batches) {
			size, count = size+int64(batches.Bytes), count+int64(len(batches.List))
			for _, b := range batches.List {
				if b.LeaderEpoch() < epoch {
					h.fail("offset %d has leader epoch %d, after %d", b.BaseOffset(), b.LeaderEpoch(), epoch)
				}
				epoch = b.LeaderEpoch()
			}
		})
	}
	if err == nil && !c.encryption.explains(bounds.Bytes-size, count) {
		err = fmt.Errorf("it holds %d bytes, and its bounds are %+v", size, bounds)
	}
	return size, err
}

// checkReplicas compares the records of ledgers with what is on the disks.
func (w *world) checkReplicas() error {
	files := w.files()
	for _, v := range w.catalog.Ledgers.All() {
		l := v.Value
		if l.State == catalog.Deleted || len(l.Filling)+len(l.Stale) > 0 || len(l.Replicas) != min(l.Class.Replicas, w.nodes) {
			return fmt.Errorf("a record is %+v", l)
		}
		found := slices.DeleteFunc(files[l.ID], replicaFile.spare)
		if len(found) != len(l.Replicas) {
			return fmt.Errorf("ledger %d has the files %v, and its record is %+v", l.ID, found, l)
		}
		for _, f := range found {
			if !l.On(f.diskID) || (l.State == catalog.Sealed) != strings.HasSuffix(f.name, ".sealed") {
				return fmt.Errorf("disk %s has %s, and its record is %+v", f.diskID, f.name, l)
			}
			if err := f.check(l); err != nil {
				return err
			}
		}
		delete(files, l.ID)
	}
	for _, strays := range files {
		for _, f := range strays {
			if !f.spare() {
				return fmt.Errorf("disk %s has %s, which has no record", f.diskID, f.name)
			}
		}
	}
	return nil
}

// checkSpace allows what repack leaves: as much waste as data, a ledger's header
// and padding, and for each shard a little that is not worth a new ledger.
func (w *world) checkSpace(keptBytes int64) error {
	const ledgerOverheadBytes, shardOverheadBytes = 8 << 10, 384 << 10
	var used int64
	allowed := 3*keptBytes + int64(w.catalog.Shards.Len())*shardOverheadBytes
	for _, v := range w.catalog.Ledgers.All() {
		if used += v.Value.Length; keptBytes > 0 {
			allowed += ledgerOverheadBytes
		}
	}
	if used > allowed {
		return fmt.Errorf("sealed ledgers take %d bytes to keep %d", used, keptBytes)
	}
	return nil
}
