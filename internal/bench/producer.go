package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// blockBytes is about how much payload is recycled at a time.
	blockBytes = 16 << 10
	// sampleEvery is how many messages share a reading of the clock when there
	// is no rate. At millions a second, reading it for each would cap the load.
	sampleEvery = 16
	// catchUp is how long a client that is behind its schedule may send on.
	catchUp = time.Second
)

// A payload is the message's number, its due time, then random bytes.
func stamp(payload []byte, number int64, due time.Duration) {
	binary.LittleEndian.PutUint64(payload, uint64(number))
	binary.LittleEndian.PutUint64(payload[8:], uint64(due))
}

func readStamp(payload []byte) (number int64, due time.Duration) {
	return int64(binary.LittleEndian.Uint64(payload)), time.Duration(binary.LittleEndian.Uint64(payload[8:]))
}

// A block is a run of records that is used again once all are acknowledged, so
// that sending allocates nothing and draws no random numbers.
type block struct {
	records  []kgo.Record
	promise  func(*kgo.Record, error)
	answered int
}

type producer struct {
	*run
	// Of n producers, this one sends the messages numbered index, index+n and so on.
	index, stride int64
	topic         string
	client        *kgo.Client
	free          chan *block
	sent, acked   atomic.Int64
	committed     atomic.Int64
	committing    atomic.Bool

	// Owned by send.
	measuring     bool
	ackedBefore   int64
	unsent        int64
	commits       int64
	commitLatency histogram

	// Owned by the promises, which the client calls one at a time.
	latency   histogram
	lastAcked time.Duration
}

