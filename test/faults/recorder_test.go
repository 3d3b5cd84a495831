//go:build root && linux

package faults

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// recorder gathers the history from every client, on one monotonic clock.
type recorder struct {
	began time.Time

	mu      sync.Mutex
	history History
	// When the latest acknowledged write was sent, by partition.
	produced, probed [partitions]time.Duration
	// The highest offsets acknowledged and read, plus one.
	acknowledged [partitions]int64
	reached      map[string][partitions]int64
	// committedAt is when each protocol's latest committed transaction began.
	committedAt [protocols]time.Duration
	// copied has the messages that a consumer has found in the copy.
	copied map[Message]bool
}

func newRecorder() *recorder {
	return &recorder{
		began: time.Now(), history: History{Reads: map[string][]Read{}}, reached: map[string][partitions]int64{}, copied: map[Message]bool{},
	}
}

func (r *recorder) now() time.Duration { return time.Since(r.began) }

func (r *recorder) with(use func(*History)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	use(&r.history)
}

func (r *recorder) wrote(w Write) {
	r.with(func(h *History) {
		h.Writes = append(h.Writes, w)
		if !w.Acknowledged {
			return
		}
		latest := &r.produced
		if w.Node != 0 {
			latest = &r.probed
		}
		latest[w.Partition] = max(latest[w.Partition], w.Sent)
		r.acknowledged[w.Partition] = max(r.acknowledged[w.Partition], w.Offset+1)
	})
}

func (r *recorder) read(reader string, read Read) {
	r.with(func(h *History) {
		h.Reads[reader] = append(h.Reads[reader], read)
		reached := r.reached[reader]
		reached[read.Partition] = max(reached[read.Partition], read.Offset+1)
		r.reached[reader] = reached
	})
}

// behind lists the partitions for which a condition holds.
func (r *recorder) behind(lags func(partition int) bool) (list []int) {
	r.with(func(*History) {
		for partition := range partitions {
			if lags(partition) {
				list = append(list, partition)
			}
		}
	})
	return list
}

// answered says whether a list has an answer to a request sent after a moment.
func answered(answers []Answer, partition int, after time.Duration) bool {
	recent := answers[max(0, len(answers)-100*partitions):]
	return slices.ContainsFunc(recent, func(a Answer) bool { return int(a.Partition) == partition && a.Sent > after })
}

// payload derives every byte from the message's identity. One in 64 spans many
// disk blocks.
func payload(m Message) []byte {
	random := rand.NewPCG(uint64(m.Writer), uint64(m.Number))
	words := random.Uint64() % 64
	if words == 0 {
		words = random.Uint64() % 8192
	}
	value := binary.BigEndian.AppendUint32(nil, uint32(m.Writer))
	value = binary.BigEndian.AppendUint64(value, uint64(m.Number))
	for range words {
		value = binary.BigEndian.AppendUint64(value, random.Uint64())
	}
	return value
}

// decode gives a damaged record an identity that nobody sent.
func decode(record *kgo.Record) Read {
	read := Read{Message{Writer: -1}, Place{record.Partition, record.Offset}}
	if value := record.Value; len(value) >= 12 {
		m := Message{int32(binary.BigEndian.Uint32(value)), int64(binary.BigEndian.Uint64(value[4:]))}
		if bytes.Equal(value, payload(m)) {
			read.Message = m
		}
	}
	return read
}