func newProducer(ctx context.Context, r *run, index int, topic string) (*producer, error) {
	// Many producers share what four would have.
	buffered := min(bufferedBytes, max(4*bufferedBytes/r.producers(), batchBytes))
	opts := []kgo.Opt{
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(batchBytes),
		kgo.MaxBufferedBytes(buffered),
		kgo.MaxBufferedRecords(math.MaxInt32),
		kgo.ProducerLinger(r.Linger),
		kgo.StopProducerOnDataLossDetected(),
	}
	if r.Scatter {
		opts = append(opts, kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	}
	if r.Transaction > 0 {
		opts = append(opts, kgo.TransactionalID(r.Topic), kgo.TransactionTimeout(transactionTimeout))
	}
	client, err := r.newClient(opts...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, r.Patience)
	defer cancel()
	for {
		// A new cluster takes a moment before it hands out ids.
		if _, _, err = client.ProducerID(ctx); err == nil && r.Transaction > 0 {
			err = client.BeginTransaction()
		}
		if err == nil {
			break
		}
		select {
		case <-ctx.Done():
			client.Close()
			return nil, fmt.Errorf("get a producer id: %w", err)
		case <-time.After(backOff):
		}
	}
	return &producer{
		run: r, index: int64(index), stride: int64(r.producers()), topic: topic, client: client,
		free: make(chan *block, 4*buffered/blockBytes), latency: newHistogram(), commitLatency: newHistogram(),
	}, nil
}

// bounds returns when sending ends, and after how many messages from all producers.
func (p *producer) bounds() (end time.Duration, limit int64) {
	end, limit = math.MaxInt64, cmp.Or(p.Messages, math.MaxInt64)
	from := p.WarmUp
	if p.BacklogBytes > 0 {
		from = time.Duration(p.backlog.drainedAt.Load())
	}
	if p.Duration == 0 || p.BacklogBytes > 0 && from == 0 {
		return end, limit
	}
	if end = from + p.Duration; p.Rate > 0 {
		return end + catchUp, min(limit, int64(math.Ceil(end.Seconds()*float64(p.Rate))))
	}
	return end, limit
}

// send publishes until the run's end.
func (p *producer) send(ctx context.Context) {
	var (
		sent     int64
		now, due time.Duration
		wall     time.Time
		b        *block
		records  []kgo.Record
	)
	defer func() {
		if p.sent.Store(sent); p.Transaction > 0 && sent > p.committed.Load() {
			p.commit(ctx, sent, p.now())
		}
	}()
	_, limit := p.bounds()
	for number := p.index; number < limit; number, sent = number+p.stride, sent+1 {
		if p.Rate > 0 {
			due = dueTime(number, p.Rate)
		}
		// A commit takes time, and the next is timed from its last message.
		if due > now || sent%sampleEvery == 0 || p.Transaction > 0 && (sent+1)%int64(p.Transaction) <= 1 {
			p.sent.Store(sent)
			if now = p.now(); due > now {
				time.Sleep(due - now)
				now = p.now()
			}
			if p.stopped(ctx) {
				return
			}
			var end time.Duration
			if end, limit = p.bounds(); now >= end {
				if p.Rate > 0 {
					p.unsent = max(0, limit-number+p.stride-1) / p.stride
				}
				return
			}
			if !p.measuring && now >= p.WarmUp {
				p.beginMeasuring(now)
			}
			if wall = p.start.Add(now); p.Rate == 0 {
				due = now
			}
		}
		if len(records) == 0 {
			b = p.takeBlock()
			records = b.records
		}
		record := &records[0]
		records = records[1:]
		if record.Timestamp = wall; p.Keys != "" {
			record.Key = p.key(sent)
		}
		stamp(record.Value, number, due)
		p.client.Produce(ctx, record, b.promise)
		if p.Transaction > 0 && (sent+1)%int64(p.Transaction) == 0 {
			p.commit(ctx, sent+1, due)
		}
	}
}

var keys = sync.OnceValue(func() (keys [][]byte) {
	for range 10_000 {
		keys = append(keys, []byte(rand.Text()[:10]))
	}
	return keys
})

func (p *producer) key(sent int64) []byte {
	i := uint64(sent)
	if p.Keys == KeysAtRandom {
		i = hash(sent*p.stride+p.index) >> 32
	}
	return keys()[i%uint64(len(keys()))]
}

func dueTime(number int64, rate int) time.Duration {
	seconds, rest := number/int64(rate), number%int64(rate)
	return time.Duration(seconds)*time.Second + time.Duration(rest)*time.Second/time.Duration(rate)
}

func (p *producer) stopped(ctx context.Context) bool {
	select {
	case <-p.Stop:
		return true
	default:
		return ctx.Err() != nil
	}
}

func (p *producer) beginMeasuring(now time.Duration) {
	p.measuring, p.ackedBefore = true, p.acked.Load()
	p.firstMeasure.Do(func() {
		if p.measured, p.measureFrom = true, now; p.OnMeasure != nil {
			p.OnMeasure(p.Topic)
		}
	})
}

func (p *producer) takeBlock() *block {
	select {
	case b := <-p.free:
		return b
	default:
	}
	size := p.MessageBytes
	b := &block{records: make([]kgo.Record, max(1, blockBytes/size))}
	payloads := make([]byte, len(b.records)*size)
	_, _ = rand.Read(payloads) // never fails
	for i := range b.records {
		b.records[i] = kgo.Record{Topic: p.topic, Value: payloads[i*size : (i+1)*size]}
	}
	b.promise = func(record *kgo.Record, err error) { p.answer(b, record, err) }
	return b
}

func (p *producer) answer(b *block, record *kgo.Record, err error) {
	if err != nil {
		p.fail(fmt.Errorf("publish to partition %d of %q: %w", record.Partition, p.topic, err))
		return
	}
	p.acked.Add(1)
	if number, due := readStamp(record.Value); p.Rate > 0 || number/p.stride%sampleEvery == 0 {
		if p.lastAcked = p.now(); due >= p.WarmUp {
			p.latency.add(p.lastAcked - due)
		}
	}
	if b.answered++; b.answered == len(b.records) {
		b.answered = 0
		select {
		case p.free <- b:
		default:
		}
	}
}
